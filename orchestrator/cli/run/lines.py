"""The events of a driven run, each as a line for a person who is following it."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple

from orchestrator.audit.text import duration, one_line
from orchestrator.journal import events
from orchestrator.journal.chain import Event

Data = dict[str, Any]
GATE_COLORS = {"passed": "green", "failed": "red", "error": "red"}


class Line(NamedTuple):
    text: str
    color: str | None = None


def describe(event: Event) -> Line | None:
    """None for the events that are only bookkeeping."""
    if not (line := _LINES.get(event.type, lambda data: None)(event.data)):
        return None
    time = datetime.fromisoformat(event.time).astimezone()
    step = event.data.get("step") or event.data.get("from")
    text = one_line(line.text)
    return Line(f"{time:%H:%M:%S}  {f'{step}: ' if step else ''}{text}", line.color)


def spent(tokens: dict[str, int] | None, cost: float | None) -> list[str]:
    used = [f"{tokens['input']:,} tokens in and {tokens['output']:,} out"] if tokens else []
    return used if cost is None else [*used, f"${cost:.2f}"]


def agent_at_work(data: Data) -> str:
    model = f" ({data['model']})" if data["model"] else ""
    unit = f", unit {data['unit']}" if data["unit"] else ""
    return f"{data['agent']}{model}{unit}, attempt {data['attempt']}"


def _exited(data: Data) -> Line:
    if data["problem"]:
        return Line(f"agent {data['problem']}", "red")
    facts = [duration(data["seconds"]), *spent(data["tokens"], data["cost"])]
    return Line(f"agent ended after {', '.join(facts)}")


def _refused(data: Data) -> Line:
    return Line(f"{data['name']} refused: {'; '.join(data['problems'])}", "red")


def _checked(data: Data) -> Line | None:
    if data["reused"] or data["status"] == "waiting":
        return None  # the earlier pass has a line, and so does the request
    summary = "" if data["status"] == "passed" else f": {data['summary']}"
    text = f"gate {data['gate']} {data['status']}{summary}"
    return Line(text, GATE_COLORS.get(data["status"], "yellow"))


def _moved(data: Data) -> Line | None:
    if data["kind"] == "rework":
        return Line(f"sent the run back to {data['to']}", "yellow")
    if data["kind"] == "reopen":
        return Line(f"the code changed after {data['to']}, so that step is open again", "yellow")
    return Line("done", "green") if data["from"] else None


def _requested(data: Data) -> Line | None:
    return Line(f"needs a person: {data['title']}", "yellow") if data["blocking"] else None


_LINES: dict[str, Callable[[Data], Line | None]] = {
    events.AgentStarted.TYPE: lambda data: Line(f"agent started: {agent_at_work(data)}"),
    events.AgentExited.TYPE: _exited,
    events.CallDenied.TYPE: lambda data: Line(f"denied a {data['native']} call ({data['rule']})"),
    events.ArtifactSubmitted.TYPE: lambda data: Line(f"{data['name']} submitted"),
    events.ArtifactRefused.TYPE: _refused,
    events.GateChecked.TYPE: _checked,
    events.UnitFinished.TYPE: lambda data: Line(f"unit {data['unit']} done", "green"),
    events.TransitionFired.TYPE: _moved,
    events.ApprovalRequested.TYPE: _requested,
    events.ApprovalGranted.TYPE: lambda data: Line(f"approved: {data['title']}"),
    events.ApprovalRejected.TYPE: lambda data: Line(f"rejected: {data['title']}"),
}
