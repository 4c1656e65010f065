"""The one path that moves a run (G3): judge the move, prove it outside the lock, then commit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from orchestrator import log
from orchestrator.definitions.artifacts import Plan
from orchestrator.engine.moves import change, conditions, consent, observing, sealing
from orchestrator.engine.moves.base import follow_base
from orchestrator.engine.moves.basis import Basis, basis
from orchestrator.engine.moves.gates import GateRound
from orchestrator.engine.moves.machine import Move, judge, permitted
from orchestrator.engine.moves.organisation import protects
from orchestrator.engine.moves.outcome import Outcome, run_changed
from orchestrator.engine.moves.proof import Proof, prove
from orchestrator.engine.moves.refusals import MoveDenied, why_not_entered
from orchestrator.engine.moves.starting import take_first_baselines
from orchestrator.engine.moves.verifying import finish_unit
from orchestrator.engine.run import move_table
from orchestrator.engine.run.closing import close, tidy
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.ledger import Entry
from orchestrator.engine.run.move_table import Intent
from orchestrator.engine.run.opening import Opening
from orchestrator.engine.run.state import Run
from orchestrator.errors import CannotCheck
from orchestrator.journal import events
from orchestrator.journal.shapes import AdoptedPlan, Objection, PlannedUnit
from orchestrator.policy.rules import can_write


@dataclass(frozen=True)
class Asker:
    actor: str
    channel: str


class _Overtaken(Exception):
    """The run changed while its gates ran."""


def fire(
    engine: Engine,
    run: Run,
    intent: Intent,
    asker: Asker,
    successor: Callable[[], Opening] | None = None,
) -> Outcome:
    """Make a move. `successor` prepares a workflow that replaces a bare mode in the same commit."""
    with log.bound(run=run.id, step=intent.source):
        outcome = _fire(engine, run, intent, asker, successor)
        log.debug("move tried", to=intent.name, moved=outcome.ok, code=outcome.code)
    return outcome


def make_ungated(entry: Entry, intent: Intent, tree: str, channel: str) -> bool:
    """Make a move of the engine's that has nothing to prove, if the machine permits it."""
    if (move := permitted(entry.run, intent)) is None:
        return False
    assert not (move.row.gates or move.row.consent)
    entry.add(events.ENGINE, _transition(entry.run, move, tree, [], Asker(events.ENGINE, channel)))
    return True


def record_denial(
    engine: Engine, run: Run, name: str | None, denied: MoveDenied, asker: Asker
) -> Outcome:
    """Record a move that the machine refused."""
    outcome = Outcome(denied.code, str(denied), extra=denied.extra)
    with engine.ledger.writing(run.id) as entry:
        _add_refusal(entry, run.place, name and name[:200], outcome, asker)
    return outcome


def deny(
    engine: Engine,
    run: Run,
    intent: Intent,
    denied: MoveDenied,
    asker: Asker,
    successor: Callable[[], Opening] | None = None,
) -> Outcome:
    """Refuse a request, or in an observed run, make the move all the same."""
    if (move := observing.forced(run, intent)) is None:
        if observing.evades_policy(run, intent):
            denied = MoveDenied(denied.code, f"{denied} {observing.STILL_HOLDS}", **denied.extra)
        return record_denial(engine, run, intent.name, denied, asker)
    unheeded = observing.objection(denied.code, denied.code, denied.cause)
    return _make(engine, run, move, asker, successor, [unheeded])


def _fire(
    engine: Engine, run: Run, intent: Intent, asker: Asker, successor: Callable[[], Opening] | None
) -> Outcome:
    try:
        move = judge(run, intent)
    except MoveDenied as denied:
        return deny(engine, run, intent, _clarified(engine, run, intent, denied), asker, successor)
    return _make(engine, run, move, asker, successor, [])


def _make(
    engine: Engine,
    run: Run,
    move: Move,
    asker: Asker,
    successor: Callable[[], Opening] | None,
    unheeded: list[Objection],
) -> Outcome:
    log.debug("move permitted", kind=move.kind, to=move.target)
    followed = Outcome(None)
    if move.row.gates and (run.workflow or run.gates(move.source or "") or protects(run)):
        run, followed = follow_base(engine, run, asker.actor)
        if not followed.ok and observing.is_lenient(run, move):
            unheeded.append(observing.objection("base", followed.code, followed.message))
        elif not followed.ok:
            with engine.ledger.writing(run.id) as entry:
                _add_refusal(entry, move.source, move.target, followed, asker)
            return followed
    elif run.workflow and move.row.target in (move_table.STEP, move_table.DETOUR):
        # A place answers for what changes after its entry, so the base must not lag behind that.
        # Where the base cannot be followed, this move may be the very way to put that right.
        run, followed = follow_base(engine, run, asker.actor)
    has_units = move.row.gates and run.has_later_units(move.source or "")
    if has_units and run.observed and move.intent.role != move_table.ENGINE:
        unheeded.append(observing.objection("each_unit", None, "Units of the plan remain."))
    elif has_units:
        outcome = finish_unit(engine, run, move.source or "", asker.actor)
        return replace(outcome, code=outcome.code or "step_not_ready")

    before, gates = basis(run, move.source), GateRound(engine, run)
    gates.notes += followed.notes
    proof = prove(gates, move)
    unheeded += proof.unheeded
    gates.notes += observing.note(unheeded) if proof.outcome.ok else []
    noted = _measured(gates, proof) if move.row.gates else None

    opening = successor() if successor and proof.outcome.ok else None
    try:
        with engine.ledger.writing(run.id) as entry:
            _require_unchanged(entry.run, move, before)
            if noted:
                entry.add(events.ENGINE, noted)
            if proof.outcome.ok:
                _commit(entry, gates, move, asker, opening, unheeded)
            else:
                _refuse(entry, gates, move, asker, proof)
    except BaseException as error:
        if opening:
            opening.discard()
        if isinstance(error, _Overtaken):
            return run_changed(entry.run.place)
        raise
    return replace(
        proof.outcome, extra=_after_commit(engine, entry.run, opening), notes=gates.notes
    )


def _measured(gates: GateRound, proof: Proof) -> events.ChangeNoted | None:
    """A refused move notes the change too, as a person may be asked about it."""
    try:
        return change.measured(gates.run, gates.worktree, gates.tree)
    except CannotCheck:
        if proof.outcome.ok:
            raise
        return None  # the gates' own refusal says more, and must be recorded


def _clarified(engine: Engine, run: Run, intent: Intent, denied: MoveDenied) -> MoveDenied:
    """Correct "not found" for a mode that exists but that this workflow cannot reach."""
    unpinned = denied.code == "mode_not_found" and run.workflow
    if unpinned and intent.name in engine.catalog().mode_files:
        return why_not_entered(run, Intent(intent.verb, intent.role, intent.source, intent.name))
    return denied


def _require_unchanged(run: Run, move: Move, before: Basis | None) -> None:
    """Check under the lock that the run is unchanged, so only one of two racing moves wins."""
    possible = (permitted(run, move.intent), observing.forced(run, move.intent))
    if basis(run, move.source) != before or move not in possible:
        raise _Overtaken


def _commit(
    entry: Entry,
    gates: GateRound,
    move: Move,
    asker: Asker,
    opening: Opening | None,
    unheeded: list[Objection],
) -> None:
    _note_unseen_author(entry, gates, move, asker)
    evidence = gates.record(entry)
    if unheeded:
        entry.add(events.ENGINE, observing.event(entry.run, move.source, move.target, unheeded))
    entry.add(asker.actor, _transition(entry.run, move, gates.tree, evidence, asker))
    if move.row.target == move_table.STEP and move.kind != "return":
        conditions.fill_prompt(entry, move.target, conditions.Reading(gates))
    if move_table.SEAL in move.row.effects:
        sealing.seal(entry, gates)
    if move.row.target == move_table.CLOSED:
        store = gates.engine.store
        entry.run.apply(close(store, entry.run.id, "finished", asker.actor, "", asker.channel))
    if opening:
        opening.commit()


def _refuse(entry: Entry, gates: GateRound, move: Move, asker: Asker, proof: Proof) -> None:
    gates.record(entry)
    _add_refusal(entry, move.source, move.target, proof.outcome, asker)
    gates.record_requests(entry, asker.actor, blocking=proof.waits)
    if proof.to_ask:
        entry.request(asker.actor, consent.request(move, proof.to_ask, blocking=proof.waits))
    if proof.reopening:
        entry.add(events.ENGINE, _transition(entry.run, proof.reopening, gates.tree, [], asker))
        conditions.fill_prompt(entry, proof.reopening.target, conditions.Reading(gates))
    if proof.ends:
        store, why = gates.engine.store, proof.outcome.message
        entry.run.apply(close(store, entry.run.id, "failed", events.ENGINE, why, asker.channel))


def _after_commit(engine: Engine, run: Run, opening: Opening | None) -> dict[str, str]:
    written = sealing.write_file(run) if run.seal else {}
    if run.outcome:
        tidy(engine.home, run.id)
    if opening:
        take_first_baselines(engine, opening.settle())
    return written


def _add_refusal(
    entry: Entry, place: str | None, target: str | None, outcome: Outcome, asker: Asker
) -> None:
    refused = events.TransitionRefused(
        step=place,
        target=target,
        code=outcome.code or "",
        message=outcome.message,
        channel=asker.channel,
    )
    entry.add(asker.actor, refused)


def _note_unseen_author(entry: Entry, gates: GateRound, move: Move, asker: Asker) -> None:
    """With no hook to see who writes, treat the agent that hands the work on as its author."""
    run, source = entry.run, move.source or ""
    if run.authors or move.intent.role != move_table.AGENT or not source:
        return
    mode = run.mode(source)
    # With a base of its own, the run is about work that some agent may have done before it.
    edited = gates.tree != (run.base_tree if run.started.base else run.visits[source].tree)
    if edited and mode and can_write(mode):
        entry.add(asker.actor, events.AuthorNoted(step=source))


def _transition(
    run: Run, move: Move, tree: str, evidence: Sequence[int], asker: Asker
) -> events.TransitionFired:
    return events.TransitionFired(
        kind=move.kind,
        source=move.source,
        target=move.target,
        mode=move.mode,
        tree=tree,
        evidence=evidence,
        reopened=list(move.reopened),
        channel=asker.channel,
        plan=_adopted_plan(run, move),
    )


def _adopted_plan(run: Run, move: Move) -> AdoptedPlan | None:
    plans = run.submitted(move.source or "", events.PLAN)
    if not (plans and move_table.ADOPT_PLAN in move.row.effects):
        return None
    units = Plan.model_validate(plans[-1].artifact).ordered()
    return AdoptedPlan(
        seq=plans[-1].seq, units=[PlannedUnit(id=u.id, files=u.files) for u in units]
    )
