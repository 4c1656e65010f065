"""Who is calling, and which run governs them."""

from __future__ import annotations

import os

from orchestrator.engine.run import markers
from orchestrator.journal import events
from orchestrator.worktree import roots

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orchestrator.journal.shapes import UnitPlace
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


class Member:
    """A caller in an open run. `bound` is the step that the driver started it for.

    `adrift` says that the run's folder is gone, and nobody knows where to.
    """

    __slots__ = ("adrift", "bound", "joined", "row")

    def __init__(self, row: RunRow, joined: bool, bound: str | None = None) -> None:
        self.row = row
        self.joined = joined
        self.bound = bound
        self.adrift = False

    @property
    def step(self) -> str:
        return self.bound or self.row.position["step"]

    def apart(self, session: str) -> UnitPlace | None:
        """Where the session builds its unit, if it has a worktree of its own."""
        return self.row.position.get("apart", {}).get(session)

    @property
    def mode(self) -> str | None:
        """The member's mode. None before the first mode, or once a driven agent's step is over."""
        position = self.row.position
        return position["open"].get(self.bound) if self.bound else position["mode"]


def person() -> str:
    """The actor for whoever is logged in. It is a label, and not proof of identity."""
    import getpass

    try:
        return f"person:{getpass.getuser()}"
    except (KeyError, OSError):
        return "person:unknown"


def switch_note(root: str, own: str | None) -> str | None:
    """What to say while the worktree is on another branch than its run's `own`."""
    if not own or (branch := roots.branch_at(root)) in (None, own):
        return None
    return (
        f"The run is about branch {own}, and still governs this worktree on branch {branch}. "
        "If that is for other work, a person runs `modegate pause` first."
    )


def worktree_run(store: Store, folder: str) -> RunRow | None:
    for root in roots.worktrees_above(folder):
        if found := store.worktree_run(root):
            return found
    return None


def find_member(store: Store, caller: Caller) -> Member | None:
    """Find the caller's run. A session stays in the run that it joined, even in another folder."""
    own = None
    for run, step in store.joined(caller.session):
        row = store.run(run)
        if row and row.session is None:
            return Member(row, True, step)
        own = row
    # A session's bare mode is overridden by a run of its own worktree, but not of another.
    for folder in [own.root] if own else caller.folders:
        if row := worktree_run(store, folder):
            return Member(row, False)
    return Member(own, True) if own else None


def locate_member(store: Store, caller: Caller) -> Member | None:
    """Like `find_member`, once any rename of the folders concerned is on the record."""
    member = find_member(store, caller)
    if member and member.joined:
        root = own["root"] if (own := member.apart(caller.session)) else member.row.root
        inside = (caller.cwd + os.sep).startswith(root + os.sep)
        if inside and markers.is_anchored(store.home, member.row):
            return member
    from orchestrator.engine.run import relocation

    relocation.catch_up(store, caller.folders, caller.session)
    member = _find_from_old_path(store, caller)
    if member:
        member.adrift = relocation.is_gone(member.row)
    return member


def _find_from_old_path(store: Store, caller: Caller) -> Member | None:
    """A host that was started before a rename goes on naming the old path, for new sessions too."""
    member = find_member(store, caller)
    gone = [folder for folder in caller.folders if not os.path.isdir(folder)]
    if member is None and gone and os.path.isdir(markers.marker_folder(store.home)):
        for run in markers.marked_runs(store.home, None, gone):
            if (row := store.run(run)) and not (row.closed or row.paused) and row.session is None:
                return Member(row, False)
    return member


def member_of(store: Store, caller: Caller) -> Member | None:
    """Like `locate_member`, and a session new to the run joins it. A lost run raises (G7)."""
    if not markers.may_be_governed(store.home, caller.session, caller.folders):
        return None
    member = locate_member(store, caller)
    if member and member.joined:
        return member
    with store.transaction():
        restore_markers(store)
        member = locate_member(store, caller)
        if member is None:
            require_no_lost_run(store, caller.session, caller.folders)
        elif not member.joined:
            join(store, member.row.id, caller)
        return member


def join(store: Store, run: str, caller: Caller, step: str | None = None) -> None:
    """Add a session to a run, inside a transaction. `step` binds the session to that step."""
    store.add_member(run, caller.session, step)
    joined = events.SessionJoined(session=caller.session, host=caller.host, step=step)
    store.append(run, caller.lineage[0], joined)
    markers.mark(store.home, run, caller.session)


def require_no_lost_run(store: Store, session: str | None, folders: list[str]) -> None:
    """Raise if a marked run is not in the journal.

    Call this inside a transaction, because a new run is marked just before it is committed.
    """
    restore_markers(store)
    for run in markers.marked_runs(store.home, session, folders):
        row = store.run(run)
        if row is None:
            raise store.damaged(f"run {run} is open here, and its record is missing")
        if row.closed or row.paused:
            markers.unmark(store.home, run)


def restore_markers(store: Store) -> None:
    """Recreate the markers that a restored journal lacks. Call this inside a transaction."""
    home, marked = store.home, markers.all_marked(store.home)
    for run, key in store.governed():
        if key not in marked.get(run, ()) and not markers.is_released(home, run):
            markers.mark(home, run, key)
    os.makedirs(markers.marker_folder(home), exist_ok=True)
