"""Running a step's gates without leaving it: `mode(verify)`, and the units of an each_unit step."""

from collections.abc import Sequence

from orchestrator.engine.moves.choosing import MoveDenied, options
from orchestrator.engine.moves.gates import Examination, recheck_of
from orchestrator.engine.moves.outcome import Outcome, failure_text, waiting_text
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.state import Run
from orchestrator.journal import events
from orchestrator.policy.snapshot import GateSpec


def basis(run: Run, place: str | None) -> object:
    """All of a run's state that gates at this place relied on. It must not change under them."""
    if place is None:
        return None
    visit = run.visits[place]
    return (
        visit.seq,
        place in run.open,
        run.done.get(place),
        [reply.seq for subject, reply in visit.replies.items() if not subject.startswith("call:")],
        [submitted[-1].seq for submitted in run.submissions.get(place, {}).values()],
        run.units_done.get(place),
        run.authors & _submitters(run),
    )


def _submitters(run: Run) -> set[str]:
    verdicts = (artifacts.get("verdict", []) for artifacts in run.submissions.values())
    return {event.actor for submitted in verdicts for event in submitted}


def overtaken(run: Run) -> MoveDenied:
    return MoveDenied(
        "verification_failed",
        f"The run changed while its gates ran, and is now in {run.place or 'no mode'}. "
        'Nothing was recorded. Look with operation "current", then ask again if it still applies.',
    )


def edited_text(paths: Sequence[str]) -> str:
    return (
        f"Files changed while the gates ran, so their results count for nothing: "
        f"{', '.join(paths[:12])}. Let every edit finish, then ask again. If a gate's own command "
        "makes these changes, run that command yourself first, or have git ignore its output."
    )


def verify(engine: Engine, run: Run, place: str, actor: str, *, advance: bool) -> Outcome:
    """With `advance`, a unit that passes opens the next."""
    unit = run.active_unit(place)
    if unit is not None and unit + 1 < len(run.units) and place in run.steps:
        if advance:
            return finish_unit(engine, run, place, actor)
        return _examine(engine, run, place, actor, _unit_gates(run, place), "This unit passes.")
    passed = "Every gate passes." if run.gates(place) else "There are no gates here."
    return _examine(engine, run, place, actor, run.gates(place), f"{passed} {options(run)}")


def finish_unit(engine: Engine, run: Run, place: str, actor: str) -> Outcome:
    index = run.active_unit(place) or 0
    done, following = run.units[index], run.units[index + 1]
    message = (
        f"Unit {done['id']} passed. Unit {following['id']} ({index + 2} of {len(run.units)}) is "
        f"now open, and only its files are writable: {', '.join(following['files'])}."
    )
    return _examine(engine, run, place, actor, _unit_gates(run, place), message, done["id"])


def _unit_gates(run: Run, place: str) -> list[GateSpec]:
    """Scope and tests. Other gates may rightly fail while the plan is half built."""
    gates = run.gates(place)
    if any(gate["kind"] == "tests" for gate in gates):
        return [gate for gate in gates if gate["kind"] in ("scope", "tests")]
    return [gate for gate in gates if recheck_of(gate) == "again"]


def _examine(
    engine: Engine,
    run: Run,
    place: str,
    actor: str,
    gates: Sequence[GateSpec],
    success: str,
    unit: str | None = None,
) -> Outcome:
    before, examination = basis(run, place), Examination(engine, run)
    checks = examination.check(place, gates)
    if edits := examination.edits():
        with engine.ledger.writing(run.id) as entry:
            examination.record_preparations(entry)
        return Outcome("verification_failed", edited_text(edits))
    failed = any(check.failed for check in checks)
    titles = [c.result.request.title for c in checks if c.result.request and not c.passed]
    with engine.ledger.writing(run.id) as entry:
        if basis(entry.run, place) != before:
            return Outcome("verification_failed", str(overtaken(entry.run)))
        evidence = examination.record(entry)
        examination.record_requests(entry, actor, blocking=not failed)
        if unit and all(check.passed for check in checks):
            data = {"step": place, "unit": unit, "tree": examination.tree, "evidence": evidence}
            entry.add(events.UnitFinished.TYPE, actor, data)
    if failed:
        return Outcome("verification_failed", failure_text(checks, place), checks)
    if not all(check.passed for check in checks):
        return Outcome("approval_required", waiting_text(titles), checks)
    return Outcome(None, success, checks)
