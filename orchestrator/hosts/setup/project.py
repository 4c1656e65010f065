"""The project that is being set up."""

from dataclasses import dataclass
from pathlib import Path

from orchestrator.worktree import checkout


@dataclass(frozen=True)
class Project:
    root: Path
    resident: bool = False  # whether `init` was asked for resident mode
    user: bool = False  # the hosts are set up in the user's settings, for every project

    def worktrees(self) -> list[Path]:
        """The repository's worktrees, the main one first. Outside git, only this folder."""
        return checkout.worktrees(self.root) or [self.root]

    def may_keep_private(self, path: Path) -> bool:
        """Whether a file can hold this machine's paths: it is new, or git already leaves it out."""
        if self.user:
            return True
        if not checkout.is_repository(self.root) or checkout.ignores(self.root, path):
            return True
        return not (path.exists() or checkout.tracks(self.root, path))
