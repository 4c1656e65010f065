"""The moves that an agent is offered, read from the table of moves without the state machine.

The hook needs them for its guidance, and cannot afford to import `transitions`.
"""

from __future__ import annotations

from itertools import islice

from orchestrator.engine.run.move_table import AGENT, CLEAR, SET, Intent, edges

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from orchestrator.engine.run.progress import Progress

MAX_OFFERED = 12


def next_moves(run: Progress) -> list[str]:
    """The names of the first few steps or modes that an agent can move to."""
    if run.in_detour:
        return list(_leading(run, [run.step], "return"))
    if run.workflow:
        return list(islice(_leading(run, run.ready_steps(run.place), "ahead"), MAX_OFFERED))
    mode, modes = run.mode(), run.snapshot["modes"]
    names = (mode and mode["allowed_transitions"]) or []
    advertised = (name for name in names if name in modes and modes[name]["advertised"])
    return list(islice(_leading(run, advertised, "ahead", "detour", "rework"), MAX_OFFERED))


def ways_back(run: Progress) -> list[str]:
    """The earlier steps or modes that rework can return to, latest first."""
    return list(_leading(run, reversed(run.done or run.path), "rework"))


def finishes(run: Progress, place: str) -> bool:
    """Whether clearing this place would finish a workflow."""
    return _kind(run, Intent(CLEAR, AGENT, place)) == "finish"


def way_on(run: Progress) -> str:
    """Where the agent can go from here, in a sentence."""
    if finishes(run, run.place):
        return 'This is the last step: operation "clear" finishes the run.'
    if names := next_moves(run):
        return f"From here you can move to: {', '.join(names)}."
    return "Carry on in this mode, or ask the person to change it."


def _leading(run: Progress, places: Iterable[str], *kinds: str) -> Iterator[str]:
    """Those of the places that an agent would reach by a move of one of these kinds."""
    for place in places:
        step = place if run.workflow else None
        if _kind(run, Intent(SET, AGENT, run.place, run.mode_name(place), step)) in kinds:
            yield place


def _kind(run: Progress, intent: Intent) -> str | None:
    for row in edges(run, intent.source, intent.verb, intent.mode):
        if all(holds(run, intent) for holds in (row.is_open_to, *row.conditions)):
            return row.kind
    return None
