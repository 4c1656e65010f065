"""What an agent or a person is told of a step's item and output, and of a run that has stopped."""

from __future__ import annotations

import json

from orchestrator.engine.run.offers import ways_back
from orchestrator.engine.run.progress import origin_of
from orchestrator.engine.run.subjects import ABOUT_A_COMMAND
from orchestrator.journal import events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from orchestrator.engine.run.state import Run


def instructions(run: Run, place: str) -> str:
    """The step's own prompt, and the output that it owes."""
    step = origin_of(place)
    if step not in run.steps or run.is_between_steps:
        return ""
    parts = [run.flow.prompts.get(step)]
    if "output" in run.steps[step]:
        parts.append(f"Before this step ends: {how_to_submit(run, step)}")
    return "\n\n".join(filter(None, parts))


def how_to_submit(run: Run, step: str) -> str:
    schema = run.steps[step]["output"]
    is_object = schema.get("type") == "object" or "properties" in schema
    artifact = "VALUE" if is_object else '{"value": VALUE}'
    return (
        f'call the mode tool with operation "submit", name "output" and artifact {artifact}, where '
        f"VALUE fits this JSON Schema: {json.dumps(schema, ensure_ascii=False)}"
    )


def notes(run: Run, place: str) -> Iterator[str]:
    step, flow = origin_of(place), run.flow
    if stopped := why_stopped(run):
        yield stopped
    elif run.is_between_steps:
        yield "The run is between steps, and no file may be changed until it goes on."
    elif (index := flow.item_index(step)) is not None:
        total = len(flow.items[step])
        yield f"This step runs once for each item. This is item {index + 1} of {total}."
    if flow.sealed_tree:
        yield "The change is sealed. It may be committed, but no file's content may change."


def why_stopped(run: Run) -> str | None:
    """The failure that holds the run, and every way on."""
    stop = run.flow.stop
    if stop is None:
        return run.closed_because if run.outcome == "failed" else None
    lines = [stop.summary, *(f"  {line}" for line in stop.details)]
    if run.outcome:
        return "\n".join(dict.fromkeys([*lines, run.closed_because])).strip()
    if stop.how in (events.EXITED, events.UNEVALUATED) and (back := ways_back(run)):
        lines.append(
            f'If earlier work is the cause, go back to it: operation "set", name "{back[0]}", or '
            f"`modegate mode {back[0]}` for a person."
        )
    if any(request.subject.startswith(ABOUT_A_COMMAND) for request in run.requests.values()):
        lines.append(
            "A person can let it run again with `modegate approve`, end the run as failed with "
            f"`modegate reject`, or count it as done with `modegate waive {stop.step} "
            "--reason ...`."
        )
    elif stop.how == events.UNEVALUATED:
        lines.append("If the workflow is at fault, a person mends it and runs `modegate abort`.")
    return "\n".join(lines)
