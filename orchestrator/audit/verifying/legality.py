"""Whether the pinned definitions allowed an event, given the state that it found.

Moves go through the engine's own state machine, and owe the same gates, so that a record with its
hashes recomputed still has to be one that the engine could have written.
"""

from collections.abc import Iterable, Sequence

from orchestrator.engine.moves import conditions, consent, machine, observing, owed, signatures
from orchestrator.engine.moves.machine import Move
from orchestrator.engine.moves.organisation import require_waivable
from orchestrator.engine.run import move_table
from orchestrator.engine.run.flow import first_place
from orchestrator.engine.run.state import Run, is_person
from orchestrator.engine.run.subjects import gates_waived_in
from orchestrator.errors import ModegateError, Refused
from orchestrator.journal import events
from orchestrator.journal.answers import claim_of
from orchestrator.journal.chain import Event, digest
from orchestrator.journal.shapes import Signature
from orchestrator.policy.organisation import unwaivable


class Broken(Exception):
    """What is wrong with one event, as the end of a sentence about it."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Broken(otherwise)


def check_start(run: Run) -> None:
    started = run.started
    require(
        started.definitions == digest(run.snapshot), "its definitions do not match their digest"
    )
    require(started.workflow == (run.workflow and run.workflow["name"]), "it pins another workflow")
    if run.workflow:
        first = first_place(run.workflow)
        ready = bool(run.place) == bool(first) and not (first and run.unfinished_needs(run.place))
        require(ready, f"step {run.place} was not ready to begin")
        require(not started.left_out, "a workflow cannot leave gates out")


def check(run: Run, event: Event) -> None:
    if isinstance(event, events.GateWaived | events.CallConfirmed | events.ApprovalAnswered):
        require(is_person(event.actor), f"only a person may do that, and {event.actor} did")
    if isinstance(event, events.RunPaused | events.RunResumed):
        require(is_person(event.actor), f"only a person may do that, and {event.actor} did")
        require(run.paused == isinstance(event, events.RunResumed), "the run was so already")
    elif isinstance(event, events.TransitionFired | events.GateChecked | events.ArtifactSubmitted):
        require(not run.paused, "the run was paused")
    elif isinstance(event, events.TreesCarried | events.ChangeNoted | events.TaskNoted):
        require(event.actor == events.ENGINE, f"only the engine does that, and {event.actor} did")
    match event:
        case events.RunStarted():
            raise Broken("the run had started already")
        case events.TransitionFired():
            _check_transition(run, event)
        case events.RunObserved() | events.CallObserved() | events.MoveObserved():
            require(run.observed, "the run was governed")
        case events.RunSealed():
            require(not run.observed, "an observed run has no seal")
        case events.ArtifactSubmitted():
            require(
                event.digest == digest(event.artifact), "its artifact does not match its digest"
            )
        case events.GateChecked():
            _check_result(run, event)
        case events.ConditionTaken():
            _check_condition(run, event)
        case events.CommandEnded():
            require(event.actor == events.ENGINE, f"{event.actor} cannot end a command")
            require(run.flow.running == event.step, f"step {event.step} had not been started")
            require(event.exit_code == 0 or not event.succeeded, "it counts a failure as success")
        case events.AgentStarted():
            require(not run.spending.used_up(event.step), "a budget was used up")
        case events.UnitFinished() if event.merged:
            _check_merge(run, event)
        case events.UnitFinished():
            require(run.has_later_units(event.step), f"step {event.step} had no open unit")
            _require_evidence(run, event, owed.for_unit(run, event.step))
        case events.ApprovalAnswered():
            require(event.request in run.requests, "it answers no open request")
            _check_answer(run, event)
        case events.ApprovalSigned():
            require(event.request in run.requests, "it answers no open request")
            request = run.requests[event.request]
            _check_signatures(run, request, [event.signature], "approve")
        case events.ApprovalRequested():
            quorum = signatures.quorum_of(run, event)
            wanted = (quorum.by, quorum.count) if quorum else (None, None)
            require((event.by, event.count) == wanted, "it names other approvers than the rules do")
        case events.GateWaived():
            _check_waiver(run, event.gate)


def _check_answer(run: Run, answer: events.ApprovalAnswered) -> None:
    request, given = run.requests[answer.request], answer.signatures or ()
    granted = isinstance(answer, events.ApprovalGranted)
    _check_signatures(run, request, given, "approve" if granted else "reject")
    if granted and request.count:
        require(signatures.people_among(given) >= request.count, "too few people had signed it")


def _check_signatures(
    run: Run, request: events.ApprovalRequested, given: Sequence[Signature], answer: str
) -> None:
    for each in given:
        try:
            require(claim_of(each)["answer"] == answer, "the opposite answer was signed")
            require(signatures.checked(run, request, each) == each, "it names another signer")
        except Refused as error:
            raise Broken(f"a signature does not count. {str(error).rstrip('.')}") from error


def _check_waiver(run: Run, gate: str) -> None:
    try:
        require_waivable(run, [gate])
    except Refused as error:
        raise Broken("the organisation's policy makes that gate unwaivable") from error
    require(not signatures.names_approvers(run, gate), "a named approval cannot be waived")
    if signatures.quorum_for_waivers(run.snapshot["config"]):
        signed = any(r.by and gate in gates_waived_in(r.subject) for r, _ in run.signed)
        require(signed, "the waiver lacks the signatures that the config asks for")


def _check_merge(run: Run, merged: events.UnitFinished) -> None:
    step, unit = merged.step, merged.unit
    require(merged.actor == events.ENGINE, f"{merged.actor} cannot merge a unit")
    apart = step in run.open and run.steps[step].get("parallel") and step not in run.flow.groups
    left = {each["id"] for each in run.units_left(step)}
    require(apart and unit in left, f"step {step} had no unit {unit} to build apart")
    planned = run.plan.artifact["units"] if run.plan else ()
    needs = (need for each in planned if each["id"] == unit for need in each.get("needs", ()))
    require(left.isdisjoint(needs), f"the units that {unit} needs were not finished")
    due = owed.for_unit(run, step)
    _require_evidence(run, merged, due)
    units = {run.evidence[step, gate["name"]].unit for _, gate in due}
    require(units <= {unit}, "its evidence is about another unit")


def _check_result(run: Run, result: events.GateChecked) -> None:
    require(result.actor == events.ENGINE, f"only the engine checks gates, and {result.actor} did")
    if result.status == "waived":
        require(result.gate in run.waivers, f"nobody had waived gate {result.gate}")
    if result.reused:
        earlier = run.passes.get(result.key or "")
        require(earlier and earlier.tree == result.tree, "it reuses no pass on its tree")


def _check_condition(run: Run, taken: events.ConditionTaken) -> None:
    """The expression is evaluated again, on the inputs, outputs and change that the record has."""

    def measured() -> events.ChangeMeasured:
        if run.flow.change is None:
            raise Broken("the change that its condition reads is not on the record")
        return run.flow.change

    step = taken.step
    require(taken.actor == events.ENGINE, f"{taken.actor} cannot take a condition")
    require(not run.unfinished_needs(step), f"step {step} was not ready for its condition")
    # It is taken again for a skipped step, and for a loop that starts over.
    again_for = step in run.flow.skipped or (step in run.open and run.flow.item_index(step) == 0)
    require(again_for or step not in run.flow.conditions, "it was taken already")
    try:
        again = conditions.evaluate(run, step, measured)
    except ModegateError as error:
        raise Broken(str(error)) from error
    require(again.data == taken.data, f"the condition of step {step} gives another value")


def _check_transition(run: Run, fired: events.TransitionFired) -> None:
    move = _replayed(run, fired)
    if move is None or (
        move.row.gates and run.has_later_units(fired.source or "") and not run.observed
    ):
        route = f"from {fired.source or 'nowhere'} to {fired.target or 'the end'}"
        raise Broken(f"the definitions allow no '{fired.kind}' move {route}")
    require(set(fired.reopened) == set(move.reopened), "it reopens the wrong steps")
    if not run.observed and (needed := consent.missing(run, move)):
        raise Broken(f"no person agreed to it. {needed.why.rstrip('.')}")
    adopts = move_table.ADOPT_PLAN in move.row.effects
    require(adopts or not fired.plan, "it adopts a plan, which such a move does not")
    if move.row not in move_table.OBSERVED and (
        objection := owed.flow_objection(run, move, fired.tree)
    ):
        raise Broken(objection)
    due = [*owed.on_leaving(run, move, fired.tree), *owed.rechecks(run, move, fired.tree)]
    _require_evidence(run, fired, due)


def _replayed(run: Run, fired: events.TransitionFired) -> Move | None:
    """The move that the machine permits for whatever can have been asked (G2)."""
    role = move_table.role_of(fired.actor)
    step = fired.target if fired.target in run.steps else None
    unattended = fired.source is None and fired.kind != "enter"
    if fired.target is not None and not unattended and fired.mode != run.mode_name(fired.target):
        return None
    rows = (*move_table.TABLE, *move_table.OBSERVED)
    for verb in {row.verb for row in rows if row.kind == fired.kind}:
        intent = move_table.Intent(verb, role, fired.source, fired.mode, step)
        for move in (machine.permitted(run, intent), observing.forced(run, intent)):
            if move and (move.kind, move.target) == (fired.kind, fired.target):
                return move
    return None


def _require_evidence(
    run: Run, event: events.TransitionFired | events.UnitFinished, gates: Iterable[owed.PlacedGate]
) -> None:
    for place, gate in gates:
        if run.observed and not unwaivable(run.snapshot["config"], gate["kind"]):
            continue
        name, result = f"gate {gate['name']} of {place}", run.evidence.get((place, gate["name"]))
        if result is None or result.seq not in event.evidence:
            raise Broken(f"it has no evidence for {name}")
        require(
            result.seq > run.visits[place].seq, f"the evidence for {name} is of an earlier visit"
        )
        require(result.seq > run.base.moved, f"the evidence for {name} is of an earlier base")
        require(result.status in ("passed", "waived"), f"{name} ended {result.status}")
        require(result.tree == event.tree, f"{name} was checked on another tree")
        try:
            missing = result.status == "passed" and owed.missing_consent(
                run, place, gate, event.tree
            )
        except ModegateError as error:
            raise Broken(str(error)) from error
        require(not missing, f"{name} passed, but {missing}")
