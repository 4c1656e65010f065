"""Proves that one file's edit is a known edit on another base, with few of the objects at hand."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from tempfile import TemporaryDirectory

from orchestrator.errors import CannotCheck
from orchestrator.worktree.git import Git, content_id
from orchestrator.worktree.patches import replay


class Merger:
    """Merges single entries. What it makes is stored aside, so later merges can read it."""

    def __init__(self, git: Git) -> None:
        self.git = git
        self._present: dict[str, bool] = {}

    @classmethod
    @contextmanager
    def beside(cls, git: Git) -> Iterator["Merger"]:
        with TemporaryDirectory(prefix="modegate-") as folder:
            lent = json.dumps(str(git.path("objects")), ensure_ascii=False)
            env = {"GIT_OBJECT_DIRECTORY": folder, "GIT_ALTERNATE_OBJECT_DIRECTORIES": lent}
            yield cls(replace(git, env=env))

    def lacks(self, entry: str) -> bool:
        """Whether this is a file whose content the clone does not have."""
        if not entry.startswith("100"):
            return False
        if (id_ := content_id(entry)) not in self._present:
            self._present[id_] = not self.git.status("cat-file", "-e", id_, ok=(0, 1, 128))
        return not self._present[id_]

    def replayed(self, before: str, after: str, onto: str) -> str | None:
        """None for a conflict, or for lack of content."""
        try:
            result = replay(self.git, *({"file": e} if e else {} for e in (before, after, onto)))
        except CannotCheck:
            if any(map(self.lacks, (before, after, onto))):
                return None
            raise
        for id_, content in result.merged.items():
            self.git("hash-object", "-w", "--no-filters", "--stdin", stdin=content)
            self._present[id_] = True
        return None if result.conflicts else result.entries.get("file", "")

    def is_same(self, before: str, after: str, old: str, new: str) -> bool:
        """Whether the edit from `before` to `after`, made to `old`, gives `new`."""
        if (before, after) == (old, new):
            return True
        if self.lacks(after):
            # A rebase or a squash merge leaves that content behind. If the edits are the same,
            # the new one on the old base makes it again, under the id that was signed.
            self.replayed(old, new, before)
        return self.replayed(before, after, old) == new
