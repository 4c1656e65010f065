"""Runs a step's gates once its agent has ended, and works out whose turn it is next."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from orchestrator.engine.driver.schedule import edits_files, goes_alone
from orchestrator.engine.moves import advancing, merging, owed
from orchestrator.engine.moves.base import follow_base
from orchestrator.engine.moves.gates import GateRound
from orchestrator.engine.moves.machine import intent_for_step, steps_before
from orchestrator.engine.moves.onward import is_closing
from orchestrator.engine.moves.outcome import AWAITS_PERSON, Check, Outcome, failure_text
from orchestrator.engine.moves.transition import Asker, fire
from orchestrator.engine.moves.verifying import verify
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.flow_notes import how_to_submit, why_stopped
from orchestrator.engine.run.move_table import CLEAR, ENGINE, HAND_OVER, SET, Intent
from orchestrator.engine.run.state import Run
from orchestrator.gates import registry
from orchestrator.gates.abilities import AssignsFault, ChecksEdits, PerUnit
from orchestrator.gates.changes import PatternIndex
from orchestrator.journal import events

CHANNEL = "driver"
_NOTHING_TO_REWORK = "No earlier step can change the code, so the review's objection stands."
_ONE_BY_ONE = (
    "If the unit has to install something, resume with `--jobs 1`: it then works in place."
)


class Turn(Enum):
    MOVED = auto()  # the run went on, or back
    AGENT = auto()  # this step's agent has more to do
    REVIEWER = auto()  # the finish found a review stale, and reopened it
    PERSON = auto()
    GATES = auto()  # their results did not count, and may on another try
    NOBODY = auto()  # the driver must stop


@dataclass(frozen=True)
class NextTurn:
    turn: Turn
    reason: str = ""
    strayed: bool = False  # a unit that was built apart may have changed files that are not its own


def try_move(engine: Engine, run: Run, intent: Intent) -> Outcome:
    return fire(engine, run, intent, Asker(events.ENGINE, CHANNEL))


def check_step(engine: Engine, run: Run, step: str) -> NextTurn:
    run, followed = follow_base(engine, run, events.ENGINE)
    if followed.code in AWAITS_PERSON:
        return _stalled(run, followed)
    if not followed.ok:
        return NextTurn(Turn.AGENT if edits_files(run, step) else Turn.NOBODY, followed.message)
    moved, unit = run.moved, run.active_unit(step)
    if owed.lacks_output(run, step) and not run.has_later_units(step):
        return NextTurn(Turn.AGENT, f"The step has no output: {how_to_submit(run, step)}")
    closes = bool(run.flow.skipped) and is_closing(run, step)
    verb = HAND_OVER if closes and advancing.must_hand_over(engine, run, step) else CLEAR
    if closes and verb == CLEAR and advancing.reconsider(engine, run, CHANNEL):
        stopped = why_stopped(engine.ledger.load(run.id))
        return NextTurn(Turn.NOBODY, stopped) if stopped else NextTurn(Turn.MOVED)
    if idle := _objection_stands(engine, run, step) or _nothing_changed(engine, run, step):
        outcome = verify(engine, run, step, events.ENGINE, advance=False)
        if not any(check.failed for check in outcome.checks):
            return NextTurn(Turn.AGENT, idle)
    else:
        outcome = try_move(engine, run, Intent(verb, ENGINE, step))
    run = engine.ledger.load(run.id)
    if outcome.ok or run.active_unit(step) != unit:
        return NextTurn(Turn.MOVED)
    return _after_refusal(engine, run, step, outcome, moved)


def check_unit(engine: Engine, run: Run, step: str, unit: str) -> NextTurn:
    """Merges a unit that was built apart, if it passes."""
    outcome = merging.try_unit(engine, run, step, unit, events.ENGINE)
    if outcome.ok:
        return NextTurn(Turn.MOVED)
    if outcome.code == merging.UNIT_REFUSED:
        return NextTurn(Turn.AGENT, outcome.message, strayed=True)
    run = engine.ledger.load(run.id)
    if failed := [check for check in outcome.checks if check.result.status == "failed"]:
        strayed = any(registry.can(check.gate, ChecksEdits) for check in failed)
        return NextTurn(Turn.AGENT, failure_text(failed, step), strayed)
    if errors := [check for check in outcome.checks if check.failed]:
        return NextTurn(Turn.NOBODY, f"{_error_text(run, errors)}\n{_ONE_BY_ONE}")
    return _stalled(run, outcome)


def engines_turn(engine: Engine, run: Run) -> NextTurn | None:
    """Take conditions, run a command or finish. None if no such move is due."""
    if any(goes_alone(run, step) for step in run.open):
        return None
    if run.flow.running or advancing.has_work(run):
        outcome = advancing.advance(engine, run, CHANNEL, most=1)
    elif run.open or not is_closing(run):
        return None
    elif advancing.reconsider(engine, run, CHANNEL):
        outcome = Outcome(None)
    else:
        outcome = try_move(engine, run, Intent(CLEAR, ENGINE, run.place))
    run = engine.ledger.load(run.id)
    if writer := _writer_for_failed_command(run):
        return _send_back(engine, run, run.place, writer, why_stopped(run) or "")
    if run.state == "failed" or run.flow.running:
        return NextTurn(Turn.NOBODY, why_stopped(run) or outcome.message)
    if outcome.ok:
        return NextTurn(Turn.MOVED)
    if run.open:  # a stale review was reopened
        return NextTurn(Turn.REVIEWER if outcome.checks else Turn.MOVED, outcome.message)
    turn = _after_refusal(engine, run, run.place, outcome, run.moved)
    return NextTurn(Turn.NOBODY, turn.reason) if turn.turn is Turn.AGENT else turn


def _writer_for_failed_command(run: Run) -> str | None:
    """A workflow that fails by itself at `max_rework` also goes back by itself until then."""
    stop = run.flow.stop
    if not (stop and stop.how == events.EXITED and run.workflow) or run.outcome:
        return None
    if run.workflow.get("on_max_rework") != "fail":
        return None
    before = steps_before(run, stop.step) - run.flow.skipped
    return max((s for s in before if edits_files(run, s)), key=run.done.__getitem__, default=None)


def _after_refusal(engine: Engine, run: Run, step: str, outcome: Outcome, moved: int) -> NextTurn:
    if run.moved != moved:  # a refusal moves the run only to reopen, unless a person was quicker
        return NextTurn(Turn.REVIEWER if outcome.checks else Turn.MOVED, outcome.message)
    if failed := [check for check in outcome.checks if check.result.status == "failed"]:
        reason = failure_text(failed, step)
        writer = _writer_at_fault(run, step, failed)
        if writer:
            return _send_back(engine, run, step, writer, reason)
        before = steps_before(run, step) - run.flow.skipped
        can_rework = any(edits_files(run, name) for name in (step, *before))
        if not can_rework and any(_is_an_objection(run, check) for check in failed):
            return NextTurn(Turn.NOBODY, f"{reason}\n{_NOTHING_TO_REWORK}")
        return NextTurn(Turn.AGENT, reason)
    if errors := [check for check in outcome.checks if check.failed]:
        return NextTurn(Turn.NOBODY, _error_text(run, errors))
    return _stalled(run, outcome)


def _stalled(run: Run, outcome: Outcome) -> NextTurn:
    if outcome.code not in AWAITS_PERSON:
        return NextTurn(Turn.GATES, outcome.message)
    return NextTurn(Turn.PERSON if run.awaited() else Turn.NOBODY, outcome.message)


def _objection_stands(engine: Engine, run: Run, step: str) -> str | None:
    """A writer that was sent back and changed nothing would only cost another review (G10)."""
    objected_to = {
        run.base.tree_of(verdict): place
        for place in run.submissions.keys() & run.steps.keys()
        for verdict in run.submitted(place, events.VERDICT)
        if verdict.requests_changes and place != step and place not in run.done
    }
    if not (objected_to and edits_files(run, step)):
        return None
    if (review := objected_to.get(GateRound(engine, run).tree)) is None:
        return None
    # A writer after this one, and before the review, may be the one to make the changes.
    later = steps_before(run, review) - {step, *run.done}
    if any(edits_files(run, name) for name in later):
        return None
    return (
        f"The files are still those that step {review} requested changes to. If the review is "
        f"mistaken, a person can overrule it: `modegate mode {review}`, then `modegate approve`."
    )


def _nothing_changed(engine: Engine, run: Run, step: str) -> str | None:
    """Why a step that should change files is not done, even if its gates would pass."""
    # Such gates judge a change, and so pass when there is none.
    about_a_change = any(registry.can(gate, PerUnit) for gate in run.gates(step))
    if not (edits_files(run, step) and about_a_change) or run.flow.sealed_tree:
        return None
    gates = GateRound(engine, run)
    changes = gates.worktree.changes(run.base_tree, gates.tree)
    if not changes:
        return "The agent changed no file, and this step is there to make the change."
    if (index := run.active_unit(step)) is not None:
        unit = run.units[index]
        own = PatternIndex(unit["files"])
        if unit["files"] and not any(any(own.covering(path)) for path in changes):
            return f"The agent changed none of the files of unit {unit['id']}."
    return None


def _writer_at_fault(run: Run, step: str, failed: Sequence[Check]) -> str | None:
    """The earlier step that must change the code, if that is all that these failures call for."""
    mends_it = step in run.open and edits_files(run, step)
    if mends_it or not all(_faults_the_code(run, check) for check in failed):
        return None
    # At the finish, a gate of any step can fail, and so any writer may be the one.
    elsewhere = step not in run.open or any(check.place != step for check in failed)
    earlier = run.done if elsewhere else steps_before(run, step)
    writers = (n for n in earlier if edits_files(run, n) and n not in run.flow.skipped)
    return max(writers, key=run.done.__getitem__, default=None)


def _is_an_objection(run: Run, check: Check) -> bool:
    """A review found fault with the code, so another reviewer could change nothing (G10)."""
    return registry.declared(check.gate).artifact == events.VERDICT and _faults_the_code(run, check)


def _faults_the_code(run: Run, check: Check) -> bool:
    """Whether the code is at fault, and not what this step's own agent delivered or changed."""
    kind, request = registry.declared(check.gate), check.result.request
    if not issubclass(kind, AssignsFault):
        return kind.artifact is None
    answered = request is not None and request.subject in run.visits[check.place].replies
    return kind.faults_the_code(check.result, answered)


def _send_back(engine: Engine, run: Run, step: str, writer: str, reason: str) -> NextTurn:
    outcome = try_move(engine, run, intent_for_step(run, SET, step, writer))
    if outcome.ok:
        return NextTurn(Turn.MOVED)
    stalled = _stalled(engine.ledger.load(run.id), outcome)
    return NextTurn(stalled.turn, f"{reason}\n{stalled.reason}")


def _error_text(run: Run, errors: Sequence[Check]) -> str:
    lines = [f"{check.gate['name']} could not check: {check.summary}" for check in errors]
    waive = f"`modegate waive {errors[0].gate['name']} {run.id} --reason ...`"
    return "\n".join(
        [*lines, f"No agent was asked to retry. Mend the gate's tool, or run {waive}."]
    )
