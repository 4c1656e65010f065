"""What an author writes: modes, workflows, overlays and the config."""

import json
import re
from typing import Annotated, Any, Literal
from urllib.parse import unquote

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    StrictBool,
    StrictInt,
    StringConstraints,
    TypeAdapter,
    WithJsonSchema,
)

from orchestrator.definitions.fields import (
    Dollars,
    Duration,
    Signers,
    Strict,
    TokenCount,
    reads_as_false,
)
from orchestrator.definitions.load.pins import checked_address, checked_commit
from orchestrator.definitions.problems import hint
from orchestrator.journal.snapshot import GatePolicy, Schema, Tier
from orchestrator.policy.effects import BROADER

MAX_STEPS = 10_000
TIERS: tuple[Tier, ...] = ("safe", "warn", "confirm", "block")  # the loosest first
NAME = re.compile(r"\w[\w.-]{0,99}")
NO_REASON = (
    "'skip' takes the reason to turn a gate off, and this reads as \"do not skip\"; "
    "remove it to keep the gate, or give the reason"
)


def _name(value: str) -> str:
    if not NAME.fullmatch(value):
        raise ValueError(f"'{value}' is not a name; use letters, digits, '-', '_' and '.'")
    return value


def _capability(value: str) -> str:
    if value not in BROADER:
        raise ValueError(f"there is no capability '{value}'{hint(value, BROADER)}")
    return value


def _printable(value: str) -> str:
    if "\0" in value:
        raise ValueError("this holds a NUL character; remove it")
    return value


def _reason(value: Any) -> Any:
    if value is not None and reads_as_false(value):
        raise ValueError(NO_REASON)
    if value is True:
        raise ValueError("'skip' takes a reason, such as 'Checked in CI'")
    return value


def _chosen(value: Any) -> Any:
    if value is not None and reads_as_false(value):
        raise ValueError(f"'{value}' turns nothing off here; remove the key to have the default")
    return value


def _skipped(value: Any) -> Any:
    if isinstance(value, str | int) and reads_as_false(value):
        raise ValueError("'skip' lists the gates that do not run; remove it to run them all")
    return _names_as_keys(value)


def _int_as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _as_list(value: Any) -> Any:
    if value is None:
        return []
    return [value] if isinstance(value, str | int) else value


def _as_mapping(value: Any) -> Any:
    return {} if value is None else value


def _names_as_keys(value: Any) -> Any:
    """Turn a list of names into a mapping from each name to None."""
    names = _as_list(value)
    if isinstance(names, list) and all(isinstance(name, str) for name in names):
        return dict.fromkeys(names)
    return value


def _variable(value: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", value):
        raise ValueError(f"'{value}' cannot name a variable; use letters, digits and '_'")
    return value


def _web_address(value: str) -> str:
    if not re.fullmatch(r"https?://[^\s/?#@<>|]+(/[^\s?#<>|]*)?", value):
        raise ValueError("this takes an address such as https://runs.example.com, with no login")
    return value


def _store_url(value: str) -> str:
    if not value.startswith(("postgresql://", "postgres://")):
        raise ValueError("this takes a URL such as postgresql://db.example/audit")
    if re.search(r"//[^/@]*:[^/]*@|password=", unquote(value)):
        raise ValueError("this would go on the record; put the password in ~/.pgpass or PGPASSWORD")
    return value


def _scalar_as_text(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, int | float) else value


def _expression(value: Any) -> Any:
    if value is None:
        raise ValueError("this has no expression; write one, or remove the key")
    return json.dumps(value, ensure_ascii=False) if isinstance(value, bool | list) else value


def _schema(value: Any) -> Any:
    if isinstance(value, str):
        raise ValueError("this takes a JSON Schema, such as {type: string}")
    return value


def _gate(value: Any) -> Any:
    return {"name": value} if isinstance(value, str) else value


def _command(value: Any) -> Any:
    return {"run": _chosen(value)} if isinstance(value, str) else value


def _agent(value: Any) -> Any:
    return {"source": value} if isinstance(value, str) else _as_mapping(value)


Text = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1), AfterValidator(_printable)
]
Reason = Annotated[Text | None, BeforeValidator(_reason)]
Choice = Annotated[Text | None, BeforeValidator(_chosen)]
Prose = Annotated[str, BeforeValidator(lambda value: "" if value is None else value)]
Name = Annotated[str, BeforeValidator(_int_as_text), AfterValidator(_name)]
Capability = Annotated[str, AfterValidator(_capability), Field(examples=list(BROADER))]
# A single value is read as a list of one, and a key with no value as an empty list.
Names = Annotated[list[Name], BeforeValidator(_as_list, list[str] | str | None)]
Texts = Annotated[list[Text], BeforeValidator(_as_list, list[str] | str | None)]
Capabilities = Annotated[
    list[Capability], Field(min_length=1), BeforeValidator(_as_list, list[Capability] | Capability)
]
Blank = BeforeValidator(_as_mapping)
Expression = Annotated[Text | None, BeforeValidator(_expression, str | bool | list[Any])]
# For editors: the keywords that are used most. `check` knows the rest.
_TYPES = {"enum": ["string", "integer", "number", "boolean", "array", "object", "null"]}
_KEYWORDS = {
    "type": {"anyOf": [_TYPES, {"type": "array", "items": _TYPES}]},
    "description": {"type": "string"},
    "default": {},
    "enum": {"type": "array"},
    "properties": {"type": "object"},
    "required": {"type": "array", "items": {"type": "string"}},
    "items": {"type": ["object", "boolean"]},
}
WrittenSchema = Annotated[
    Schema, BeforeValidator(_schema), WithJsonSchema({"type": "object", "properties": _KEYWORDS})
]
Variables = dict[
    Annotated[str, AfterValidator(_variable)],
    Annotated[str, BeforeValidator(_scalar_as_text, str | float | bool)],
]


class GateSettings(Strict):
    """Any other key is an option of the gate's kind, such as `run`, `timeout` or `min`."""

    model_config = ConfigDict(extra="allow")

    uses: Name | None = Field(None, description="The kind of gate, if not its name")
    recheck: StrictBool | None = Field(None, description="Whether it must hold at the finish")


class ConfigGate(GateSettings):
    """A gate's settings for the whole project. Any other key is an option of its kind."""

    skip: Reason = Field(None, description="Why this project does not run the gate")


class ListedGate(ConfigGate):
    """One of several gates of a kind, which must all pass. Any other key is an option."""

    name: Name


_GateList = Annotated[list[ListedGate], Field(min_length=1)]


def _gate_or_list(value: Any) -> ConfigGate | list[ListedGate]:
    """Chosen by the value's form, as a union would report the faults of both."""
    if isinstance(value, list):
        return TypeAdapter[list[ListedGate]](_GateList).validate_python(value)
    return ConfigGate.model_validate(_as_mapping(value))


ConfigGates = Annotated[
    ConfigGate | list[ListedGate], PlainValidator(_gate_or_list, ConfigGate | _GateList | None)
]


class GateEntry(GateSettings):
    """A gate in a mode or a step. Any other key is an option of its kind."""

    name: Name | None = None


Gates = Annotated[
    list[Annotated[GateEntry, BeforeValidator(_gate, GateEntry | str)]], BeforeValidator(_as_list)
]


class Agent(Strict):
    """An agent's brief: a file, or text written in place."""

    model_config = ConfigDict(extra="ignore")  # Amplifier's agents also choose models and tools

    source: Text | None = None
    description: Prose = ""
    instruction: Prose = ""


_AgentEntry = Annotated[Agent, BeforeValidator(_agent, Agent | str | None)]


class Contributions(Strict):
    agents: Annotated[
        dict[Text, _AgentEntry], BeforeValidator(_names_as_keys, dict[str, _AgentEntry] | list[str])
    ] = Field({})
    skills: Texts = Field([])
    context: Texts = Field([])


class Tools(Strict):
    safe: Texts = Field([], description="Allowed")
    warn: Texts = Field([], description="Denied once, then allowed")
    confirm: Texts = Field([], description="A person is asked")
    block: Texts = Field([], description="Denied")
    default_action: Tier | Literal["allow"] | None = None


class Mode(Strict):
    name: str | None = Field(None, description="Should be the file's name, which identifies it")
    description: str = ""
    extends: Name | None = Field(None, description="The mode to begin from")
    shortcut: str | Literal[False] | None = Field(None, description="Defaults to the name")
    advertised: StrictBool = Field(True, description="Whether the agent's list shows it")
    tools: Tools = Tools()
    default_action: Tier | Literal["allow"] = Field("block", description="For what is not listed")
    allowed_transitions: list[str] | None = Field(None, description="Left out, any mode")
    allow_clear: StrictBool = True
    gate_policy: GatePolicy | None = Field(None, description="What entering this mode takes")
    contributes: Contributions = Contributions()
    on_activation_load_skills: Texts = Field([])
    verify: Gates = Field([], description="Gates to pass before moving on")
    detours: Names = Field([], description="Modes that are entered without gates, and return")
    delegates: Annotated[dict[Text, Name], Blank] = Field({}, description="Subagent type: mode")


class ModeFile(Strict):
    """The frontmatter of modes/NAME.md."""

    mode: Mode


class Step(Strict):
    mode: Name | None = Field(None, description="Defaults to the step's name")
    needs: Names = Field([])
    gates: Gates = Field([], description="Added to the mode's; the same name overrides options")
    skip: Annotated[
        dict[Name, Reason], BeforeValidator(_skipped, list[str] | dict[str, str] | str)
    ] = Field({}, description="Gates of the mode that do not run here, with or without reasons")
    each_unit: StrictBool = Field(False, description="Work through the plan one unit at a time")
    parallel: StrictBool = Field(False, description="`modegate run` builds its units at once")
    agent: Choice = Field(None, description="The host that `modegate run` starts")
    model: Choice = None
    attempts: StrictInt = Field(3, ge=1, le=100)
    timeout: Duration | None = None
    max_cost: Dollars | None = Field(None, description="Dollars that its agents may spend")
    max_tokens: TokenCount | None = Field(None, description="Tokens that its agents may use")
    prompt: Text | None = Field(None, description="Instructions for this step: a template")
    output: WrittenSchema | None = Field(
        None, description="A JSON Schema for what the step delivers"
    )
    when: Expression = Field(None, description="The step is skipped unless this holds")
    foreach: Expression = Field(None, description="A list: the step runs once for each `item`")
    run: Text | None = Field(None, description="A shell command, in place of a mode and an agent")
    env: Annotated[Variables, Blank] = Field({}, description="Variables for `run`: templates")
    after_seal: StrictBool = Field(False, description="Run once the change is sealed")
    on_reject: Literal["rework", "abort"] = Field("rework", description="If a person says no")


class Workflow(Strict):
    """workflows/NAME.yaml."""

    name: Name | None = Field(None, description="Should be the file's name, which identifies it")
    description: Prose = ""
    extends: Name | None = Field(None, description="The workflow to begin from")
    max_rework: StrictInt = Field(3, ge=0, description="Moves back before a person decides")
    on_max_rework: Literal["ask", "fail"] = Field("ask", description="`fail` ends the run instead")
    max_cost: Dollars | None = Field(None, description="Dollars that a driven run may spend")
    max_tokens: TokenCount | None = Field(None, description="Tokens that a driven run may use")
    inputs: Annotated[
        dict[Name, Annotated[WrittenSchema, BeforeValidator(_as_mapping, WrittenSchema | None)]],
        Blank,
    ] = Field({}, description="A JSON Schema for each. One with no default must be given")
    require: Names = Field([], description="Gates that no run may finish without")
    steps: dict[Name, Annotated[Step, BeforeValidator(_as_mapping, Step | None)]] = Field(
        min_length=1
    )


class Pin(Strict):
    """A bundle that is one commit of a git repository."""

    git: Annotated[Text, AfterValidator(checked_address)] = Field(description="Its address")
    rev: Annotated[str, BeforeValidator(checked_commit)] = Field(description="A full commit id")


def _folder_or_pin(value: Any) -> str | Pin:
    if isinstance(value, dict):
        return Pin.model_validate(value)
    return TypeAdapter[str](Text).validate_python(value)


Bundle = Annotated[str | Pin, PlainValidator(_folder_or_pin, Text | Pin)]


class Notify(Strict):
    run: Text = Field(description="Gets one JSON object when a run waits, fails or finishes")
    url: Annotated[Text, AfterValidator(_web_address)] | None = Field(
        None, description="Where people reach `modegate serve`, for the link to the run"
    )
    timeout: Duration | None = Field(None, description="30s by default")


class Config(Strict):
    """.modegate/config.yaml."""

    version: Literal[1] = 1
    default_workflow: Name | None = Field(None, description="Started by a session with no run")
    gate_policy: GatePolicy | None = Field(None, description="For modes that do not set their own")
    gates: Annotated[dict[Name, ConfigGates], Blank] = Field({})
    commands: Annotated[dict[Text, Capabilities], Blank] = Field({})
    tools: Annotated[dict[Text, Capabilities], Blank] = Field({})
    protect: Texts = Field([], description="Paths that no agent may write during a run")
    secrets: Texts = Field([], description="Files whose reading counts as secrets.view")
    bundles: Annotated[dict[Name, Bundle], Blank] = Field(
        {}, description="Namespace: a folder, or a commit of a git repository"
    )
    notify: Annotated[Notify | None, BeforeValidator(_command, Notify | str | None)] = None
    waivers: Signers | None = Field(None, description="Whose signatures a waiver needs")
    store: Annotated[Text, AfterValidator(_store_url)] | None = Field(
        None, description="The team's PostgreSQL, through which people answer a waiting run"
    )
    sandbox: StrictBool = False
    observe: StrictBool = Field(False, description="Stop nothing, and record what would have been")
    target: Text | None = Field(None, description="The branch that work lands on")
    baseline: Annotated[Contributions, Blank] = Field(Contributions(), description="Always mounted")
    max_paired_regions: StrictInt | None = Field(None, ge=0)


class Overlay(Strict):
    target: Text = Field(description="A mode's name, or the mention of a shared file")
    modes: Names = Field([], description="Apply only in these modes")


class OverlayFile(Strict):
    """The frontmatter of overlays/NAME.md."""

    overlay: Overlay
