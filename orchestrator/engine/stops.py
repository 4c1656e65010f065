"""The end of an agent's turn. It is held only to report unverified changes or false citations."""

from orchestrator.engine.moves.gates import Examination
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.members import Caller
from orchestrator.engine.run.state import Run
from orchestrator.journal import events
from orchestrator.journal.chain import Event
from orchestrator.policy.rules import can_write

MAX_HOLDS = 2  # in a row


def on_stop(
    engine: Engine, caller: Caller, message: str | None, *, can_hold: bool = True
) -> str | None:
    """The reason to keep the agent going, or None. Some hosts cannot hold a stop."""
    member = engine.member(caller)
    # A subagent's work is its parent's to verify, and the driver checks its own agents.
    if not (member and member.mode) or caller.agent or member.bound:
        return None
    run = engine.ledger.load(member.row.id)
    if not (run.gates(run.place) or run.gates(run.step)):
        return None
    place, examination = run.place, Examination(engine, run)
    earlier = run.stops.get(caller.actor, [])
    if reason := _false_citations(run, examination, message):
        cause, hold = "citations", True
    elif reason := _unverified_changes(run, examination.tree):
        # The agent hears of one tree once. After that, stopping is its informed choice.
        told = [event for event in earlier if event.data["tree"] == examination.tree]
        if any(event.type == events.StopUnverified.TYPE for event in told):
            return None
        cause, hold = "changes", not told
    else:
        cause, hold = None, False
    with engine.ledger.writing(run.id) as entry:
        hold = hold and can_hold and not entry.run.awaited()
        hold = hold and _holds_in_a_row(entry.run, earlier, cause) < MAX_HOLDS
        examination.record(entry)
        if cause:
            data = {"step": place, "cause": cause, "tree": examination.tree, "message": reason}
            entry.add(
                events.StopHeld.TYPE if hold else events.StopUnverified.TYPE, caller.actor, data
            )
    return reason if hold else None


def _holds_in_a_row(run: Run, stops: list[Event], cause: str | None) -> int:
    """Since the agent last stopped freely, or last passed a gate of the kind that held it."""
    passes = (
        event.seq
        for event in run.evidence.values()
        if cause == "citations" and event.data["kind"] == cause and event.data["status"] == "passed"
    )
    released = (event.seq for event in stops if event.type == events.StopUnverified.TYPE)
    since = max([0, *passes, *released])
    return sum(event.seq > since for event in stops)


def _false_citations(run: Run, examination: Examination, message: str | None) -> str | None:
    gates = [gate for gate in run.gates(run.place) if gate["kind"] == "citations"]
    for check in examination.check(run.place, gates, message) if message else ():
        if check.result.facts.get("false"):
            lines = [check.report["summary"], *check.report["details"]]
            return "\n".join(
                [*lines, "Correct or withdraw these citations, then finish your answer."]
            )
    return None


def _unverified_changes(run: Run, tree: str) -> str | None:
    # A detour that has changed nothing still stands on the changes of the step that it left.
    place = run.step if tree == run.visits[run.place].tree else run.place
    mode = run.mode(place)
    if not (mode and can_write(mode)) or tree == run.visits[place].tree:
        return None

    def verified(name: str) -> bool:
        event = run.evidence.get((place, name))
        result = event and (event.data["tree"], event.data["status"])
        return name in run.waivers or result in ((tree, "passed"), (tree, "waiting"))

    names = [gate["name"] for gate in run.gates(place) if not verified(gate["name"])]
    if not names:
        return None
    back = "" if place == run.place else f'Go back with operation "set", name "{place}". '
    return (
        f"Your changes have not passed these gates: {', '.join(names)}. {back}Call the mode tool "
        'with operation "verify" and fix what it reports. If you are stopping for another reason, '
        "tell the person that the changes are unverified."
    )
