"""Who is calling, and which run governs them."""

from __future__ import annotations

import os

from orchestrator.engine import presence
from orchestrator.journal import events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orchestrator.journal.store import RunRow, Store


class Caller:
    """An agent: a host's session, or one of its subagents."""

    __slots__ = ("agent", "agent_type", "cwd", "host", "project_dir", "session")

    def __init__(
        self,
        session: str,
        cwd: str,
        *,
        agent: str | None = None,
        agent_type: str | None = None,
        host: str = "api",
        project_dir: str | None = None,
    ) -> None:
        self.session = session
        self.cwd = cwd
        self.agent = agent
        self.agent_type = agent_type
        self.host = host
        self.project_dir = project_dir

    @property
    def actor(self) -> str:
        return self.lineage[-1]

    @property
    def lineage(self) -> list[str]:
        """The session's actor, then the subagent's."""
        # Escaped, so that a session called "a/b" cannot pass for a subagent of "a".
        parent = "agent:" + self.session.replace("%", "%25").replace("/", "%2F")
        return [parent, f"{parent}/{self.agent}"] if self.agent else [parent]

    @property
    def folders(self) -> list[str]:
        return [self.project_dir, self.cwd] if self.project_dir else [self.cwd]


class Seat:
    """A caller's place in an open run. `bound` is the step that the driver gave it."""

    __slots__ = ("bound", "joined", "row")

    def __init__(self, row: RunRow, joined: bool, bound: str | None = None) -> None:
        self.row = row
        self.joined = joined
        self.bound = bound

    @property
    def step(self) -> str:
        step: str = self.bound or self.row.position["step"]
        return step

    @property
    def mode(self) -> str | None:
        """None before the first mode is entered, and for a driver's agent whose step is over."""
        position = self.row.position
        mode: str | None = position["open"].get(self.bound) if self.bound else position["mode"]
        return mode


def worktree_run(store: Store, folder: str) -> RunRow | None:
    for root in presence.worktrees_above(folder):
        if found := store.runs("root = ? AND closed IS NULL AND session IS NULL", root):
            return found[0]
    return None


def find_seat(store: Store, caller: Caller) -> Seat | None:
    """A session stays in the run that it joined, wherever it moves."""
    own = None
    for run, step in store.execute(
        "SELECT run, step FROM members WHERE session = ?", caller.session
    ):
        row = store.run(run)
        if row and row.session is None:
            return Seat(row, True, step)
        own = row
    # A session's own bare mode gives way to a run of its worktree, and to no other worktree's.
    for folder in [own.root] if own else caller.folders:
        if row := worktree_run(store, folder):
            return Seat(row, False)
    return Seat(own, True) if own else None


def take_seat(store: Store, caller: Caller) -> Seat | None:
    """Like `find_seat`, and a session that is new to the run joins it. A lost run raises (G7)."""
    seat = find_seat(store, caller)
    if seat and seat.joined:
        return seat
    with store.transaction():
        restore_markers(store)
        seat = find_seat(store, caller)
        if seat is None:
            require_no_lost_run(store, caller.session, caller.folders)
        elif not seat.joined:
            join(store, seat.row.id, caller)
        return seat


def join(store: Store, run: str, caller: Caller, step: str | None = None) -> None:
    """Call it inside a transaction. With `step`, the session is bound to that step."""
    store.execute("INSERT OR REPLACE INTO members VALUES (?, ?, ?)", caller.session, run, step)
    data = {"session": caller.session, "host": caller.host, "step": step}
    store.append(run, events.SESSION_JOINED, caller.lineage[0], data)
    presence.mark(store.home, run, caller.session)


def require_no_lost_run(store: Store, session: str | None, folders: list[str]) -> None:
    """Call it inside a transaction: a starting run is marked just before it is committed."""
    restore_markers(store)
    for run in presence.marked_runs(store.home, session, folders):
        row = store.run(run)
        if row is None:
            raise store.damaged(f"run {run} is open here, and its record is missing")
        if row.closed:
            presence.unmark(store.home, run)


def restore_markers(store: Store) -> None:
    """Call it inside a transaction. A journal that comes from a backup has no markers."""
    home, marked = store.home, presence.markers(store.home)
    worktrees = store.execute("SELECT id, root FROM runs WHERE closed IS NULL AND session IS NULL")
    for run, key in worktrees + store.execute("SELECT run, session FROM members"):
        if key not in marked.get(run, ()) and not presence.is_released(home, run):
            presence.mark(home, run, key)
    os.makedirs(presence.marker_folder(home), exist_ok=True)
