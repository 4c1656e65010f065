"""All that is checked on leaving a place, and by `mode(verify)` before that."""

from collections.abc import Iterator, Sequence

from orchestrator.engine.moves.gate_inputs import baseline_key
from orchestrator.engine.moves.gates import GateRound
from orchestrator.engine.moves.owed import PlacedGate
from orchestrator.engine.moves.write_scopes import is_writing
from orchestrator.engine.run.state import Run
from orchestrator.gates import registry
from orchestrator.gates.abilities import ChecksEarly, ChecksEdits


def check_step(gates: GateRound, place: str, own: Sequence[PlacedGate], *, ahead: bool) -> None:
    """Runs a place's `own` gates. With `ahead`, also those of later steps that can tell already."""
    run = gates.run
    if place not in run.steps or place in run.done:
        gates.check(own)
        return
    _check_edits(gates, place)
    gates.check(own)
    if ahead and gates.tree != run.base_tree and is_writing(run, place):
        failing = any(check.failed for check in gates.checks)
        # A slow gate's result would be of no use while the code has yet to change.
        due = (
            g for g in _later_gates(run, place) if not (failing and registry.declared(g[1]).slow)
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


def _later_gates(run: Run, leaving: str) -> Iterator[PlacedGate]:
    """The gates that judge the change, of the steps that no other writing step comes before."""
    seen = {baseline_key(gate) for gate in run.gates(leaving)}
    after_a_writer: set[str] = set()
    # Asked once for each mode, as a workflow may have thousands of steps.
    examples = {spec["mode"]: step for step, spec in run.steps.items()}
    writing = {mode for mode, step in examples.items() if is_writing(run, step)}
    for step in run.workflow["order"] if run.workflow else ():
        if step == leaving or step in run.done:
            continue
        spec = run.steps[step]
        if spec["mode"] in writing or not after_a_writer.isdisjoint(spec["needs"]):
            after_a_writer.add(step)
            continue
        for gate in run.gates(step):
            if registry.can(gate, ChecksEarly) and (key := baseline_key(gate)) not in seen:
                seen.add(key)
                yield step, gate
