"""What each step gave, and how its condition came out, for expressions and for people."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from orchestrator.engine.run.state import Run
from orchestrator.journal import events
from orchestrator.journal.masking import MASK, mask
from orchestrator.journal.snapshot import StepSpec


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


def first_reader(
    steps: Mapping[str, StepSpec], root: str, name: str, *, prompts: bool = True
) -> str | None:
    """The first step with an expression that may read `name` of `inputs` or of `steps`."""
    named = re.compile(rf"\b{root}\W+{re.escape(name)}(?![\w-])")
    for step, spec in steps.items():
        texts = [spec.get("when", ""), spec.get("foreach", ""), *spec.get("env", {}).values()]
        if any(map(named.search, [*texts, spec.get("prompt", "") if prompts else ""])):
            return step
    return None


def masking_note(run: Run, step: str, given: str, kept: Any) -> list[str]:
    """Says so if a later step will read other text than was given."""
    masked = str(kept).count(MASK) > given.count(MASK)
    if not (reader := masked and first_reader(run.steps, "steps", step)):
        return []
    return [
        f"Part of the output of step {step} looks like a secret, so step {reader} will read "
        f"{MASK} in its place. Pass such text in a file, and a credential in the environment."
    ]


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
