"""Finds what a file was, in this history, before a seal's edit was made to it.

Every answer is proved by replaying the sealed edit on it. The rest is guessing what to try, and a
guess that is missed can only leave a file uncovered.
"""

from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from itertools import islice, product
from pathlib import PurePosixPath
from typing import NamedTuple

from orchestrator.audit.seals.finding import Seal
from orchestrator.worktree import committed
from orchestrator.worktree.git import Entries
from orchestrator.worktree.merging import Merger
from orchestrator.worktree.ranges import Range

MAX_TRIED = 16  # of a file's versions, of earlier seals of it, and of names that it may have now
Through = tuple[tuple[Seal, str], ...]  # earlier seals whose edits to a path are taken back too


class Origin(NamedTuple):
    entry: str
    through: Through = ()


class Origins:
    def __init__(self, history: Range, seals: Sequence[Seal], merger: Merger) -> None:
        self._history, self._merger = history, merger
        # A covered version of a file can be found only next to a commit that brings a seal.
        self._marks = sorted({0, *(s.position - back for s in seals for back in (0, 1))})
        self._order = {seal: index for index, seal in enumerate(seals)}
        self._makers: dict[tuple[str, str], list[Seal]] = {}
        self._earliest: dict[str, Seal] = {}
        for seal in seals:
            for path, (_, after) in (seal.patch or {}).items():
                self._makers.setdefault((path, after), []).append(seal)
                self._earliest.setdefault(path, seal)
        self.unprovable: set[str] = set()

    def find(
        self, seal: Seal, paths: Sequence[str], files: Entries, owed: Collection[str]
    ) -> dict[str, Origin]:
        """The origin of each of `paths` that has the seal's edit, and of its other name if any."""
        assert seal.patch
        found = {}
        for path in paths:
            entry, (before, after) = files.get(path, ""), seal.patch[path]
            if self._is_as_sealed(seal, path, entry):
                entry = after
            if entry != before and (
                origin := self._known_origin(seal, path, after, entry, path)
                or self._inferred_origin(seal, path, entry)
            ):
                found[path] = origin
        for path in [path for path in paths if path not in found]:
            found |= self._renamed(seal, path, files, owed, found)
        return found

    def contains(self, seal: Seal, path: str, entry: str) -> bool:
        """Whether `entry` has the seal's edit already."""
        assert seal.patch
        return self._merger.replayed(*seal.patch[path], entry) == entry

    def _is_as_sealed(self, seal: Seal, path: str, entry: str) -> bool:
        """Git may leave line endings alone, and a submodule may have been sealed by its files."""
        assert seal.patch
        sealed, after = seal.sealed, seal.patch[path][1]
        if not after.startswith(committed.FOLDER):
            return entry in sealed.alternatives.get(path, ())
        git, algorithm = self._history.git, committed.algorithm_of(self._history.head)
        files = committed.expanded(git, {path: entry}, sealed.open_submodules, sealed.exact)
        if path in files:
            self.unprovable.add(path)
        return committed.folded(files, [path], algorithm).get(path) == after

    def _known_origin(
        self, seal: Seal, path: str, after: str, entry: str, name: str
    ) -> Origin | None:
        """One that a seal or a commit has. The run's `path` is called `name` in those commits."""
        assert seal.patch
        before = seal.patch[path][0]
        if entry == after and self._maker(seal, path, before):
            return Origin(before)
        for start, position, through in self._spans(seal, path, name):
            for old in reversed(self._versions(name, position, start)):
                is_idle = old == entry and start != after  # any later version has the edit too
                if not is_idle and self._merger.is_same(start, after, old, entry):
                    return Origin(old, through)
        return None

    def _inferred_origin(self, seal: Seal, path: str, entry: str) -> Origin | None:
        assert seal.patch
        before, after = seal.patch[path]
        if entry == after:
            unchanged = entry == self._history.first.get(path, "")
            # If no earlier run explains that, upstream made the same edit.
            return Origin(entry if unchanged and self._earliest[path] is seal else before)
        latest = self._versions(path, seal.position)[0]
        if entry == latest and self.contains(seal, path, entry):
            return Origin(entry)  # upstream made the same edit, and others
        for start, position, through in self._spans(seal, path, path):
            for old in self._unlisted_versions(path, position, start, after, entry):
                if self._merger.is_same(start, after, old, entry):
                    return Origin(old, through)
        if self._merger.lacks(before) or (latest != before and self._merger.lacks(entry)):
            self.unprovable.add(path)
        return None

    def _spans(self, seal: Seal, path: str, name: str) -> Iterator[tuple[str, int, Through]]:
        """Where the edit starts: first the seal's own, then with each run that led up to it.

        The commits between those runs may be gone, and their edits can then be proved only as one.
        """
        through: Through = ()
        while seal.patch and len(through) < MAX_TRIED:
            yield (start := seal.patch[path][0]), seal.position, through
            earlier = self._maker(seal, path, start)
            if not earlier or start in self._versions(name, seal.position, start):
                return
            seal, through = earlier, (*through, (earlier, path))

    def _maker(self, seal: Seal, path: str, entry: str) -> Seal | None:
        """The latest seal before this one that left the file so."""
        makers = reversed(self._makers.get((path, entry), []))
        return next((each for each in makers if self._order[each] < self._order[seal]), None)

    def _versions(self, path: str, position: int, until: str | None = None) -> list[str]:
        """What the file was at earlier marks, latest first, back to the version `until`."""
        versions: list[str] = []
        while position and until not in versions and len(versions) < MAX_TRIED:
            mark = self._marks[bisect_right(self._marks, position - 1) - 1]
            position, entry = self._history.version(path, mark)
            versions.append(entry)
        if position and until not in versions:
            versions.append(self._history.first.get(path, ""))
        return list(dict.fromkeys(versions))

    def _unlisted_versions(
        self, path: str, position: int, before: str, after: str, entry: str
    ) -> Iterator[str]:
        """For a run that followed another, and that has since met other edits to the same file."""
        if not all(each.startswith("100") for each in (before, after, entry)):
            return
        versions = self._versions(path, position)
        if self._merger.lacks(before) and len(versions) > 1:
            # It began on an earlier rebase of that run, onto an earlier version of upstream's.
            bases = self._history.earlier_entries(path, position - 1, MAX_TRIED)
            for old, base in islice(product(versions[:0:-1], bases), 2 * MAX_TRIED):
                self._merger.replayed(old, versions[0], base)
                if not self._merger.lacks(before):
                    yield versions[0]
                    break
        # A merge of the target hides the version between the two runs.
        if old_entry := self._merger.replayed(after, before, entry):
            yield old_entry

    def _renamed(
        self, seal: Seal, path: str, files: Entries, owed: Collection[str], found: dict[str, Origin]
    ) -> dict[str, Origin]:
        """Git follows a file that one side renamed and the other edited."""
        assert seal.patch
        (before, after), entry = seal.patch[path], files.get(path, "")
        if entry and not before:
            deleted = [p for p, (was, now) in seal.patch.items() if not now and p in found]
            for old in _likeliest(path, [p for p in deleted if self._is_stray(seal, p, found[p])]):
                if origin := self._known_origin(seal, old, after, entry, old):
                    return {old: origin, path: Origin("")}
        elif before and after and not entry and self._versions(path, seal.position)[0] == "":
            others = [p for p in owed if p not in seal.patch and p not in found and files.get(p)]
            for new in _likeliest(path, others):
                if origin := self._known_origin(seal, path, after, files[new], new):
                    return {new: origin, path: Origin("")}
        return {}

    def _is_stray(self, seal: Seal, path: str, origin: Origin) -> bool:
        """Whether the file that the run deleted is not the one that this history had."""
        return origin.entry != self._versions(path, seal.position)[0]


def _likeliest(path: str, others: Sequence[str]) -> list[str]:
    name = PurePosixPath(path).name
    return sorted(others, key=lambda p: (PurePosixPath(p).name != name, p))[:MAX_TRIED]
