"""What each step gave, and how its condition came out, for expressions and for people."""

from collections.abc import Iterator, Mapping
from typing import Any

from orchestrator.engine.run.state import Run
from orchestrator.journal import events
from orchestrator.journal.masking import mask


class Outputs(Mapping[str, Any]):
    """What `steps.NAME.output` stands for. A step that has none is missing."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def __getitem__(self, step: str) -> Any:
        run, flow = self._run, self._run.flow
        spec, taken = run.steps[step], flow.conditions.get(step)
        if "foreach" in spec and taken and taken.items is not None:
            return list(flow.outputs.get(step, ()))
        if flow.is_due(step) and "run" in spec and flow.outputs.get(step, [None])[0] is not None:
            return flow.outputs[step][0]
        if flow.is_due(step) and run.submitted(step, events.OUTPUT):
            return run.output(step)
        raise KeyError(step)

    def __iter__(self) -> Iterator[str]:
        return (step for step in self._run.steps if step in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def step_facts(run: Run, step: str) -> dict[str, Any]:
    """Only the keys that apply to the step. `holds` is None until its condition is taken."""
    spec, taken, outputs = run.steps[step], run.flow.conditions.get(step), Outputs(run)
    facts: dict[str, Any] = {
        key: spec.get(key) for key in ("when", "foreach", "run") if key in spec
    }
    if "run" in spec:
        facts["run"] = mask(spec["run"])
    if "when" in spec:
        facts["holds"] = taken and (taken.holds or taken.items is not None)
    if taken and taken.objected:
        facts["objected"] = True
    if taken and taken.items is not None:
        facts |= {"items": taken.items, "items_done": len(run.flow.outputs.get(step, ()))}
    if step in outputs and ("run" in spec or "output" in spec):
        facts["output"] = outputs[step]
    return facts
