"""Lifting a run from its worktree, and putting it back. Only a person may (G5, G7)."""

from pathlib import Path

from orchestrator.engine.driver.folder import RunFolder
from orchestrator.engine.person import Person
from orchestrator.engine.run import markers, members, relocation
from orchestrator.engine.run.opening import already_open
from orchestrator.engine.run.state import Run
from orchestrator.errors import Refused
from orchestrator.gates.environment import variables
from orchestrator.journal import events
from orchestrator.journal.masking import mask
from orchestrator.journal.store import RunRow
from orchestrator.worktree import branches, reflog
from orchestrator.worktree.git import Git
from orchestrator.worktree.roots import in_git


def pause(person: Person, run_id: str | None = None, reason: str = "") -> Run:
    engine, store, row = person.engine, person.engine.store, person.open_row(run_id)
    if not row.workflow:
        raise Refused("Only a workflow can be paused. `modegate mode off` turns a bare mode off.")
    if absence := engine.absence(row):
        raise Refused(absence)
    paused = events.RunPaused(
        reason=mask(reason), channel=person.channel, mark=reflog.mark(Git(Path(row.root)))
    )
    # A driver's agents would go on with nothing to govern them.
    with RunFolder(engine.home, row.id).held(), engine.ledger.writing(row.id) as entry:
        entry.add(person.actor, paused)
        store.pause_run(row.id)
    with store.transaction():
        if store.find(row.id).paused:  # or else it has been resumed already
            markers.unmark(engine.home, row.id)
    return entry.run


def resume(person: Person, run_id: str | None = None, *, here: bool = False) -> Run:
    """With `here`, the run goes on in the branch that is checked out, even if it was not paused."""
    engine, store, root = person.engine, person.engine.store, str(person.engine.root)
    row = _to_resume(person, run_id, here)
    run, git = engine.ledger.load(row.id), Git(engine.root)
    began_here = in_git(root) and git.commit(run.started.commit or "HEAD")
    if row.root != root and not (row.paused and relocation.is_gone(row) and began_here):
        raise Refused(f"Run {row.id} belongs to {row.root}. Run `modegate resume` there.")
    own, branch = run.base.branch, branches.current(git)
    if own and branch != own and not here:
        raise Refused(
            f"Run {row.id} is about branch {own}, which is not checked out. Switch back to it "
            "first, or add --here to go on where you are."
        )
    mark = reflog.mark(git)
    with engine.ledger.writing(row.id, while_paused=True) as entry:
        if entry.run.paused:
            members.require_no_lost_run(store, None, [root])
            if other := store.worktree_run(root):
                raise already_open(other.id, other.workflow)
            entry.add(person.actor, events.RunResumed(channel=person.channel, mark=mark))
            if row.root != root:
                entry.add(events.ENGINE, events.RunRelocated(root=root))
            store.resume_run(row.id, root)
            markers.mark(engine.home, row.id, root)
            relocation.anchor_at(engine.home, row.id, root)
            variables.remember(engine.scratch(row.id))
        if branch != own:
            entry.add(person.actor, events.BranchSwitched(branch=branch))
    if person.caller is None:
        variables.remember(engine.scratch(row.id))
    return entry.run


def _to_resume(person: Person, run_id: str | None, here: bool) -> RunRow:
    engine = person.engine
    paused = [] if run_id else engine.paused_rows()
    if len(paused) > 1:
        listed = ", ".join(f"{row.id} ({row.position.get('branch')})" for row in paused)
        raise Refused(f"Several runs are paused here: {listed}. Name one: `modegate resume RUN`.")
    if paused and not (here and engine.open_rows()):
        return paused[0]
    if not (run_id or engine.open_rows()):
        raise Refused("No run is paused here. `modegate runs --state paused` lists the others.")
    row = person.open_row(run_id)
    if not (row.paused or (here and row.workflow)):
        raise Refused(f"Run {row.id} is not paused. See `modegate status`.")
    return row
