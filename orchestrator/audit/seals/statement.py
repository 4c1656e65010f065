"""What a seal states, and how a commit compares with the tree that it names."""

from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel, Field

from orchestrator.worktree import committed
from orchestrator.worktree.git import Entries, Git, content_id, differing
from orchestrator.worktree.leftovers import is_cache


class Excused(BaseModel):
    """The tests that failed before the run and still do, and the exit code that they cause."""

    exit_code: int
    ids: list[str]


class GateResult(BaseModel):
    step: str
    gate: str
    status: str
    summary: str
    excused: Excused | None = None
    request: int | None = Field(None, exclude=True)  # the one of `signatures` that it passed on
    kind: str | None = Field(None, exclude=True)


class Skip(BaseModel):
    step: str
    gate: str
    reason: str


class StepTaken(BaseModel):
    """A step with a condition, items, a command or an output."""

    step: str
    skipped: bool = False
    when: str | None = None
    holds: bool | None = None
    objected: bool = False  # it ran to answer an objection, whatever its condition
    items: list[Any] | None = None
    output_digest: str | None = None


class Waiver(BaseModel):
    gate: str
    reason: str
    actor: str


class Approver(BaseModel):
    actor: str
    title: str
    channel: str


class SignedAnswer(BaseModel):
    claim: str
    signature: str


class Signed(BaseModel):
    """A request that was granted with signatures."""

    request: int
    step: str
    gate: str | None
    subject: str
    by: list[str] | None
    count: int = Field(ge=1)
    answers: list[SignedAnswer] = Field(max_length=100)


class Unlisted(BaseModel):
    """Files that the run left alone, too many to list. A commit has all of them, or none."""

    files: int
    tree_without: str


class NamedPolicy(BaseModel):
    name: str
    digest: str
    require: list[str]
    block: list[str]
    protect: list[str]
    unwaivable: list[str]


class UnderPolicy(BaseModel):
    version: str  # of the Modegate that made the seal
    policies: list[NamedPolicy]


class Sealed(BaseModel):
    """The parts of the predicate that verification uses. docs/seals.md describes them all."""

    format: Literal[1]
    run: str
    workflow: str
    time: str = ""  # earlier versions wrote none
    definitions: str
    file_digests: dict[str, str] = {}  # only for saying which file differs; 0.1.0 wrote none
    base_commit: str | None
    exact: bool = False  # every committed file is compared; 0.1.0 left out caches
    dirty: list[str]
    unlisted: Unlisted | None = None
    local_files: list[str] = []
    changes: Entries
    patch: dict[str, tuple[str, str]] | None = None  # earlier versions wrote none
    lines: dict[str, list[list[str]]] = {}  # by path; see `worktree.line_marks`
    alternatives: dict[str, list[str]]
    open_submodules: list[str]
    removes_tests: list[str]
    gates: list[GateResult]
    skips: list[Skip]
    waivers: list[Waiver]
    approvers: list[Approver]
    signatures: list[Signed] = []
    inputs: dict[str, Any] = {}
    steps: list[StepTaken] = []
    organisation: UnderPolicy | None = None

    @property
    def skipped_steps(self) -> set[str]:
        return {taken.step for taken in self.steps if taken.skipped}


class Subject(BaseModel):
    digest: dict[Literal["gitTree"], str] = Field(min_length=1)


class Statement(BaseModel):
    type: Literal["https://in-toto.io/Statement/v1"] = Field(alias="_type")
    subject: tuple[Subject]
    predicate_type: Literal["urn:modegate:seal:v1"] = Field(alias="predicateType")
    predicate: Sealed

    @property
    def tree(self) -> str:
        return self.subject[0].digest["gitTree"]


class Comparison:
    """A commit beside a sealed tree. Matching needs no history: a shallow clone will do."""

    def __init__(
        self,
        git: Git,
        statement: Statement,
        commit: str,
        seal_text: bytes,
        entries: Entries | None = None,
    ) -> None:
        """`entries` stand in for the commit's, to compare a stage that no commit has."""
        self._git = git
        self._sealed = statement.predicate
        self._tree = statement.tree
        self._algorithm = committed.algorithm_of(commit)
        self.commit = commit
        self._all = git.entries(commit) if entries is None else entries
        itself = committed.object_id("blob", seal_text, self._algorithm)
        # The seal cannot cover itself, wherever it was put.
        self.files = {
            path: entry
            for path, entry in self.counted(self._all).items()
            if content_id(entry) != itself or not path.endswith(".json")
        }

    def counted(self, entries: Entries) -> Entries:
        return committed.counted(self._git, entries, self._sealed.exact)

    @cached_property
    def base(self) -> Entries | None:
        """The commit that the run began on, or None if this clone lacks it."""
        commit = self._sealed.base_commit
        if commit and not self._git.commit(commit):
            return None
        return self._git.entries(commit)

    @cached_property
    def unchecked(self) -> list[str]:
        """Caches and reports that were committed since the run began, under a seal of 0.1.0."""
        if self._sealed.exact:
            return []
        base, sealed = self.base or {}, self._sealed
        leftovers = sealed.alternatives.keys() - sealed.changes.keys()
        new = (path for path, entry in self._all.items() if base.get(path) != entry)
        return [path for path in new if is_cache(path) or path in leftovers]

    @property
    def inherited(self) -> list[str]:
        """Files that were dirty when the run began, and were committed with its work."""
        changes = self._sealed.changes
        return [
            path for path in self._sealed.dirty if self.files.get(path, "") == changes.get(path)
        ]

    @property
    def left_out(self) -> list[str]:
        """Files that were dirty when the run began, and that the commit has without that edit."""
        changes, allowed = self._sealed.changes, self._sealed.alternatives
        own = self._sealed.patch or {}
        return [
            path
            for path in self._sealed.dirty
            if path not in own and self.files.get(path, "") != changes.get(path)
            if self.files.get(path, "") in allowed.get(path, ())
        ]

    @property
    def changed(self) -> set[str]:
        """The files that the run changed, and those from before it that the commit took along."""
        sealed = self._sealed
        own = sealed.changes.keys() - sealed.dirty if sealed.patch is None else sealed.patch
        unlisted = differing(self.base or {}, self.files) if self.inherited_unlisted else ()
        return {*own, *self.inherited, *unlisted}

    @property
    def matches(self) -> bool:
        unlisted = self._sealed.unlisted
        return self._id in (self._tree, unlisted.tree_without if unlisted else self._tree)

    @property
    def inherited_unlisted(self) -> int:
        """How many files the commit has from before the run, besides those that are listed."""
        unlisted = self._sealed.unlisted
        return unlisted.files if unlisted and self._id == self._tree else 0

    @cached_property
    def _id(self) -> str | None:
        try:
            return committed.tree_id(self._as_sealed, self._algorithm)
        except ValueError:  # an entry of the seal's is malformed
            return None

    def differing(self) -> tuple[list[str], bool]:
        """The files that differ, and whether that is all of them."""
        changes = self._sealed.changes
        if self.base is None:
            return sorted(p for p, e in changes.items() if self._as_sealed.get(p, "") != e), False
        expected = self._opened(self.counted(self.base)) | changes
        paths = differing(_present(expected), self._as_sealed)
        # Unlisted files differ too, and must not crowd out the run's own.
        return sorted(paths, key=lambda p: bool(self._sealed.unlisted) and p not in changes), True

    @cached_property
    def _as_sealed(self) -> Entries:
        """The commit's entries, with each alternative that the seal allows turned back."""
        files = self._opened(self.files) | self._planted_bytecode()
        for path, allowed in self._sealed.alternatives.items():
            if files.get(path, "") in allowed:
                files[path] = self._sealed.changes.get(path, "")
        return _present(files)

    def _opened(self, entries: Entries) -> Entries:
        return committed.expanded(
            self._git, entries, self._sealed.open_submodules, self._sealed.exact
        )

    def _planted_bytecode(self) -> Entries:
        """A .pyc that is not tied to a timestamp runs in place of its source in any checkout."""
        paths = [path for path in self.unchecked if path.endswith(".pyc")]
        contents = self._git.blobs([content_id(self._all[path]) for path in paths])
        return {
            path: self._all[path]
            for path, content in zip(paths, contents, strict=True)
            if content[2:4] == b"\r\n" and content[4:8] != bytes(4)  # PEP 552's magic and flags
        }


def _present(entries: Entries) -> Entries:
    return {path: entry for path, entry in entries.items() if entry}
