"""Which lines of a history one run wrote.

The run's lines are looked for only where its work arrived, and git's blame follows them from
there. So a later edit by hand is never the run's, even if it repeats one of the run's lines.
"""

from collections.abc import Collection, Iterator
from functools import cache
from itertools import islice

from orchestrator.audit.authorship.works import UNKNOWN, Work
from orchestrator.worktree import blaming, line_marks
from orchestrator.worktree.blaming import Source
from orchestrator.worktree.git import Git, content_id
from orchestrator.worktree.line_marks import Stretch
from orchestrator.worktree.merging import Merger

_MAX_TRIED = 50  # versions of a file, for work whose seal did not come with it


class Claims:
    """Of the history that leads to `tip`. With no tip, that is HEAD's and the files on disk."""

    def __init__(self, git: Git, merger: Merger, tip: str | None) -> None:
        self._git, self._merger, self._tip = git, merger, tip
        self.blame = cache(lambda path, commit: blaming.blame(git, path, commit))
        self.unknown: set[str] = set()  # runs whose seals cannot tell their lines

    def of(self, work: Work, path: str, taken: Collection[Source] = ()) -> set[Source]:
        """Lines that later runs have `taken` are left out first, so that none is mistaken."""
        if not (wanted := self._stretches(work, path)):
            return set()
        base = work.sealed.base_commit and self._git.commit(work.sealed.base_commit)
        for commit, content, is_certain in self._versions(work, path, base):
            edge, *marks, _ = line_marks.marks_of(content, work.sealed.run)
            if not (is_certain or line_marks.find(wanted, [edge, *marks, edge])[1]):
                continue
            lines = zip(marks, (source for source, _ in self.blame(path, commit)), strict=False)
            free = [(mark, source) for mark, source in lines if source not in taken]
            numbers, _ = line_marks.find(wanted, [edge, *(mark for mark, _ in free), edge])
            if sources := self._newer(
                {free[n - 1][1] for n in numbers if 0 < n <= len(free)}, base
            ):
                return sources
        return set()

    def _newer(self, sources: set[Source], base: str | None) -> set[Source]:
        """A line that the run's base has already was only moved, as with a file's new name."""
        commits = {source.commit for source in sources if source.commit.strip("0")}
        old = commits - self._git.reachable(commits, [base]) if base and commits else set()
        return {source for source in sources if source.commit not in old}

    def _versions(
        self, work: Work, path: str, base: str | None
    ) -> Iterator[tuple[str | None, bytes, bool]]:
        """Where the work may have arrived: with its seal, or in any commit since its base."""
        if work.commit and (blob := self._blob(work.commit, path)):
            yield work.commit, self._git.blobs([blob])[0], True
        since = [f"^{base}"] if base else []
        if not base and work.sealed.time[:4].isdigit():
            since = [f"--since={work.sealed.time[:19]}Z"]
        edits = blaming.edits(self._git, self._tip or "HEAD", *since, "--", path)
        for edit in islice((edit for edit in edits if edit.after), _MAX_TRIED):
            if self._git.existing([edit.after]):
                yield edit.commit, self._git.blobs([edit.after])[0], False
        file = self._git.root / path
        if not (self._tip or work.commit) and file.is_file() and self._blob("HEAD", path):
            yield None, file.read_bytes(), False

    def _blob(self, commit: str, path: str) -> str | None:
        fields = self._git.line("ls-tree", commit, "--", path).split(maxsplit=3)
        return fields[2] if fields[1:2] == ["blob"] else None

    def _stretches(self, work: Work, path: str) -> list[Stretch]:
        """From the seal. For one that has no marks, from the content that it names."""
        if path in work.sealed.lines:
            return work.sealed.lines[path]
        before, after = work.patch[path]
        if not after.startswith("100"):
            return []
        if self._merger.lacks(after) and work.commit and before.startswith("100"):
            # A rebase leaves that content behind. The same edit on the old base makes it again.
            for edit in blaming.edits(self._git, "-1", work.commit, "--", path):
                mode = after[:6]
                self._merger.replayed(
                    edit.before and f"{mode} {edit.before}",
                    edit.after and f"{mode} {edit.after}",
                    before,
                )
        if before == UNKNOWN or any(map(self._merger.lacks, (before, after))):
            self.unknown.add(work.sealed.run)
            return []
        git = self._merger.git
        marks = line_marks.marks_of(git.blobs([content_id(after)])[0], work.sealed.run)
        if not before.startswith("100"):
            return line_marks.stretches(marks, range(1, len(marks) - 1))
        return line_marks.stretches(marks, blaming.added(git, *map(content_id, (before, after))))
