"""The engine of one worktree: what every operation on its runs is handed."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

from orchestrator.engine.run import markers, members, relocation
from orchestrator.engine.run.anchors import Anchor
from orchestrator.engine.run.closing import record_releases
from orchestrator.engine.run.ledger import Ledger
from orchestrator.errors import BadInput, Refused, StoreError
from orchestrator.journal.home import state_home
from orchestrator.journal.store import RunRow, Store
from orchestrator.worktree import roots
from orchestrator.worktree.identity import find_renamed, identity_of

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
        self._root = roots.find_root(os.fspath(root))
        self._identity = identity_of(self._root)
        self.home = os.path.realpath(home) if home else state_home()
        self.progress = progress
        self.deadline = deadline
        # Called once a command step's start or end is recorded, for a journal that will not last.
        self.keep_safe: Callable[[], None] = lambda: None
        self.policies: Sequence[Path] | None = None  # in place of the organisation's in force
        self.store = Store(self.home)
        self.ledger = Ledger(self.store)

    @property
    def root(self) -> Path:
        """The worktree, under its new name if it was renamed since the engine was made."""
        if identity_of(self._root) != self._identity or os.path.realpath(self._root) != self._root:
            self._root = self._new_root() or self._root
            self._identity = identity_of(self._root) or self._identity
        return Path(self._root)

    def _new_root(self) -> str | None:
        if found := find_renamed(self._root, self._identity):
            return found
        anchors = (Anchor(self.home, run) for run in markers.all_marked(self.home))
        return next((each.roots[-1] for each in anchors if each.has_been(self._identity)), None)

    def require_root(self) -> Path:
        if not (root := self.root).is_dir():
            raise BadInput(f"{root} is gone. If it was moved, open it again at its new path.")
        return root

    def catch_up(self, root: Path | None = None) -> None:
        """Put any rename of the worktree on the record."""
        if os.path.exists(self.store.path):
            relocation.catch_up(self.store, [str(root or self.root)])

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

        return Catalog(root or self.require_root(), kinds(), policies=self.policies)

    def open_rows(self) -> list[RunRow]:
        """The worktree's open run, or else its sessions' runs: waiting ones first, then newest."""
        record_releases(self.store)
        if not os.path.exists(self.store.path) and not markers.may_be_governed(
            self.home, None, [str(self.root)]
        ):
            return []
        self.catch_up()
        if row := members.worktree_run(self.store, str(self.root)):
            if not markers.may_be_governed(self.home, None, [row.root]):
                with self.store.transaction():  # what is reported as open must be enforced
                    members.restore_markers(self.store)
            return [row]
        with self.store.transaction():
            members.require_no_lost_run(self.store, None, [str(self.root)])
        return self.store.open_runs(str(self.require_root()))

    def paused_rows(self) -> list[RunRow]:
        return self.store.paused_runs(str(self.root)) if os.path.exists(self.store.path) else []

    def find(self, run: str | None = None) -> RunRow | None:
        """The run that an id or prefix names; by default the open one here, else the latest."""
        if run:
            found = self.store.find(run)
            with suppress(StoreError):  # a run can be read while the journal cannot be written
                relocation.follow(self.store, found.id, roots.worktrees_above(str(self.root)))
            return self.store.run(found.id)
        if rows := self.open_rows():
            return rows[0]
        return self.store.latest_run(str(self.root)) if os.path.exists(self.store.path) else None

    def member(self, caller: members.Caller) -> members.Member | None:
        """The caller in the run that governs it, if any does."""
        return members.member_of(self.store, caller)

    def absence(self, row: RunRow) -> str | None:
        """If an open run's folder is gone, or git has lost it, the sentences that say so."""
        if row.closed:
            return None
        if relocation.is_gone(row):
            return relocation.missing(row)
        return relocation.cut_off(row.root)

    def scratch(self, run: str) -> Path:
        """A run's private folder, which holds its trees until it closes.

        It is refused while the run's worktree is gone, so no gate judges what has taken its path.
        """
        if (row := self.store.run(run)) and (absence := self.absence(row)):
            raise Refused(absence)
        return Path(self.home, "scratch", run)
