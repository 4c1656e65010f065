"""When an agent ends its turn, keep it going only for unverified changes or a false message."""

from orchestrator.engine.moves.gates import GateRound
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.members import Caller
from orchestrator.engine.run.state import Run
from orchestrator.gates import registry
from orchestrator.gates.abilities import ChecksStops
from orchestrator.journal import events
from orchestrator.policy.rules import can_write

MAX_HOLDS = 2  # in a row
CHANGES = "changes"  # the cause of a hold for changes that have not passed the gates


def on_stop(
    engine: Engine, caller: Caller, message: str | None, *, can_hold: bool = True
) -> str | None:
    """The reason to keep the agent going, or None. Some hosts cannot hold a stop."""
    member = engine.member(caller)
    # A subagent's work is its parent's to verify, and the driver checks its own agents.
    if not (member and member.mode) or caller.agent or member.bound:
        return None
    run = engine.ledger.load(member.row.id)
    if run.is_between_steps or not (run.gates(run.place) or run.gates(run.step)):
        return None
    # A hook cannot wait for a remote, so a pull that the run has yet to follow counts as an edit.
    place, gates = run.place, GateRound(engine, run)
    can_hold = can_hold and not run.observed
    earlier = run.stops.get(caller.actor, [])
    cause, reason = _objection_to(message, gates)
    hold = bool(reason)
    if not reason and (reason := _unverified_changes(run, gates.tree)):
        if _only_read(engine, run, caller.actor):
            return None
        # The agent is warned once about the same files. After that it may choose to stop.
        same = [type(stop) for stop in earlier if stop.tree == gates.tree]
        cause, hold = CHANGES, events.StopHeld not in same
        if events.StopUnverified in same and not (hold and can_hold):
            return None
    with engine.ledger.writing(run.id) as entry:
        hold = hold and can_hold and not _stops_to_ask(engine, entry.run, caller.actor)
        hold = hold and _holds_in_a_row(entry.run, earlier, cause) < MAX_HOLDS
        gates.record(entry)
        if reason:
            stop = events.StopHeld if hold else events.StopUnverified
            entry.add(caller.actor, stop(step=place, cause=cause, tree=gates.tree, message=reason))
    return reason if hold else None


def _only_read(engine: Engine, run: Run, actor: str) -> bool:
    """Whether the agent's calls were seen, and none could have made the changes."""
    calls = (event for event in engine.store.events(run.id) if isinstance(event, events.CallEvent))
    return actor not in run.authors and any(call.actor == actor for call in calls)


def _stops_to_ask(engine: Engine, run: Run, actor: str) -> bool:
    """Whether the agent ends its turn so that a person can answer a request.

    A request for a call can stay open for good, if the person says to go on without that call.
    So it explains only its own agent's first stop after it, and only if the agent did not go on.
    """
    calls = [r.seq for r in run.awaited() if r.kind == "call" and r.actor == actor]
    if calls:
        since = engine.store.events(run.id, after=max(calls))
        went_on = (events.CallAllowed, events.StopEvent)
        if not any(isinstance(event, went_on) and event.actor == actor for event in since):
            return True
    return any(request.kind != "call" for request in run.awaited())


def _holds_in_a_row(run: Run, stops: list[events.StopEvent], cause: str) -> int:
    """Count the holds since the agent last stopped freely, or passed the gate that held it."""
    passes = (e.seq for e in run.evidence.values() if e.kind == cause and e.status == "passed")
    released = (stop.seq for stop in stops if isinstance(stop, events.StopUnverified))
    since = max([0, *passes, *released])
    return sum(stop.seq > since for stop in stops)


def _objection_to(message: str | None, gates: GateRound) -> tuple[str, str | None]:
    """The kind of gate that objects to an agent's last message, and what it says."""
    run = gates.run
    due = [(run.place, spec) for spec in run.gates(run.place) if registry.can(spec, ChecksStops)]
    for check in gates.check(due, message) if message else ():
        kind = registry.declared(check.gate)
        if issubclass(kind, ChecksStops) and (advice := kind.stop_advice(check.result)):
            return check.gate["kind"], "\n".join([check.summary, *check.details, advice])
    return "", None


def _unverified_changes(run: Run, tree: str) -> str | None:
    # In a detour that has changed nothing, the changes are those of the step that it left.
    place = run.step if tree == run.visits[run.place].tree else run.place
    mode = run.mode(place)
    if not (mode and can_write(mode)) or tree == run.visits[place].tree:
        return None

    def verified(name: str) -> bool:
        event = run.evidence.get((place, name))
        is_current = (
            event is not None and event.tree == tree and event.status in ("passed", "waiting")
        )
        return is_current or name in run.waivers

    names = [gate["name"] for gate in run.gates(place) if not verified(gate["name"])]
    if not names:
        return None
    back = "" if place == run.place else f'Go back with operation "set", name "{place}". '
    return (
        f"Your changes have not passed these gates: {', '.join(names)}. {back}Call the mode tool "
        'with operation "verify" and fix what it reports. If you are stopping for another reason, '
        "tell the person that the changes are unverified."
    )
