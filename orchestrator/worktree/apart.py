"""Work done apart from a run's worktree: a worktree for one agent, and the draft that it leaves.

The worktree lasts only as long as its agent. The draft is two trees in the run's own mirror, so it
outlasts the worktree, and can be put on whatever the run's files have become since.
"""

import json
import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from orchestrator.errors import CannotCheck
from orchestrator.journal.home import WORKTREES_SUFFIX
from orchestrator.worktree import cleanup, lending, patches, restore
from orchestrator.worktree.git import Entries, Git, differing, terminated
from orchestrator.worktree.swaps import FILES
from orchestrator.worktree.tree import Worktree


class Draft(NamedTuple):
    before: str
    after: str


class Merge(NamedTuple):
    """A draft, put on the run's present files. A path with a conflict stays as it is there."""

    before: str
    after: str
    entries: Entries  # of `after`
    paths: list[str]  # those at which the two trees differ
    conflicts: list[str]


def folder_beside(root: Path) -> Path:
    """Where such worktrees are made: with those of `--worktree`, so that a host trusts both."""
    is_one = root.parent.name.endswith(WORKTREES_SUFFIX)
    return root.parent if is_one else root.with_name(root.name + WORKTREES_SUFFIX)


def obstacle(root: Path) -> str | None:
    """Why no worktree can be made for this repository."""
    folder = folder_beside(root)
    if not os.access(folder if folder.exists() else folder.parent, os.W_OK):
        return f"{folder} cannot be written"
    return None if Git(root).commit() else "the repository has no commit"


def any_ignored(root: Path, paths: Iterable[str]) -> bool:
    git = Git(root, env={"GIT_LITERAL_PATHSPECS": "0"})
    asked = terminated(f"./{path}" for path in paths)
    # Git gives 128 for a path in a submodule, which the outer rules do not govern.
    return bool(git("check-ignore", "-z", "--stdin", stdin=asked, ok=(0, 1, 128)))


class Site:
    """One piece of work, under a `name` that no other in the repository has.

    Every step can be repeated after a kill.
    """

    def __init__(self, main: Worktree, name: str) -> None:
        self.main, self.name = main, name
        self.root = folder_beside(main.root) / name
        self._folder = main.scratch / cleanup.SITES / name
        self._start = self._folder / "start"  # there only while the worktree is whole
        self._draft = self._folder / "draft"

    @classmethod
    def all(cls, main: Worktree) -> Iterator["Site"]:
        return (cls(main, each.name) for each in sorted((main.scratch / cleanup.SITES).glob("*")))

    def open(self, without: Collection[str] = ()) -> list[str]:
        """Makes the worktree: the run's files, and the draft on them. Returns the conflicts."""
        main, user = self.main, Git(self.main.root)
        try:
            (mirror := self._folder / "work/git").mkdir(parents=True)
            (mirror / "objects").symlink_to(main.scratch / "git/objects")
            _write(self._folder / cleanup.ROOT, os.fsencode(self.root))
            user("worktree", "add", "--quiet", "--no-checkout", "--detach", str(self.root), "HEAD")
            staged = user("ls-files", "-z", "--stage")
            Git(self.root)("update-index", "-z", "--index-info", stdin=staged)
            with main.swaps.steady(FILES):
                lending.copy_project(main.root, self.root, main.entries(main.fingerprint()))
            start, merge = self._own().fingerprint(), self.merge()
            if merge:
                self.put(merge.entries, set(merge.paths).difference(without), self.root)
            _write(self._start, start.encode())
        except OSError as error:
            raise CannotCheck(f"the worktree {self.root} could not be made: {error}") from error
        return merge.conflicts if merge else []

    @property
    def is_open(self) -> bool:
        return self._start.exists()

    def close(self) -> None:
        """Keeps the work as the draft, and removes the worktree."""
        with suppress(CannotCheck, OSError):  # its agent, or an abort, may have removed it
            if self.is_open and (draft := self.draft()):
                self.keep(draft)
        self._start.unlink(missing_ok=True)
        cleanup.remove_site(self.main.root, self._folder, self.root)

    def draft(self) -> Draft | None:
        if self.is_open:
            return Draft(self._start.read_text(), self._own().fingerprint())
        return Draft(*json.loads(self._draft.read_bytes())) if self._draft.exists() else None

    def keep(self, draft: Draft) -> None:
        _write(self._draft, json.dumps(draft).encode())

    def merge(self) -> Merge | None:
        """Changes no file. None if there is no draft."""
        if (draft := self.draft()) is None:
            return None
        main, now = self.main, self.main.fingerprint()
        present = main.entries(now)
        merged = patches.replay(
            main.reader, main.entries(draft.before), main.entries(draft.after), present
        )
        for content in merged.merged.values():
            main.keep(content)
        paths = differing(present, merged.entries)
        after = draft.after if draft.before == now else main.compose(merged.entries)
        return Merge(now, after, merged.entries, paths, merged.conflicts)

    def apply(self, without: Collection[str] = ()) -> None:
        """Makes the draft part of the run's files for good."""
        if merge := self.merge():
            self.put(merge.entries, set(merge.paths).difference(without), self.main.root)

    def discard(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def put(self, entries: Entries, paths: Collection[str], root: Path) -> None:
        """Gives each of these files under `root` its entry, or removes it if it has none."""
        try:
            for path in (path for path in paths if path not in entries):
                (root / path).unlink(missing_ok=True)
                with suppress(OSError):
                    os.removedirs((root / path).parent)  # stops at the first that is not empty
            for path, write in self.main.stand_ins(entries, paths).items():
                restore.remove(file := str(self._folder / "file"))
                write(Path(file))
                restore.make_newer(file, restore.written_at(str(root / path)))
                restore.move(file, str(root / path))
        except OSError as error:
            raise CannotCheck(f"the files in {root} could not be written: {error}") from error

    def _own(self) -> Worktree:
        return Worktree(self.root, self._folder / "work", self.main.leftovers, self.main.planned)


def _write(file: Path, content: bytes) -> None:
    (whole := file.with_suffix(".new")).write_bytes(content)
    whole.replace(file)
