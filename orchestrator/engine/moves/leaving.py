"""All that is checked on leaving a place, and by `mode(verify)` before that."""

from collections.abc import Iterator, Sequence

from orchestrator.engine.moves import conditions
from orchestrator.engine.moves.gate_inputs import baseline_key
from orchestrator.engine.moves.gates import GateRound
from orchestrator.engine.moves.organisation import check_protected
from orchestrator.engine.moves.owed import PlacedGate
from orchestrator.engine.moves.write_scopes import is_writing
from orchestrator.engine.run.flow import is_conditional
from orchestrator.gates import registry
from orchestrator.gates.abilities import ChecksEarly, ChecksEdits


def check_step(gates: GateRound, place: str, own: Sequence[PlacedGate], *, ahead: bool) -> None:
    """Runs a place's `own` gates. With `ahead`, also those of later steps that can tell already."""
    run = gates.run
    gates.checks += check_protected(run, place, gates.worktree, gates.tree)
    if place not in run.steps or place not in run.open:
        gates.check(own)
        return
    _check_edits(gates, place)
    gates.check(own)
    if (
        ahead
        and not run.has_later_rounds(place)
        and gates.tree != run.base_tree
        and is_writing(run, place)
    ):
        failing = any(check.failed for check in gates.checks)
        # A slow gate's result would be of no use while the code has yet to change.
        due = (
            g for g in _later_gates(gates, place) if not (failing and registry.declared(g[1]).slow)
        )
        gates.check(due, early_from=place)


def _check_edits(gates: GateRound, step: str) -> None:
    """A step answers for its edits even if its author gave it no gate for that (G1).

    The check is not one of the step's gates, so it is shown and recorded only when it objects.
    """
    run = gates.run
    if any(registry.can(gate, ChecksEdits) for gate in run.declared_gates(step)):
        return
    if gates.tree not in (run.base_tree, "" if is_writing(run, step) else run.visits[step].tree):
        [check] = gates.check([(step, registry.edit_check(writing=is_writing(run, step)))])
        if check.passed:
            gates.checks.remove(check)


def _later_gates(gates: GateRound, leaving: str) -> Iterator[PlacedGate]:
    """The gates that judge the change, of the steps that no other writing step comes before."""
    run, measure = gates.run, conditions.Reading(gates)
    seen = {baseline_key(gate) for gate in run.gates(leaving)}
    after_a_writer: set[str] = set()
    # Asked once for each mode, as a workflow may have thousands of steps.
    examples = {spec["mode"]: step for step, spec in run.steps.items()}
    writing = {mode for mode, step in examples.items() if is_writing(run, step)}
    for step in run.workflow["order"] if run.workflow else ():
        if step == leaving or step in run.done:
            continue
        spec = run.steps[step]
        if "run" in spec or spec["mode"] in writing or not after_a_writer.isdisjoint(spec["needs"]):
            after_a_writer.add(step)
            continue
        early = {baseline_key(g): g for g in run.gates(step) if registry.can(g, ChecksEarly)}
        if early.keys() <= seen:
            continue
        if not is_conditional(spec) or conditions.would_run(run, step, measure):
            yield from ((step, gate) for key, gate in early.items() if key not in seen)
            seen.update(early)
