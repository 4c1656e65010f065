"""In an observed run, a move goes ahead over its objections, and they are recorded.

Two things still hold: the organisation's policy, and a person's say over any command that the run
would not have come to.
"""

from collections.abc import Iterable, Iterator

from orchestrator.engine.moves.machine import Move, steps_before
from orchestrator.engine.moves.organisation import PROTECTION
from orchestrator.engine.moves.outcome import Check
from orchestrator.engine.run import move_table
from orchestrator.engine.run.move_table import AGENT, PERSON, SET, Intent
from orchestrator.engine.run.state import Run
from orchestrator.gates.changes import tree_subject
from orchestrator.gates.protocol import Request, Result
from orchestrator.gates.wording import few
from orchestrator.journal import events
from orchestrator.journal.masking import mask
from orchestrator.journal.shapes import Objection
from orchestrator.journal.snapshot import GateSpec
from orchestrator.policy.organisation import unwaivable

STILL_HOLDS = "The run is only observed, but this rule is the organisation's, so it holds."
_WITHHELD = "withheld"  # a key of a result's facts


def holds(run: Run, check: Check) -> bool:
    """Whether this gate must pass for the run to go on. Going past it would be a waiver."""
    return check.gate is PROTECTION or holds_to(run, check.gate)


def holds_to(run: Run, gate: GateSpec) -> bool:
    return not run.observed or bool(unwaivable(run.snapshot["config"], gate["kind"]))


def is_lenient(run: Run, move: Move) -> bool:
    """Gates hold a command back, unless it needs a person's consent in any case."""
    runs_command = move_table.START_COMMAND in move.row.effects
    return run.observed and (bool(run.unheeded) or not runs_command)


def objection(rule: str, code: str | None, reason: str) -> Objection:
    """`code` is that of the refusal which a governed run would have got."""
    asks = code in ("approval_required", "rework_limit")
    would = "ask" if asks else "warn" if code == "warned" else "deny"
    return Objection(rule=rule, would=would, reason=mask(reason))


def objections_of(checks: Iterable[Check]) -> Iterator[Objection]:
    unmet = (c for c in checks if not c.passed and _WITHHELD not in c.result.facts)
    for name, check in {check.gate["name"]: check for check in unmet}.items():
        code = None if check.failed else "approval_required"
        yield objection(f"gate {name}", code, check.summary)


def event(
    run: Run, place: str | None, target: str | None, found: list[Objection]
) -> events.MoveObserved:
    mode = run.mode_name(place) if place else None
    return events.MoveObserved(step=place, mode=mode, target=target, objections=found)


def note(found: Iterable[Objection]) -> list[str]:
    """For the agent, which can still put things right."""
    lines = [f"  {each['rule']}: {each['reason']}" for each in found]
    heading = "The run is only observed, so it went on. A governed one would have stopped for:"
    return ["\n".join([heading, *lines])] if lines else []


def went_past(run: Run) -> list[str]:
    """What a person should know before they let a command run."""
    if not run.observed:
        return []
    lines = (f"  {o['rule']}: {o['reason']}" for each in run.unheeded for o in each.objections)
    past = few(list(dict.fromkeys(lines)))
    return ["This run is only observed, and has no seal." + " It went past:" * bool(past), *past]


def withheld(run: Run, place: str, spec: GateSpec, tree: str) -> Result | None:
    """A gate's own command may be a deployment, so it too waits for a person."""
    subject = tree_subject(f"observed {spec['name']}", tree)
    if not run.unheeded or (place in run.visits and run.visits[place].is_granted(subject)):
        return None
    lines = [f"Command: {spec['options'].get('run')}", *went_past(run)]
    request = Request(subject, f"Run the command of gate {spec['name']}", lines)
    summary = "not run without a person's consent, as a governed run would have stopped earlier"
    return Result("waiting", summary, facts={_WITHHELD: True}, request=request)


def forced(run: Run, intent: Intent) -> Move | None:
    """The move for a request that the machine refuses. None if there is no such place to go to."""
    if not run.observed or run.flow.running or intent.role not in (AGENT, PERSON):
        return None
    if intent.source != run.place or evades_policy(run, intent):
        return None
    if intent.verb != SET:
        return _move(run, intent, "quit", None)
    if step := _step_meant(run, intent):
        if intent.step is None:
            intent = Intent(SET, intent.role, run.place, run.mode_name(step), step)
        return _move(run, intent, "jump", step) if _can_enter(run, step) else None
    if intent.mode in (None, run.mode_name()):
        return None
    if not run.workflow:
        return _move(run, intent, "jump", intent.mode)
    in_a_step = run.place in run.open and not run.in_detour
    return _move(run, intent, "detour", f"{run.place}/{intent.mode}") if in_a_step else None


def evades_policy(run: Run, intent: Intent) -> bool:
    """Whether forcing this move could take an observed run round the organisation's gates."""
    config = run.snapshot["config"]
    policies = config.get("organisation", {}).values()
    if not (run.observed and any(p["require"] or p["unwaivable"] for p in policies)):
        return False
    if not run.workflow:
        return run.in_detour
    if intent.verb != SET:
        return intent.verb == move_table.CLEAR
    step = _step_meant(run, intent)
    passed_over = steps_before(run, step) - run.done.keys() if step else ()
    return any(unwaivable(config, gate["kind"]) for each in passed_over for gate in run.gates(each))


def _step_meant(run: Run, intent: Intent) -> str | None:
    """A request from a detour names no step, as the machine has no such move."""
    name = intent.step or intent.name or ""
    named = [name] if name in run.steps else run.steps_in(name)
    return named[0] if len(named) == 1 else None


def _can_enter(run: Run, step: str) -> bool:
    lacks_items = "foreach" in run.steps[step] and not run.flow.is_due(step)
    too_soon = step in run.flow.after_seal and not run.flow.sealed_tree
    return not (step in run.open or run.is_command(step) or lacks_items or too_soon)


def _move(run: Run, intent: Intent, kind: str, target: str | None) -> Move:
    row = move_table.row_of(run, kind, run.place)
    again = run.flow.following(target or "") if move_table.REOPEN_STEPS in row.effects else ()
    return Move(intent, row, target, tuple(s for s in (*run.done, *run.open) if s in again))
