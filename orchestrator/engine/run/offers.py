"""The moves that an agent is offered, read from the table of moves without the state machine.

The hook needs them for its guidance, and cannot afford to import `transitions`.
"""

from __future__ import annotations

from itertools import islice

from orchestrator.engine.run.move_table import AGENT, CLEAR, SET, Intent, edges, has_edge

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from orchestrator.engine.run.progress import Progress

MAX_OFFERED = 12


def next_moves(run: Progress) -> list[str]:
    """The names of the first few steps or modes that an agent can move to."""
    if run.in_detour:
        return list(_leading(run, [run.step], "return"))
    if run.flow.is_used:
        return list(islice(_coming(run), MAX_OFFERED))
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
    if run.flow.is_used and place == run.place and not run.in_detour:
        return next(_coming(run), None) is None and len(run.open) <= 1
    return _kind(run, Intent(CLEAR, AGENT, place)) == "finish"


def way_on(run: Progress) -> str:
    """Where the agent can go from here, in a sentence."""
    if finishes(run, run.place):
        if len(run.steps) - len(run.done) > len(run.open):
            return 'Operation "clear" takes the run on through the steps that remain.'
        return 'This is the last step: operation "clear" finishes the run.'
    return f"{about_moves(run) if next_moves(run) else ''} {where_to(run)}".lstrip()


def where_to(run: Progress) -> str:
    if names := next_moves(run):
        return f"From here you can move to: {', '.join(names)}."
    return "Carry on in this mode, or ask the person to change it."


def about_moves(run: Progress) -> str:
    """What the names of the next moves do not say: that one is a new round, or may be skipped."""
    here = run.place
    if here not in run.open or run.in_detour or not run.flow.is_used:
        return ""
    if again := run.next_round(here):
        if (index := run.flow.item_index(here)) is None:
            return f"Once this unit passes here, setting {again[0]} begins the next unit."
        return f"Setting {here} again begins item {index + 2} of {len(run.flow.items[here])}."
    left = [step for step in run.steps if step not in run.done and step != here]
    agents = [s for s in left if not run.is_command(s) and s not in run.flow.after_seal]
    undecided = not any(run.flow.is_due(step) for step in agents)
    if not agents or not undecided or run.has_later_rounds(here):
        return ""
    conditions = {run.steps[step].get("when", "it has items") for step in agents}
    when = f"only when: {conditions.pop()}" if len(conditions) == 1 else "only on a condition"
    return f'The agent\'s steps that remain run {when}. If none is due, "clear" finishes the run.'


def _coming(run: Progress) -> Iterator[str]:
    """The agents' steps that come next, across any commands. Their conditions may skip them."""
    here = run.place if run.place in run.open else None
    if here and (again := run.next_round(here)):
        yield again[0]
        return
    passed = {*run.done, here}
    held = () if run.flow.sealed_tree else run.flow.after_seal
    for step in run.workflow["order"] if run.workflow else ():
        if step in passed or step in held or not passed.issuperset(run.steps[step]["needs"]):
            continue
        if run.is_command(step):
            passed.add(step)
        elif not here or has_edge(run, here, SET, run.mode_name(step)):
            yield step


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
