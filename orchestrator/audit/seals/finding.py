"""Finds the seals that a range of commits brings, and reads the patch that each one judged."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from orchestrator.audit.seals.keys import Keys
from orchestrator.audit.seals.statement import Sealed, Statement
from orchestrator.errors import Refused
from orchestrator.worktree import committed, seal_files
from orchestrator.worktree.git import LARGE, Git, content_id, differing
from orchestrator.worktree.ranges import Range

Patch = dict[str, tuple[str, str]]  # each path's entry before and after


@dataclass(frozen=True, eq=False)
class Seal:
    """A seal with a trusted signature."""

    file: str
    position: int  # of the commit that brought it
    key: str
    statement: Statement
    patch: Patch | None  # None if an earlier version made it, and its base commit is not at hand

    @property
    def sealed(self) -> Sealed:
        return self.statement.predicate


@dataclass
class Found:
    seals: list[Seal]  # oldest first
    untrusted: dict[str, str]  # why, for each such file that the range's head has


def find(history: Range, keys: Keys) -> Found:
    """Seals that the range's first commit has already were used for its own files."""
    arrivals = [
        (position, path, entry)
        for path, edits in history.edits.items()
        for position, entry in edits
        if seal_files.has_seal_path(path) and entry.startswith("100")
    ]
    arrivals.sort()
    used = {PurePosixPath(path).stem for path in history.first if seal_files.has_seal_path(path)}
    found = Found([], {})
    blobs = history.git.stream([content_id(entry) for _, _, entry in arrivals])
    for (position, path, entry), (size, pieces) in zip(arrivals, blobs, strict=True):
        if size > LARGE or not seal_files.is_seal(content := b"".join(pieces)):
            continue  # an ordinary file, which needs a seal like any other
        try:
            key, statement = keys.open(content)
        except Refused as error:
            if history.last.get(path) == entry != history.first.get(path):
                found.untrusted[path] = str(error)
            continue
        if (sealed := statement.predicate).run not in used:
            used.add(sealed.run)
            patch = patch_of(history.git, sealed)
            found.seals.append(Seal(path, position, key, statement, patch))
    found.seals.sort(key=lambda s: (s.position, s.sealed.time, _depth(history.git, s)))
    return found


def patch_of(git: Git, sealed: Sealed) -> Patch | None:
    return _rebuilt_patch(git, sealed) if sealed.patch is None else sealed.patch


def _rebuilt_patch(git: Git, sealed: Sealed) -> Patch | None:
    """Earlier versions say only what each file became, so the rest comes from the base commit."""
    if sealed.base_commit and not git.commit(sealed.base_commit):
        return None
    base, opened = git.entries(sealed.base_commit), sealed.open_submodules
    own = {
        path: entry
        for path, entry in sealed.changes.items()
        if path not in sealed.dirty and base.get(path, "") not in sealed.alternatives.get(path, ())
    }
    files = committed.expanded(git, base, opened, sealed.exact) | own
    files = {path: entry for path, entry in files.items() if entry}
    files = committed.folded(files, opened, git.line("rev-parse", "--show-object-format"))
    return {path: (base.get(path, ""), files.get(path, "")) for path in differing(base, files)}


def _depth(git: Git, seal: Seal) -> int:
    """Orders seals that have no time: a later run began on a later commit."""
    if seal.sealed.time or seal.patch is None or not seal.sealed.base_commit:
        return 0
    return int(git.line("rev-list", "--count", "--end-of-options", seal.sealed.base_commit))
