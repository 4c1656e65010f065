"""Running a step's gates without leaving it: `mode(verify)`, and the units of an each_unit step."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from orchestrator.engine.moves import change, observing, owed
from orchestrator.engine.moves.base import follow_base
from orchestrator.engine.moves.basis import basis
from orchestrator.engine.moves.gates import GateRound
from orchestrator.engine.moves.leaving import check_step
from orchestrator.engine.moves.outcome import (
    Outcome,
    failure_text,
    files_changed,
    run_changed,
    waiting_text,
)
from orchestrator.engine.moves.proof import flow_advice
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.offers import way_on
from orchestrator.engine.run.state import Run
from orchestrator.journal import events


def verify(engine: Engine, run: Run, place: str, actor: str, *, advance: bool) -> Outcome:
    """Run the gates without moving. With `advance`, a unit that passes opens the next unit."""
    if run.has_later_units(place):
        if advance:
            return finish_unit(engine, run, place, actor)
        return _check(engine, run, place, actor, owed.for_unit(run, place), "This unit passes.")
    passed = "Every gate passes." if run.gates(place) else "There are no gates here."
    due = owed.of_this_round(run, place)
    return _check(engine, run, place, actor, due, f"{passed} {way_on(run)}")


def finish_unit(engine: Engine, run: Run, place: str, actor: str) -> Outcome:
    done, following, *later = run.units_left(place)
    number = len(run.units) - len(later)
    message = (
        f"Unit {done['id']} passed. Unit {following['id']} ({number} of {len(run.units)}) is "
        f"now open, and only its files are writable: {', '.join(following['files'])}."
    )
    return _check(engine, run, place, actor, owed.for_unit(run, place), message, done["id"])


def _check(
    engine: Engine,
    run: Run,
    place: str,
    actor: str,
    due: Sequence[owed.PlacedGate],
    success: str,
    unit: str | None = None,
) -> Outcome:
    run, followed = follow_base(engine, run, actor)
    if not followed.ok:
        return followed
    gates = GateRound(engine, run)
    gates.notes += followed.notes
    gates.retake_failed_baselines()
    return judge(gates, place, actor, due, success, unit)


def judge(
    gates: GateRound,
    place: str,
    actor: str,
    due: Sequence[owed.PlacedGate],
    success: str,
    unit: str | None,
    before_finishing: Callable[[], None] = lambda: None,
) -> Outcome:
    """Runs the gates and records their results. If they pass, `unit` is finished."""
    engine, run = gates.engine, gates.run
    before = basis(run, place)
    check_step(gates, place, due, ahead=not run.has_later_units(place))
    checks, edits = gates.checks, gates.edits()
    failed, passed = any(c.failed for c in checks), all(c.passed for c in checks)
    # In an observed run, a unit's end is a move like any other.
    lenient = run.observed and all(c.passed for c in checks if observing.holds(run, c))
    unheeded = list(observing.objections_of(checks)) if lenient and unit else []
    if lenient and unit:
        failed, passed = False, True
        gates.notes += observing.note(unheeded)
    elif lenient and not passed:
        gates.notes.append("The run is only observed, so this will not hold it: you may go on.")
    stays = not run.focus or (unit and passed)  # a change on trial is not yet the run's
    noted = stays and change.measured(run, gates.worktree, gates.tree)
    if unit and passed and not edits:
        before_finishing()
    with engine.ledger.writing(run.id) as entry:
        if edits:
            gates.record_preparations(entry)
            return replace(files_changed(edits), notes=gates.notes)
        if basis(entry.run, place) != before:
            return run_changed(entry.run.place)
        if noted:
            entry.add(events.ENGINE, noted)
        evidence = gates.record(entry)
        gates.record_requests(entry, actor, blocking=not failed)
        if unheeded:
            entry.add(events.ENGINE, observing.event(run, place, place, unheeded))
        if unit and passed:
            finished = events.UnitFinished(
                step=place,
                unit=unit,
                tree=gates.tree,
                evidence=evidence,
                merged=bool(run.focus) or None,
            )
            entry.add(actor, finished)
    if failed:
        return Outcome(
            "verification_failed", failure_text(checks, place), checks, notes=gates.notes
        )
    if not run.has_later_units(place) and not unit and (advice := flow_advice(gates, place)):
        return Outcome("verification_failed", advice, checks, notes=gates.notes)
    if lenient and not passed:
        return Outcome(None, f"A governed run would wait for a person here. {way_on(run)}", checks)
    if not passed:
        return Outcome("approval_required", waiting_text(run, checks), checks, notes=gates.notes)
    return Outcome(None, success, checks, notes=gates.notes)
