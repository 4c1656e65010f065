"""The type of every event, for those that write it and those that read it.

A *place* is where a run stands: a step, a bare mode, or `STEP/MODE` in a detour. Events call it
`step`. A `channel` is how a request arrived: cli, api, web, mcp, driver, config, or a host's name.
"""

from __future__ import annotations

from orchestrator.journal.typed import TypedEvent, read_event

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any, Literal

    from orchestrator.journal.shapes import (
        AdoptedPlan,
        BasePoint,
        ChangedFile,
        GateStatus,
        MadeCommits,
        Objection,
        Signature,
        Tokens,
        Upstream,
    )
    from orchestrator.journal.snapshot import Snapshot

__all__ = ["read_event"]  # import it from here, so that every event type is registered first

ENGINE = "engine"  # the actor of what Modegate does by itself
# The artifacts that the engine itself reads.
PLAN, VERDICT, OUTPUT = "plan", "verdict", "output"
# How a step failed. A command that OVERSTEPPED went past a limit, or changed what was sealed.
EXITED, OVERSTEPPED, CUT_SHORT, UNEVALUATED = "exited", "overstepped", "cut short", "unevaluated"
# The problems of an agent that are no fault of its own.
DRIVER_STOPPED, DRIVER_KILLED = "was stopped with the driver", "was lost when its driver was killed"
STEP_LEFT = "was stopped, as the run left its step"


class RunStarted(TypedEvent, type="run.started"):
    format: int
    run: str
    root: str
    session: str | None  # the only session that the run governs; None for the whole worktree
    workflow: str | None
    task: str
    snapshot: Snapshot
    definitions: str  # the snapshot's digest
    step: str
    tree: str  # empty outside git
    commit: str | None
    dirty: Sequence[str]
    left_out: Mapping[str, str]  # the gates that a bare run goes without, and why
    channel: str
    inputs: Mapping[str, Any] | None = None  # masked, and with the defaults filled in
    base: BasePoint | None = None  # if it is not `tree`
    upstream: Upstream | None = None


class RemoteNoted(TypedEvent, type="remote.noted"):
    """Apart from the first event, which is too large to read for every run in a list."""

    address: str  # host and path, which all clones of the remote share


class TaskNoted(TypedEvent, type="task.noted"):
    """Names a run that `default_workflow` began with no task. No agent is given it."""

    text: str  # the start of the first prompt, masked


class RunObserved(TypedEvent, type="run.observed"):
    """The run enforces none of the project's rules. Like `RemoteNoted`, it is there for lists."""


class RunPaused(TypedEvent, type="run.paused"):
    reason: str
    channel: str
    mark: str  # names the newest entry of HEAD's reflog


class RunResumed(TypedEvent, type="run.resumed"):
    channel: str
    mark: str


class BranchSwitched(TypedEvent, type="branch.switched"):
    """The run goes on in another branch."""

    branch: str | None  # None for a detached HEAD


class TreesCarried(TypedEvent):
    """Git changed files under the run. Each tree that the run remembers has a successor."""

    carried: Mapping[str, str]
    conflicted: Sequence[str] = ()  # the trees whose successor lacks part of their change

    def of(self, tree: str) -> str:
        return self.carried.get(tree, tree)


class LineEndingsChanged(TreesCarried, type="line_endings.changed"):
    """Only in a way that git does not store."""


class BaseMoved(TreesCarried, type="base.moved"):
    commit: str | None
    dirty: Sequence[str]  # the paths at which the new base differs from that commit
    tips: Sequence[str]  # the newest of upstream's commits in it
    commits: int  # how many of them it has gained since the run began
    own: Sequence[str] | None = None  # the change's commits that those were built on, oldest first


class ChangeNoted(TypedEvent, type="change.noted"):
    """The change, as gates saw it."""

    base_tree: str
    tree: str
    files: Sequence[ChangedFile]
    total: int  # `files` may have only the first of them


class RunRelocated(TypedEvent, type="run.relocated"):
    """The repository's folder was renamed or moved."""

    root: str


class RunArrived(RunRelocated, type="run.arrived"):
    """The run came to this clone in a pack. What is particular to a clone is noted afresh."""

    channel: str
    key: str  # the public key that signed the pack
    tree: str  # the files that came with it
    branch: str | None
    mark: str
    remotes: Mapping[str, str]
    made: MadeCommits  # in the clones before this one


class RunSealed(TypedEvent, type="run.sealed"):
    envelope: Mapping[str, Any]


class RunClosed(TypedEvent, type="run.closed"):
    outcome: Literal["finished", "aborted", "failed"]
    reason: str
    channel: str
    key: str = ""
    signature: Mapping[str, Any] | None = None
    unsigned: str | None = None  # why there is no signature


class SessionJoined(TypedEvent, type="session.joined"):
    session: str
    host: str
    step: str | None  # the one that the driver bound it to


class AuthorNoted(TypedEvent, type="author.noted"):
    """The event's actor is the author."""

    step: str


class AgentEvent(TypedEvent):
    """An event about one of the driver's agents."""

    step: str
    session: str
    agent: str
    model: str | None
    attempt: int
    unit: str | None
    log: str  # a path below the state folder


class AgentStarted(AgentEvent, type="agent.started"):
    root: str | None = None  # the worktree of its own, if its unit is built apart


class AgentExited(AgentEvent, type="agent.exited"):
    exit_code: int | None
    problem: str | None  # None if it ended well
    seconds: float | None
    tokens: Tokens | None
    cost: float | None  # dollars

    @property
    def interrupted(self) -> bool:
        return self.problem in (DRIVER_STOPPED, DRIVER_KILLED, STEP_LEFT)


class CallEvent(TypedEvent):
    """The decision on a tool call, with enough of the call to judge it again."""

    step: str
    mode: str | None
    tool: str
    native: str
    input: Mapping[str, str]  # masked, and without file contents
    cwd: str
    rule: str
    effects: Sequence[tuple[str, str | None, bool]]  # capability, target, recursive
    reason: str


class CallAllowed(CallEvent, type="call.allowed"):
    reason: str = ""  # it is not recorded


class CallDenied(CallEvent, type="call.denied"):
    pass


class CallWarned(CallEvent, type="call.warned"):
    warnings: Sequence[str]
    batch: str | None


class CallAsked(CallEvent, type="call.asked"):
    """The host put the call to the person."""


class CallPending(CallEvent, type="call.pending"):
    """The host could not ask, so the call was denied until a person approves it."""


class CallObserved(CallEvent, type="call.observed"):
    """It was allowed only because the run is observed."""

    would: str  # deny, ask or warn


class CallConfirmed(TypedEvent, type="call.confirmed"):
    """A call that a person allowed went ahead."""

    step: str
    subject: str
    paths: Sequence[str]
    channel: str


class WarningsRead(TypedEvent, type="warnings.read"):
    """The actor has been handed the warnings given so far."""


class ArtifactSubmitted(TypedEvent, type="artifact.submitted"):
    step: str
    name: str
    artifact: Mapping[str, Any]  # fits its model in `definitions.artifacts`, or is {"value": ...}
    digest: str
    tree: str
    facts: Mapping[str, Any]

    @property
    def requests_changes(self) -> bool:
        return self.name == VERDICT and self.artifact["verdict"] == "request_changes"


class ArtifactRefused(TypedEvent, type="artifact.refused"):
    step: str
    name: str
    problems: Sequence[str]


class BaselineTaken(TypedEvent, type="baseline.taken"):
    key: str
    gate: str
    baseline: Mapping[str, Any] | None
    problem: str | None = None  # why the baseline could not be taken


class LeftoversNoted(TypedEvent, type="leftovers.noted"):
    paths: Sequence[str]


class GateChecked(TypedEvent, type="gate.checked"):
    step: str
    gate: str
    kind: str
    status: GateStatus
    summary: str
    details: Sequence[str]
    facts: Mapping[str, Any]
    tree: str
    seconds: float
    key: str | None  # a digest of all that the result depends on, if it can be reused
    reused: bool
    early: bool | None = None  # checked from a writing step, before the run had reached `step`
    unit: str | None = None  # it was built apart, and `tree` has its change on trial


class GateWaived(TypedEvent, type="gate.waived"):
    gate: str
    reason: str
    channel: str


class UnitFinished(TypedEvent, type="unit.finished"):
    step: str
    unit: str
    tree: str
    evidence: Sequence[int]  # the seqs of its `GateChecked` events
    merged: bool | None = None  # it was built apart, and need not be the first that was left


class UnitRefused(TypedEvent, type="unit.refused"):
    """A unit that was built apart could not be tried, as after a conflict."""

    step: str
    unit: str
    reason: str


class ChangeMeasured(TypedEvent, type="change.measured"):
    """What the conditions after it read of the change."""

    base: str
    tree: str
    paths: Sequence[str]
    lines: int
    docs_only: bool


class ConditionTaken(TypedEvent, type="condition.taken"):
    step: str
    holds: bool  # its `when` is true, and its `foreach` has items
    items: Sequence[Any] | None = None
    change: Sequence[str] | None = None  # the base and the tree, if it read the change
    objected: bool | None = None  # it holds only because an objection stands at the step


class PromptFilled(TypedEvent, type="prompt.filled"):
    step: str
    text: str


class CommandEnded(TypedEvent, type="command.ended"):
    """One run of a command step, which a `run` move began."""

    step: str
    item: int | None  # its index
    succeeded: bool
    exit_code: int | None
    output: Any  # masked
    seconds: float | None
    before: str  # the tree that it began on
    tree: str
    paths: Sequence[str]  # the files that it changed


class StepFailed(TypedEvent, type="step.failed"):
    """A command or an expression stopped the run."""

    step: str
    how: str
    summary: str
    details: Sequence[str]


class TransitionFired(TypedEvent, type="transition.fired"):
    kind: str  # see `engine.run.move_table`
    source: str | None
    target: str | None
    mode: str | None  # the one that it leads into
    tree: str
    evidence: Sequence[int]
    reopened: Sequence[str]
    channel: str
    plan: AdoptedPlan | None = None  # if the place that was left delivered one


class MoveObserved(TypedEvent, type="move.observed"):
    """The move, unit or verdict that follows went ahead only because the run is observed."""

    step: str | None
    mode: str | None
    target: str | None
    objections: Sequence[Objection]


class TransitionRefused(TypedEvent, type="transition.refused"):
    step: str | None
    target: str | None
    code: str
    message: str
    channel: str


class ApprovalRequested(TypedEvent, type="approval.requested"):
    """A question for a person. The event's seq is the request's id."""

    kind: Literal["gate", "move", "call", "waiver"]
    step: str
    gate: str | None
    subject: str  # an answer counts only for the same subject
    title: str
    lines: Sequence[str]
    adopts: Mapping[str, str]  # path -> content id, for changes that granting it accepts
    blocking: bool  # nothing else stands in the agent's way
    call_id: str | None = ""  # the host's id, if the host is asking the person
    paths: Sequence[str] = ()  # what the call would write
    overrules: bool = False  # granting it sets a gate's failure aside
    kinds: Sequence[str] | None = None  # what `approve --for-run` would grant
    unit: str | None = None  # as in `GateChecked`
    by: Sequence[str] | None = None  # if it needs signatures: patterns for whose, and how many
    count: int | None = None
    git_tree: str | None = None  # if they are for the files: the tree that a commit would have


class ApprovalSigned(TypedEvent, type="approval.signed"):
    """One person has approved, and the request waits for more."""

    request: int
    title: str
    signature: Signature
    channel: str


class ApprovalAnswered(TypedEvent):
    request: int
    title: str
    reason: str
    channel: str
    signatures: Sequence[Signature] | None = None  # all of them, the earlier ones included


class ApprovalGranted(ApprovalAnswered, type="approval.granted"):
    for_run: Sequence[str] | None = None  # the kinds of call that need no more asking


class ApprovalRejected(ApprovalAnswered, type="approval.rejected"):
    pass


class StopEvent(TypedEvent):
    """An agent ended its turn with something unverified."""

    step: str
    cause: str  # "changes", or the kind of gate that objected to its last message
    tree: str
    message: str


class StopHeld(StopEvent, type="stop.held"):
    pass


class StopUnverified(StopEvent, type="stop.unverified"):
    pass
