"""The paths of an agent that builds its unit in a worktree of its own (G1)."""

from __future__ import annotations

import os

from orchestrator.policy.paths import RunPaths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orchestrator.journal.snapshot import ConfigSpec


class UnitPaths(RunPaths):
    """The run's own worktree and those of the other units are protected from it."""

    def __init__(self, root: str, home: str, config: ConfigSpec, run_root: str) -> None:
        super().__init__(root, home, config)
        self._others = [os.path.realpath(run_root), os.path.dirname(self.root)]

    def protected_paths(self) -> list[str]:
        return [*super().protected_paths(), *self._others]
