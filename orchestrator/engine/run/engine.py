"""The engine of one worktree: what every operation on its runs is handed."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Self

from orchestrator.engine.run import markers, members
from orchestrator.engine.run.closing import record_releases
from orchestrator.engine.run.ledger import Ledger
from orchestrator.errors import BadInput
from orchestrator.journal.home import state_home
from orchestrator.journal.store import RunRow, Store
from orchestrator.worktree import roots

if TYPE_CHECKING:
    from orchestrator.definitions.catalog import Catalog


class Engine:
    """Use an engine from one thread at a time. Any number of engines may share a journal.

    `progress` hears what slow gates are doing. `deadline`, a `time.monotonic()` value, ends their
    commands early, for callers that a host will not wait for.
    """

    def __init__(
        self,
        root: str | os.PathLike[str] = ".",
        home: str | None = None,
        *,
        progress: Callable[[str], None] = lambda text: None,
        deadline: float | None = None,
    ) -> None:
        if not os.path.isdir(root):
            raise BadInput(f"'{root}' is not a folder. Give the path of your repository.")
        self.root = Path(roots.find_root(os.fspath(root)))
        self.home = os.path.realpath(home) if home else state_home()
        self.progress = progress
        self.deadline = deadline
        self.store = Store(self.home)
        self.ledger = Ledger(self.store)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.store.close()

    def catalog(self, root: Path | None = None) -> "Catalog":
        """The definitions as they are on disk now. An open run goes by its own snapshot."""
        from orchestrator.definitions.catalog import Catalog
        from orchestrator.gates.registry import kinds

        return Catalog(root or self.root, kinds())

    def open_rows(self) -> list[RunRow]:
        """The worktree's open run, or else its sessions' runs: waiting ones first, then newest."""
        record_releases(self.store)
        if not os.path.exists(self.store.path) and not markers.may_be_governed(
            self.home, None, [str(self.root)]
        ):
            return []
        if row := members.worktree_run(self.store, str(self.root)):
            if not markers.may_be_governed(self.home, None, [row.root]):
                with self.store.transaction():  # what is reported as open must be enforced
                    members.restore_markers(self.store)
            return [row]
        with self.store.transaction():
            members.require_no_lost_run(self.store, None, [str(self.root)])
        return self.store.open_runs(str(self.root))

    def find(self, run: str | None = None) -> RunRow | None:
        """The run that an id or prefix names; by default the open one here, else the latest."""
        if run:
            return self.store.find(run)
        if rows := self.open_rows():
            return rows[0]
        return self.store.latest_run(str(self.root)) if os.path.exists(self.store.path) else None

    def member(self, caller: members.Caller) -> members.Member | None:
        """The caller in the run that governs it, if any does."""
        return members.member_of(self.store, caller)

    def scratch(self, run: str) -> Path:
        """A run's private folder, which holds its trees until it closes."""
        return Path(self.home, "scratch", run)
