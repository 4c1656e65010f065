"""The JSON objects inside events and in a run's row. Types alone: the hook never imports this."""

from collections.abc import Sequence
from typing import Literal, NotRequired, TypedDict

GateStatus = Literal["passed", "failed", "error", "waiting", "waived"]
Rebased = Literal["cleanly", "with conflicts"] | None
Tokens = dict[str, int]  # "input" and "output"


class PlannedUnit(TypedDict):
    id: str
    files: list[str]


class AdoptedPlan(TypedDict):
    seq: int  # of its submission
    units: list[PlannedUnit]  # in dependency order


class Signature(TypedDict):
    """A person's signed answer, once it has been checked."""

    signer: str
    labels: list[str]  # every name and key that is the same person
    claim: str
    signature: str


class ChangedFile(TypedDict):
    path: str
    status: Literal["added", "modified", "deleted"]
    added: int | None  # lines; None for a binary or a large file
    removed: int | None


class BasePoint(TypedDict):
    commit: str | None
    tree: str
    dirty: Sequence[str]  # the paths at which the two differ


class Upstream(TypedDict):
    """What a run noted of its repository at the start."""

    target: str | None  # the branch that work lands on
    tips: list[str]  # its commit here and on each remote
    remotes: dict[str, str]  # a digest of each one's address
    branch: str | None  # the one that was checked out
    stashes: NotRequired[list[str]]  # that branch's
    mark: str  # names the newest entry of HEAD's reflog


class MadeCommits(TypedDict):
    """The commits that were made during a run, as the reflogs of its worktrees tell."""

    own: list[str]  # on its branch
    elsewhere: list[str]  # on another, while it was not paused
    complete: bool  # false if a reflog was off, or was emptied


class CallFields(TypedDict):
    """What every event about a call is made from."""

    step: str
    mode: str | None
    tool: str
    native: str
    input: dict[str, str]
    cwd: str
    rule: str
    effects: list[tuple[str, str | None, bool]]
    reason: NotRequired[str]


class UnitPlace(TypedDict):
    """Where an agent builds its unit apart from the run's worktree."""

    unit: str
    root: str
    scope: list[str]


class Objection(TypedDict):
    """What would have stopped a move, had the run been governed."""

    rule: str
    would: str  # deny, ask or warn
    reason: str


class Position(TypedDict):
    """All that the hook needs of a run's state. It stays small however large the run is."""

    step: str
    mode: str | None
    open: dict[str, str | None]  # the mode of each open place
    scope: list[str] | None  # what `$plan` stands for
    moved: int  # the seq of the last transition
    next: list[str]
    finishes: bool
    between: NotRequired[bool]  # no step is open, so nothing may be changed
    observed: NotRequired[bool]
    branch: NotRequired[str]  # the one that a workflow is about
    apart: NotRequired[dict[str, UnitPlace]]  # by session
