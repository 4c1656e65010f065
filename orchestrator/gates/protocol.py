"""The contract between the engine and a kind of gate.

A gate looks at a `Context` and returns a `Result`. It never writes to the journal or moves a run.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, TypeVar

from orchestrator.definitions.fields import Strict
from orchestrator.errors import CannotCheck as CannotCheck
from orchestrator.errors import ModegateError
from orchestrator.journal.home import state_home

if TYPE_CHECKING:
    from orchestrator.definitions.artifacts import Plan
    from orchestrator.gates.commands.execution import Once
    from orchestrator.gates.commands.process import Runner
    from orchestrator.journal.shapes import Rebased
    from orchestrator.journal.snapshot import ConfigSpec, GateSpec, WorkflowSpec
    from orchestrator.worktree.tree import Worktree

Status = Literal["passed", "failed", "error", "waiting", "waived"]
Input = Literal["plan", "artifact", "peers", "answers"]


class ArtifactRefused(ModegateError):
    """A submission fits its schema and is still wrong."""

    def __init__(self, problems: Sequence[str]) -> None:
        super().__init__("\n".join(problems))
        self.problems = list(problems)


@dataclass(frozen=True)
class Request:
    """What a person is asked. An answer counts only for the same `subject`."""

    subject: str
    title: str
    lines: Sequence[str] = ()
    adopts: Mapping[str, str] = field(default_factory=dict)  # path -> content id, "" if deleted


@dataclass(frozen=True)
class Reply:
    """A person's answer to a request."""

    granted: bool
    actor: str
    reason: str
    carried: bool = False  # the base has moved since it was given
    signers: Sequence[str] = ()  # the people whose signatures it has
    request: int = 0  # the id of the request that it answers


@dataclass(frozen=True)
class Result:
    """`details` are the few lines that an agent needs; `facts` is JSON for the record.

    A `waiting` result has a request. A `failed` one may have one too, as a way out for a person.
    """

    status: Status
    summary: str
    details: Sequence[str] = ()
    facts: Mapping[str, Any] = field(default_factory=dict)
    request: Request | None = None


@dataclass(frozen=True)
class Submission:
    """An accepted artifact, with the tree it was submitted on and what `accept` found."""

    seq: int
    actor: str  # agent:SESSION, or agent:SESSION/SUBAGENT
    artifact: Mapping[str, Any]
    digest: str
    tree: str
    facts: Mapping[str, Any]
    entry_tree: str = ""  # when its step had been entered
    # Set if the base has moved since. Both trees are then as they would be on the present base.
    rebased: Rebased = None


@dataclass(frozen=True)
class Evidence:
    """A result on the run's record. Its facts are masked."""

    gate: str
    kind: str
    status: Status
    tree: str
    facts: Mapping[str, Any]
    rebased: bool = False  # the base has moved since


@dataclass(frozen=True)
class WriteScopes:
    """What modes may write without asking. Paths are relative to the repository's root."""

    may_write: Callable[[str], bool] = lambda path: True  # in this step
    # For each other step that may write: the tree that it left, and what it may write.
    others: Callable[[], Sequence[tuple[str, Callable[[str], bool]]]] = tuple


class Peers(dict[str, Mapping[str, Any]]):
    """The options of the config's gates and this step's, by name. Skipped gates are left out."""

    def __init__(
        self,
        step: Sequence[GateSpec] = (),
        config: ConfigSpec | None = None,
        workflow: WorkflowSpec | None = None,
    ) -> None:
        self.in_step = _unskipped(step)
        self._configured = _unskipped(list(config["gates"].values()) if config else [])
        self._workflow = workflow
        super().__init__((g["name"], g["options"]) for g in (*self._configured, *self.in_step))

    def nearest_first(self) -> Iterator[GateSpec]:
        """This step's gates, then the config's, then the other steps'."""
        yield from (*self.in_step, *self._configured)
        if workflow := self._workflow:
            for step in workflow["order"]:
                yield from _unskipped(workflow["steps"][step]["gates"])


def _unskipped(gates: Sequence[GateSpec]) -> list[GateSpec]:
    """Leave out skipped gates. A gate that is named after its kind comes first."""
    running = (gate for gate in gates if not gate["skip"])
    return sorted(running, key=lambda gate: gate.get("entry_of", gate["name"]) != gate["kind"])


@dataclass(frozen=True)
class Context:
    """All that a gate may know of a run. Trees are ids from `Worktree.fingerprint`."""

    root: Path
    config: ConfigSpec
    runner: Runner
    worktree: Worktree
    tree: str
    base_tree: str  # the change is what differs from this to `tree`
    entry_tree: str  # when this step was last entered
    base_commit: str | None = None
    bare: bool = False  # no workflow: artifacts that a person may not want are optional
    plan: Plan | None = None  # the approved one; under each_unit, only the units opened so far
    submissions: Mapping[str, Sequence[Submission]] = field(default_factory=dict)  # oldest first
    authors: frozenset[str] = frozenset()  # parents included
    allowed_paths: frozenset[str] = frozenset()  # files and folders that a person let be written
    adopted: frozenset[tuple[str, str]] = frozenset()  # (path, content id) that a person adopted
    replies: Mapping[str, Reply] = field(default_factory=dict)  # by subject, for this visit
    baseline: Mapping[str, Any] | None = None  # what `Gate.baseline` returned
    peers: Peers = field(default_factory=Peers)
    message: str | None = None  # the agent's last message, at a stop
    home: str = field(default_factory=state_home)  # Modegate's state and keys
    progress: Callable[[str], None] = lambda text: None
    earlier: Sequence[Evidence] = ()  # every result so far in this run, oldest first
    scopes: WriteScopes = WriteScopes()
    # Shares executions between built-in kinds. None while the files on disk are not `tree`.
    once: Once | None = None
    base_ancestors: Sequence[str] = ()  # other commits whose history is no part of the change
    # For a unit that was built apart: its own files, and the tree that its change was put on.
    on_trial: tuple[Sequence[str], str] | None = None
    base_given: bool = False  # the step also answers for work that was there before the run
    own_ancestors: Sequence[str] = ()  # the change's own commits in the history of `base_ancestors`

    def ask(self, request: Request) -> Result:
        """Wait for a person, then pass or fail by their answer. A person can undo a rejection."""
        reply = self.replies.get(request.subject)
        if reply is None:
            how = "Ask the user to run `modegate approve` or `modegate reject`, and end your turn."
            return Result("waiting", f"a person is asked: {request.title}", [how], request=request)
        if reply.granted:
            signed = {"request": reply.request} if reply.signers else {}
            summary = f"approved by {', '.join(reply.signers) or reply.actor}"
            return Result("passed", summary, facts={"by": reply.actor, **signed})
        summary = f"rejected by {reply.actor}: {reply.reason or 'no reason given'}"
        return Result("failed", summary, ["Revise it, then ask again."], request=request)


class Options(Strict):
    """Base of a kind's options, which definitions are checked against."""


OptionsT = TypeVar("OptionsT", bound=Options)


class Gate(Generic[OptionsT]):
    """A kind of gate. Other packages add one under the `modegate.gates` entry point group."""

    options_model: ClassVar[type[Options]] = Options
    # It can pass only after a person has granted its request.
    needs_person: ClassVar[bool] = False
    # The artifact that it takes through mode(submit).
    artifact: ClassVar[str | None] = None
    # What the finish does about its evidence (G4): checks again, reopens the step if that check
    # fails, or never looks, as the gate is about one moment.
    recheck: ClassVar[Literal["again", "reopen", "never"]] = "again"
    # If set, a pass is reused while all that it depends on is unchanged. For slow gates.
    slow: ClassVar[bool] = False
    # What its result depends on, besides its options and the tree.
    depends_on: ClassVar[tuple[Input, ...]] = ("plan", "artifact", "peers")
    # Whether `baseline` is called. It is true for any kind that defines that method.
    has_baseline: ClassVar[bool] = False
    # Outside a git repository, a bare mode leaves out the gates that compare trees.
    needs_tree: ClassVar[bool] = True

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if "has_baseline" not in vars(cls):
            cls.has_baseline = cls.baseline is not Gate.baseline

    def __init__(self, name: str, options: OptionsT) -> None:
        self.name = name
        self.options = options

    def check(self, context: Context) -> Result:
        raise NotImplementedError

    def obstacle(self, root: Path, peers: Peers) -> str | None:
        """Why this gate could not run in this project, and the fix. Asked before work begins."""
        return None

    def baseline(self, context: Context) -> Mapping[str, Any] | None:
        """JSON to compare with later. Called on the base's files, once for each base."""
        return None

    def reuse_state(self, context: Context) -> object:
        """JSON for whatever else its result depends on, such as some of `context.earlier`."""
        return None

    def accept(self, context: Context, artifact: Any, actor: str) -> Mapping[str, Any]:
        """Facts to keep with a submission that fits its schema, or raise `ArtifactRefused`."""
        return {}
