"""The part of a run's state that gates rely on. They run outside the lock, so it can change."""

from typing import NamedTuple

from orchestrator.engine.run.state import Run
from orchestrator.engine.run.subjects import ABOUT_A_CALL
from orchestrator.journal import events


class Basis(NamedTuple):
    """The state that gates relied on. Their results are recorded only if it has not changed."""

    visit: int
    base_tree: str
    state: str | None  # "open", "finished", or None once it was left unfinished
    answers: list[int]
    artifacts: list[int]
    units_done: int | None
    reviewers_who_wrote: set[str]


def basis(run: Run, place: str | None) -> Basis | None:
    if place is None:
        return None
    visit = run.visits[place]
    verdicts = (each for at in run.submissions for each in run.submitted(at, events.VERDICT))
    return Basis(
        visit.seq,
        run.base_tree,
        "open" if place in run.open else "finished" if place in run.done else None,
        [reply.seq for about, reply in visit.replies.items() if not about.startswith(ABOUT_A_CALL)],
        [submitted[-1].seq for submitted in run.submissions.get(place, {}).values()],
        run.units_done.get(place),
        run.authors & {verdict.actor for verdict in verdicts},
    )
