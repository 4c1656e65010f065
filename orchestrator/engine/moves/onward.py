"""An agent's or a person's request to go on, across whatever the engine must do on the way.

A request may become several moves of the table: the step is completed, conditions are taken,
commands run, and then the next step is entered or the run is finished.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

from orchestrator.engine.moves import advancing, commands, conditions
from orchestrator.engine.moves.base import follow_base
from orchestrator.engine.moves.gates import GateRound
from orchestrator.engine.moves.machine import intent_for_step, permitted
from orchestrator.engine.moves.outcome import Outcome
from orchestrator.engine.moves.refusals import MoveDenied, explain
from orchestrator.engine.moves.transition import Asker, deny, fire
from orchestrator.engine.run import move_table
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.flow import is_conditional, is_the_engines
from orchestrator.engine.run.move_table import (
    CLEAR,
    ENGINE,
    HAND_OVER,
    SET,
    Intent,
    has_edge,
    target_is_ready,
)
from orchestrator.engine.run.offers import way_on, where_to
from orchestrator.engine.run.state import Run
from orchestrator.gates.wording import few
from orchestrator.journal import events


def request(engine: Engine, run: Run, intent: Intent, asker: Asker) -> Outcome:
    """Like `fire`, for a `set` or a `clear`."""
    if not run.flow.is_used or run.in_detour or not move_table.may_move(intent.role):
        return fire(engine, run, intent, asker)
    run = commands.catch_up(engine, run)
    if run.flow.running:
        return commands.busy(run.flow.running)
    move, place = permitted(run, intent), run.place
    if move and move.kind == "rework" and intent.step in run.next_round(place)[:1]:
        return _next_round_or_rework(engine, run, intent, asker)
    # A step that is next comes before a detour of the same name, even if it has a condition.
    goes_aside = move and move.kind in ("rework", "detour") and not target_is_ready(run, intent)
    if goes_aside or (intent.verb == SET and intent.step is None):
        return fire(engine, run, intent, asker)
    # Conditions read the change, so the base comes first.
    run, followed = follow_base(engine, run, asker.actor)
    if not (followed.ok or run.observed):
        return followed
    outcome = _ahead(engine, run, intent, asker)
    return replace(outcome, notes=[*followed.notes, *outcome.notes])


def _ahead(engine: Engine, run: Run, intent: Intent, asker: Asker) -> Outcome:
    move, place = permitted(run, intent), run.place
    if place not in run.open:
        if intent.step in run.flow.skipped and not advancing.has_work(run) and _due(run):
            return deny(engine, run, intent, _skipped(run, intent), asker)
        return _Way(engine, intent, asker).go(run)
    if not _engine_is_next(run, place):
        if move and move.row.gates == move_table.ALL_GATES:
            return _Way(engine, intent, asker).go(run)
        if intent.step in run.flow.skipped:
            return deny(engine, run, intent, _skipped(run, intent), asker)
        if intent.step in run.flow.after_seal and is_closing(run):
            return _Way(engine, intent, asker).go(run)
        return fire(engine, run, intent, asker)
    if denied := _foreseen_refusal(engine, run, intent):
        return deny(engine, run, intent, denied, asker)
    way = _Way(engine, intent, asker)
    left = way.fire(run, Intent(HAND_OVER, intent.role, place, name=intent.name))
    return way.go(engine.ledger.load(run.id)) if left.ok else left


def begin(engine: Engine, run: Run, channel: str, *, with_commands: bool = True) -> Outcome:
    """Take a new run to its first agent's step, if the engine has the first move."""
    if not run.is_between_steps:
        return Outcome(None)
    asker = Asker(ENGINE, channel)
    return _Way(engine, Intent(SET, ENGINE, run.place), asker, with_commands).go(run)


class _Way:
    """The moves that one request leads to. The outcome has the gates and notes of them all."""

    def __init__(
        self, engine: Engine, asked: Intent, asker: Asker, with_commands: bool = True
    ) -> None:
        self._engine, self._asked, self._asker = engine, asked, asker
        # A hook that is about to be killed must not begin what may run only once.
        self._most = math.inf if with_commands and engine.deadline is None else 0
        self._so_far = Outcome(None)

    def fire(self, run: Run, intent: Intent) -> Outcome:
        asker = replace(self._asker, actor=ENGINE) if intent.role == ENGINE else self._asker
        return self._joined(fire(self._engine, run, intent, asker))

    def go(self, run: Run) -> Outcome:
        engine, channel = self._engine, self._asker.channel
        while True:
            advanced = advancing.advance(engine, run, channel, most=self._most)
            if not (outcome := self._joined(advanced)).ok:
                return outcome
            run = engine.ledger.load(run.id)
            if advancing.has_work(run):
                return Outcome("step_not_ready", "A command step is next. Let the agent go on.")
            if not is_closing(run):
                return self._enter(run)
            if advancing.must_hand_over(engine, run, run.place):
                if not (left := self.fire(run, Intent(HAND_OVER, self._asked.role, run.place))).ok:
                    return left
                run = engine.ledger.load(run.id)
            if advancing.reconsider(engine, run, channel):
                run = engine.ledger.load(run.id)
                if run.flow.stop:
                    return self._joined(commands.stopped(run))
                note = "Files have changed since a step was skipped, and its condition now holds."
                self._joined(Outcome(None, notes=[note]))
                if run.place in run.open:  # it lies on another branch than the skipped step
                    left = self.fire(run, Intent(HAND_OVER, self._asked.role, run.place))
                    if not left.ok:
                        return left
                    run = engine.ledger.load(run.id)
                continue
            role = self._asked.role if self._asked.role == move_table.AGENT else ENGINE
            outcome = self.fire(engine.ledger.load(run.id), Intent(CLEAR, role, run.place))
            run = engine.ledger.load(run.id)
            if not outcome.ok or run.outcome:
                return outcome

    def _enter(self, run: Run) -> Outcome:
        asked, due = self._asked, _due(run)
        intents = [
            Intent(SET, asked.role, run.place, run.mode_name(step), step)
            for step in sorted(due, key=lambda step: step != asked.step)
        ]
        allowed = next((each for each in intents if permitted(run, each)), None)
        # No mode lists the run's first step, the first after the seal, or one that was skipped.
        if allowed is None or not run.place:
            if not intents:
                return self._joined(Outcome("step_not_ready", f"No step is ready. {way_on(run)}"))
            allowed = intent_for_step(run, SET, None, intents[0].step or "")
        outcome = self.fire(run, allowed)
        if not outcome.ok:
            step, channel = allowed.step or "", self._asker.channel
            return advancing.stop_if_unfilled(self._engine, run, step, channel) or outcome
        if asked.role == ENGINE or asked.step == allowed.step:
            return outcome
        run = self._engine.ledger.load(run.id)
        if asked.step in run.done:  # it was skipped, or it is a command
            return outcome
        code = "clear_denied" if asked.verb == CLEAR else "step_not_ready"
        goal = "The run is not finished" if asked.verb == CLEAR else f"{asked.step} is not next"
        message = f"{goal}: the run has moved to step {run.place}{_round(run)}. Do that step now."
        return replace(outcome, code=code, message=message)

    def _joined(self, outcome: Outcome) -> Outcome:
        before = self._so_far
        latest = {(c.place, c.gate["name"]): c for c in (*before.checks, *outcome.checks)}
        self._so_far = replace(
            outcome,
            checks=list(latest.values()),
            extra=before.extra | outcome.extra,
            notes=list(dict.fromkeys([*before.notes, *outcome.notes])),
        )
        return self._so_far


def _due(run: Run) -> list[str]:
    """The agents' steps that can be entered now."""
    ready = (step for step in run.ready_steps() if step not in run.open)
    return [step for step in ready if run.flow.is_due(step) and not run.is_command(step)]


def is_closing(run: Run, step: str | None = None) -> bool:
    """Whether the next move is the seal or the finish."""
    move = permitted(run, Intent(CLEAR, ENGINE, step or run.place))
    return move is not None and move.kind != "complete"


def _engine_is_next(run: Run, place: str) -> bool:
    if run.is_in_a_loop(place):
        return True
    held = run.flow.after_seal if run.flow.sealed_tree is None else ()
    coming = (step for step in run.ready_steps(place) if step != place and step not in held)
    return any(
        run.is_command(step) or not run.flow.is_due(step)
        for step in coming
        if is_the_engines(run.steps[step])
    )


def _next_round_or_rework(engine: Engine, run: Run, intent: Intent, asker: Asker) -> Outcome:
    """From a group's last step, its first is the next unit if this one passes, and else rework."""
    verdicts = run.submitted(run.place, events.VERDICT)
    if run.place in run.open and not (verdicts and verdicts[-1].requests_changes):
        way = _Way(engine, intent, asker)
        left = way.fire(run, Intent(HAND_OVER, intent.role, run.place, name=intent.name))
        if left.ok:
            return way.go(engine.ledger.load(run.id))
        if not any(check.result.status == "failed" for check in left.checks):
            return left
        run = engine.ledger.load(run.id)
    outcome = fire(engine, run, intent, asker)
    note = "This unit has not passed, so this is rework of it, and not the next unit."
    return replace(outcome, notes=[*outcome.notes, note])


def _foreseen_refusal(engine: Engine, run: Run, intent: Intent) -> MoveDenied | None:
    """Refuse before the step is left, if it is clear already that the request cannot be met."""
    place, wanted = run.place, intent.step
    if wanted in run.flow.skipped:
        return _skipped(run, intent)
    if wanted in run.done or (wanted == place and not run.has_later_rounds(place)):
        return explain(run, intent)
    if run.next_round(place) or run.has_later_units(place):
        return None
    passable = set(_passable(engine, run))
    if intent.verb == CLEAR:
        order = run.workflow["order"] if run.workflow else []
        late = run.flow.after_seal if run.flow.sealed_tree is None else ()
        if not (left := [step for step in order if step not in passable and step not in late]):
            return None
        cause = f"These steps have still to run: {', '.join(few(left))}."
        return MoveDenied("clear_denied", f"{cause} {where_to(run)}")
    assert wanted is not None
    if needs := [need for need in run.steps[wanted]["needs"] if need not in passable]:
        cause = f"Step {wanted} needs {', '.join(few(needs))} to finish first."
        return MoveDenied("step_not_ready", f"{cause} {way_on(run)}", needs=needs)
    exempt = wanted in passable or wanted in run.flow.after_seal
    return None if exempt or has_edge(run, place, SET, intent.mode) else explain(run, intent)


def _passable(engine: Engine, run: Run) -> Iterator[str]:
    """The steps that would need no more of an agent, if the present one were left now."""
    measure = conditions.Reading(GateRound(engine, run))
    passed, unknown = {*run.done, run.place}, set[str]()
    if run.is_in_a_loop(run.place):
        unknown.add(run.place)  # its output is not whole yet
    yield from passed
    for step in run.workflow["order"] if run.workflow else ():
        spec = run.steps[step]
        if step in passed or not passed.issuperset(spec["needs"]):
            continue
        # What a command will print or change cannot be foreseen.
        if run.is_command(step) or not unknown.isdisjoint(spec["needs"]):
            unknown.add(step)
        if step in run.flow.conditions or not is_conditional(spec):
            runs = run.flow.is_due(step)
        else:
            runs = step not in unknown and bool(conditions.would_run(run, step, measure))
        if run.is_command(step) or not runs:
            passed.add(step)
            yield step


def _skipped(run: Run, intent: Intent) -> MoveDenied:
    cause = f"Step {intent.step} was skipped by its `when` or `foreach`."
    return MoveDenied("transition_denied", f"{cause} {way_on(run)}")


def _round(run: Run) -> str:
    step = run.place
    if (index := run.flow.item_index(step)) is not None:
        return f", for item {index + 1} of {len(run.flow.items[step])}"
    if (index := run.active_unit(step)) is not None:
        return f", for unit {run.units[index]['id']}"
    return ""
