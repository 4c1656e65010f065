"""Which seals account for a range's change, and which files none does.

The head's files are taken back through each seal's patch, latest seal first. A file is covered if
that ends at what it was where the range began. Commits serve only as hints, so they may be split,
squashed or merged in any way. A seal whose work is nowhere to be found is passed over, but one that
is used must hold for each of its files.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from orchestrator.audit.seals.finding import Seal
from orchestrator.audit.seals.origins import Origin, Origins
from orchestrator.audit.seals.statement import Comparison
from orchestrator.worktree.git import Entries, differing
from orchestrator.worktree.merging import Merger
from orchestrator.worktree.ranges import Range


@dataclass
class Match:
    seal: Seal
    commit: str  # the one that brought the seal
    before: Entries  # what each file that it accounts for was, in this history, before its work
    after: Entries
    altered: list[str]  # its files that are not as the run left them
    # "partial" is exact but for uncovered files, whose unsealed edits may hide a rebase.
    kind: Literal["exact", "partial", "rebased"] = "rebased"
    left_out: list[str] = field(default_factory=list)  # uncommitted edits that its gates ran with


@dataclass
class Matching:
    matches: list[Match] = field(default_factory=list)  # oldest first
    changed: list[str] = field(default_factory=list)
    uncovered: list[str] = field(default_factory=list)
    unprovable: set[str] = field(default_factory=set)  # for lack of a file's earlier content


def match(history: Range, seals: Sequence[Seal]) -> Matching:
    """`seals` are those that may count, oldest first."""
    with Merger.beside(history.git) as merger:
        result = _take_back(history, seals, merger)
        if result.unprovable:
            _rebuild_from_merged_branches(history, seals, merger, result.unprovable)
            result = _take_back(history, seals, merger)
    files = dict(history.after)
    for found in reversed(result.matches):
        for kind, reading in _readings(history, found, files, result):
            if (comparison := _beside_sealed_tree(history, found, reading)).matches:
                found.kind, found.left_out = kind, comparison.left_out
                break
        files.update(found.before)
    return result


def _take_back(history: Range, seals: Sequence[Seal], merger: Merger) -> Matching:
    origins = Origins(history, seals, merger)
    walk, changed = _Walk(history, origins), differing(history.before, history.after)
    matches = [found for seal in reversed(seals) if (found := walk.undo(seal))]
    uncovered = walk.owed | walk.altered
    return Matching(matches[::-1], changed, sorted(uncovered), origins.unprovable & uncovered)


def _rebuild_from_merged_branches(
    history: Range, seals: Sequence[Seal], merger: Merger, paths: set[str]
) -> None:
    """Matching a merged branch on its own commits leaves the sealed content with the merger."""
    for position in {seal.position for seal in seals if not paths.isdisjoint(seal.patch or ())}:
        for branch in history.merged_at(position):
            brought = (s for s in seals if s.position == position and s.file in branch.edits)
            placed = [replace(seal, position=branch.edits[seal.file][0][0]) for seal in brought]
            _take_back(branch, sorted(placed, key=lambda seal: seal.position), merger)


class _Walk:
    def __init__(self, history: Range, origins: Origins) -> None:
        self._history, self._origins = history, origins
        self._files = dict(history.after)
        self._later: Entries = {}  # each file as the nearest later seal left it
        self._undone: dict[Seal, set[str]] = {}  # files taken back together with a later seal's
        self.owed = set(differing(history.before, history.after))
        self.altered: set[str] = set()

    def undo(self, seal: Seal) -> Match | None:
        done = self._undone.pop(seal, set())
        if not (self.owed or done) or not seal.patch:
            return None
        paths = [path for path in seal.patch if path not in done and path not in self.altered]
        origins = self._origins.find(seal, paths, self._files, self.owed)
        after = {path: self._files.get(path, "") for path in origins}
        if not done and all(origin == Origin(after[path]) for path, origin in origins.items()):
            return None
        missing = [path for path in paths if path not in origins]
        shared = {p: seal.patch[p][1] for p in missing if self._is_in_later_seal(seal, p)}
        altered = [path for path in missing if path not in shared]
        self.altered.update(altered)
        self._later |= after
        for path, origin in origins.items():
            self._files[path] = origin.entry
            self.owed.discard(path)
            if origin.entry != self._history.before.get(path, ""):
                self.owed.add(path)
            for earlier, its_path in origin.through:
                self._undone.setdefault(earlier, set()).add(its_path)
        before = {path: origin.entry for path, origin in origins.items()}
        return Match(seal, self._history.commits[seal.position], before, after | shared, altered)

    def _is_in_later_seal(self, seal: Seal, path: str) -> bool:
        """Two branches may make the same edit, and the later seal has then accounted for it."""
        return path in self._later and self._origins.contains(seal, path, self._later[path])


def _readings(
    history: Range, found: Match, files: Entries, result: Matching
) -> Iterator[tuple[Literal["exact", "partial"], Entries]]:
    """The files just after a seal's work. One that is uncovered is reported as that alone."""
    yield "exact", (files := files | found.after)
    if result.uncovered:
        position = found.seal.position
        yield "exact", files | {p: history.version(p, position)[1] for p in result.uncovered}
        sealed = history.first | {p: after for p, (_, after) in (found.seal.patch or {}).items()}
        yield "partial", files | {path: sealed.get(path, "") for path in result.uncovered}


def _beside_sealed_tree(history: Range, found: Match, files: Entries) -> Comparison:
    present = {path: entry for path, entry in files.items() if entry}
    return Comparison(history.git, found.seal.statement, found.commit, b"", present)
