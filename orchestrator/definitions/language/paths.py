"""The path that a workflow takes for given inputs, outputs and change, with no agent."""

from collections.abc import Iterator, Mapping
from typing import Any

from orchestrator.definitions.language.evaluation import Change, Scope, holds, items
from orchestrator.definitions.language.values import misfits, resolve_inputs
from orchestrator.definitions.problems import hint
from orchestrator.errors import BadInput
from orchestrator.journal.snapshot import Schema, StepSpec, WorkflowSpec


class _Outputs(dict[str, Any]):
    """A step that ran has an output, so a `default` must not stand in for one that was left out."""

    def __getitem__(self, step: str) -> Any:
        if (value := super().__getitem__(step)) is _NOT_GIVEN:
            raise BadInput(f"the path depends on the output of '{step}'; give it under 'outputs'")
        return value


_NOT_GIVEN = object()


def path_taken(
    workflow: WorkflowSpec, inputs: Mapping[str, Any], outputs: Mapping[str, Any], change: Change
) -> list[str]:
    """The steps that run if every gate passes, in the workflow's order, and once for each item."""
    steps = workflow["steps"]
    if fault := next(_unfit(steps, outputs), None):
        raise BadInput(fault)
    delivered = _Outputs()
    scope = Scope(resolve_inputs(workflow, inputs), delivered, lambda: change)
    path: list[str] = []
    for name in workflow["order"]:
        step = steps[name]
        if "when" in step and not holds(step["when"], scope):
            continue
        times = len(items(step["foreach"], scope)) if "foreach" in step else 1
        if "foreach" in step and name in outputs and len(outputs[name]) != times:
            raise BadInput(f"give '{name}' as many outputs as it has items, which is {times}")
        path += [name] * times
        delivered[name] = outputs.get(name, _NOT_GIVEN if times else [])
    return path


def _unfit(steps: Mapping[str, StepSpec], outputs: Mapping[str, Any]) -> Iterator[str]:
    for name, value in outputs.items():
        if name not in steps:
            yield f"there is no step '{name}'{hint(name, steps)}"
        elif steps[name]["mode"] and "output" not in steps[name]:
            yield f"step '{name}' has no 'output'"
        else:
            schema: Schema = steps[name].get("output", {"type": "string"})
            if "foreach" in steps[name] and not isinstance(value, list):
                yield f"the output of '{name}' is a list, with one value for each item"
            for each in value if "foreach" in steps[name] else [value]:
                yield from (f"the output of '{name}' is unfit: {f}" for f in misfits(schema, each))
