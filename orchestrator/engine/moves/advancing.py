"""The engine's own part of a workflow: taking conditions, skipping steps and running commands."""

import math
from collections.abc import Iterator
from dataclasses import replace

from orchestrator.engine.moves import commands, conditions, owed
from orchestrator.engine.moves.conditions import Measure
from orchestrator.engine.moves.gates import GateRound
from orchestrator.engine.moves.outcome import Outcome
from orchestrator.engine.moves.transition import make_ungated
from orchestrator.engine.run.closing import close, tidy
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.flow import is_the_engines
from orchestrator.engine.run.ledger import Entry
from orchestrator.engine.run.move_table import ENGINE, PASS, REOPEN, Intent, target_is_ready
from orchestrator.engine.run.state import Run
from orchestrator.errors import BadInput
from orchestrator.gates.wording import few
from orchestrator.journal import events


def has_work(run: Run) -> bool:
    """Whether a step is ready that the engine must deal with before any agent can."""
    waiting = (step for step in _ready(run) if step not in run.open)
    return any(_is_undecided(run, step) or _is_unattended(run, step) for step in waiting)


def advance(engine: Engine, run: Run, channel: str, *, most: float = math.inf) -> Outcome:
    """Go on until only agents' steps are ready, or `most` commands have been tried.

    A command waits while any step is open.
    """
    run, ran = commands.catch_up(engine, run), dict[str, None]()
    skipped = set(run.flow.skipped)
    if run.flow.running:
        return commands.busy(run.flow.running)
    outcome, notes = Outcome(None), list[str]()
    while outcome.ok and has_work(run):
        gates = GateRound(engine, run)
        with engine.ledger.writing(run.id) as entry:
            step = _decide(entry, conditions.Reading(gates), channel)
        run = gates.run = entry.run
        if run.flow.stop and run.flow.stop.how == events.UNEVALUATED:
            outcome = _stop_for_good(engine, run, channel)
        elif step is None or run.open or most <= 0:
            break
        elif not reconsider(engine, run, channel, step):
            most -= 1
            try:
                outcome = commands.run_next(gates, step, channel)
            except BadInput as error:
                outcome = _stop_at(engine, run, step, error, channel)
            notes += outcome.notes
            ran |= {step: None} if outcome.ok else {}
        elif (run := engine.ledger.load(run.id)).flow.stop:
            outcome = commands.stopped(run)
        run = engine.ledger.load(run.id)
    return replace(outcome, notes=[*_told(run, skipped, list(ran)), *dict.fromkeys(notes)])


def reconsider(engine: Engine, run: Run, channel: str, command: str | None = None) -> bool:
    """Take again the conditions that skipped a step for another change than the present one.

    It is done before a command, and with no `command`, before the finish. Returns whether the run
    cannot go straight on, because such a step is to run after all, or its condition has no value.
    """
    steps = [s for s in owed.skipped_before(run, command) if run.flow.conditions[s].change]
    if not steps:
        return False
    gates = GateRound(engine, run)
    measure = conditions.Reading(gates)
    with engine.ledger.writing(run.id) as entry:
        for step in steps:
            if step not in entry.run.flow.skipped:
                return True
            try:
                if owed.is_outdated(entry.run, step, gates.tree):
                    conditions.take(entry, step, measure)
            except BadInput as error:
                conditions.note_unevaluated(entry, step, error)
                return True
            if make_ungated(entry, Intent(REOPEN, ENGINE, None, None, step), gates.tree, channel):
                return True
    return False


def must_hand_over(engine: Engine, run: Run, step: str) -> bool:
    """Whether the last step has made a skipped command due, and so is completed before it opens.

    Otherwise the command would meet edits that no step's gates had passed, and wait for a person.
    """
    flow = run.flow
    skipped = [s for s in flow.skipped if run.is_command(s) and flow.conditions[s].change]
    if not skipped or step not in run.open or flow.sealed_tree:
        return False
    measure = conditions.Reading(GateRound(engine, run))
    return any(conditions.would_run(run, each, measure) for each in skipped)


def stop_if_unfilled(engine: Engine, run: Run, step: str, channel: str) -> Outcome | None:
    """After a refusal to enter a step from between steps: stop the run if its prompt is why."""
    try:
        conditions.prompt_of(run, step, conditions.Reading(GateRound(engine, run)))
    except BadInput as error:
        return _stop_at(engine, run, step, error, channel)
    return None


def _ready(run: Run) -> Iterator[str]:
    return (s for s in run.ready_steps() if target_is_ready(run, Intent("", ENGINE, None, None, s)))


def _is_undecided(run: Run, step: str) -> bool:
    return step not in run.flow.conditions and not run.flow.is_due(step)


def _is_unattended(run: Run, step: str) -> bool:
    has_to_wait = run.open and run.flow.runs_left(step)
    return not run.flow.is_due(step) or (run.is_command(step) and not has_to_wait)


def _decide(entry: Entry, measure: conditions.Reading, channel: str) -> str | None:
    """Pass every step that needs nothing done. Returns the first whose command has to run."""
    run, command = entry.run, None
    again = True
    while again:
        again = False
        for step in _ready(run):  # in dependency order, so one pass sees what it has made ready
            if step in run.open or not is_the_engines(run.steps[step]):
                continue
            if _is_undecided(run, step) and not _take(entry, step, measure):
                return None
            if make_ungated(entry, Intent(PASS, ENGINE, None, None, step), measure.tree, channel):
                again |= step not in run.done  # a group begins its next round
            elif run.is_command(step):
                command = command or step
    return command


def _take(entry: Entry, step: str, measure: Measure) -> bool:
    try:
        conditions.take(entry, step, measure)
    except BadInput as error:
        conditions.note_unevaluated(entry, step, error)
        return False
    return True


def _stop_at(engine: Engine, run: Run, step: str, error: BadInput, channel: str) -> Outcome:
    with engine.ledger.writing(run.id) as entry:
        conditions.note_unevaluated(entry, step, error)
    return _stop_for_good(engine, entry.run, channel)


def _stop_for_good(engine: Engine, run: Run, channel: str) -> Outcome:
    """Ends the run as failed if no agent's work, and so no rework, could give another value."""
    if run.flow.stop and not run.open and not run.departures.keys() & run.steps.keys():
        with engine.ledger.writing(run.id) as entry:
            closed = close(engine.store, run.id, "failed", ENGINE, run.flow.stop.summary, channel)
            entry.run.apply(closed)
        tidy(engine.home, run.id)
        run = entry.run
    return commands.stopped(run)


def _told(run: Run, skipped_before: set[str], ran: list[str]) -> Iterator[str]:
    if skipped := [
        step for step in run.done if step in run.flow.skipped and step not in skipped_before
    ]:
        yield f"Skipped by their `when` or `foreach`: {', '.join(few(skipped))}."
    if ran:
        yield f"Modegate ran these command steps: {', '.join(few(ran))}."
