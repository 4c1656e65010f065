"""The shape of the compiled definitions that a run pins (G6).

A snapshot is plain JSON, so the hook reads it without pydantic or YAML. This module holds types
alone: the hook's modules import it only for type checking.
"""

from typing import Any, Literal, NotRequired, TypedDict

Tier = Literal["safe", "warn", "confirm", "block"]
GatePolicy = Literal["auto", "warn", "confirm"]
Schema = dict[str, Any]  # a JSON Schema


class Rule(TypedDict):
    """One tier entry. `name` is a capability, or else a tool's name or glob."""

    tier: Tier
    name: str
    scope: str | None
    source: str  # file:line, with no path that is particular to one machine


class GateSpec(TypedDict):
    """A gate, with the config's, the mode's and the step's options merged."""

    name: str
    kind: str
    options: dict[str, Any]  # only those that were written; the kind supplies defaults
    recheck: bool | None  # None leaves it to the kind
    skip: str | None  # why it does not run
    entry_of: NotRequired[str]  # the list in the config that it comes from: `lint` for `lint.ruff`


class Item(TypedDict):
    """A context file, skill or agent brief, with mentions and overlays applied."""

    kind: Literal["context", "skill", "agent"]
    name: str
    description: str
    text: str  # as it reads with no mode active
    variants: dict[str, str]  # by mode, where regions or overlays make it read differently


class ModeSpec(TypedDict):
    name: str
    description: str
    source: str
    shortcut: str | None
    advertised: bool
    rules: list[Rule]
    default_action: Tier
    allowed_transitions: list[str] | None  # None allows any; may name modes that are absent
    allow_clear: bool
    gate_policy: GatePolicy | None
    gates: list[GateSpec]
    detours: list[str]
    delegates: dict[str, str]
    body: str
    mounts: list[str]  # keys of the snapshot's library
    preload: list[str]  # the skills among them that load on activation


class StepSpec(TypedDict):
    mode: str  # empty for a command step
    needs: list[str]
    gates: list[GateSpec]  # the mode's and the step's, skipped ones included
    each_unit: bool
    agent: str | None
    model: str | None
    attempts: int
    timeout: float | None  # seconds
    # Each of these is present only where it was written.
    prompt: NotRequired[str]  # a template
    output: NotRequired[Schema]
    when: NotRequired[str]  # an expression
    foreach: NotRequired[str]  # an expression
    run: NotRequired[str]  # it makes this a command step
    env: NotRequired[dict[str, str]]  # templates
    after_seal: NotRequired[bool]  # if so, `needs` puts it after every other sort of step
    on_reject: NotRequired[Literal["rework", "abort"]]
    parallel: NotRequired[bool]
    max_cost: NotRequired[float]  # dollars
    max_tokens: NotRequired[int]


class WorkflowSpec(TypedDict):
    name: str
    description: str
    source: str
    max_rework: int
    require: list[str]
    steps: dict[str, StepSpec]
    order: list[str]  # dependency order, ties as written; stored JSON does not keep key order
    inputs: NotRequired[dict[str, Schema]]
    unit_groups: NotRequired[list[list[str]]]  # chains of steps that take each unit together
    on_max_rework: NotRequired[Literal["ask", "fail"]]
    max_cost: NotRequired[float]
    max_tokens: NotRequired[int]


class OrganisationSpec(TypedDict):
    """One file of an organisation's policy. Nothing in it is particular to one machine."""

    name: str  # the file's, without its folder
    require: list[str]  # kinds of gate
    block: list[str]  # as a mode's `block` has them
    protect: list[str]
    unwaivable: list[str]  # kinds of gate
    min_version: str | None


class NotifySpec(TypedDict):
    run: str
    url: str | None  # of the web app
    timeout: float | None  # seconds


class QuorumSpec(TypedDict):
    by: list[str]  # patterns for names in allowed_signers
    count: int


class ApproverFiles(TypedDict):
    allowed: str
    revoked: str  # in base64, as it may be binary


class ConfigSpec(TypedDict):
    default_workflow: str | None
    gate_policy: GatePolicy | None
    gates: dict[str, GateSpec]
    commands: dict[str, list[str]]  # a command's first words -> capabilities
    tools: dict[str, list[str]]  # a tool's name or glob -> capabilities
    protect: list[str]  # path patterns; bundle folders are among them
    secrets: list[str]
    sandbox: bool
    target: NotRequired[str]  # the branch that work lands on
    notify: NotRequired[NotifySpec]
    waivers: NotRequired[QuorumSpec]
    store: NotRequired[str]  # the URL of the team's store, with no password
    mounts: list[str]  # the baseline: library keys that are mounted in every mode
    observe: NotRequired[bool]
    # The policies that were in force, by each one's path. They are not the project's to write.
    organisation: NotRequired[dict[str, OrganisationSpec]]


class Snapshot(TypedDict):
    format: int
    workflow: WorkflowSpec | None
    modes: dict[str, ModeSpec]
    config: ConfigSpec
    library: dict[str, Item]
    agents: list[str]  # every agent that a mode contributes, pinned or not
    # A digest of the rules in each of a workflow's files. Bare modes and runs of 0.1.0 have none.
    file_digests: NotRequired[dict[str, str]]
    approvers: NotRequired[ApproverFiles]  # no part of the rules, as people come and go
