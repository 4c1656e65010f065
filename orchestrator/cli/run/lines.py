"""The events of a driven run, each as a line for a person who is following it."""

import re
from datetime import datetime
from typing import NamedTuple

from orchestrator.audit.reading.observed import WOULD
from orchestrator.audit.text import duration, one_line
from orchestrator.engine.run.spending import Usage
from orchestrator.journal import events
from orchestrator.journal.chain import Event

GATE_COLORS = {"passed": "green", "failed": "red", "error": "red"}
_FINDINGS_SHOWN = 3
_ADVICE = re.compile(r"[A-Z][a-z]+[ :].*\.")  # a whole sentence, which is meant for the agent


class Line(NamedTuple):
    text: str
    color: str | None = None


def describe(event: Event) -> list[Line]:
    """Empty for an event that is not worth a line."""
    if not (line := _line(event)):
        return []
    time = datetime.fromisoformat(event.time).astimezone()
    step = getattr(event, "step", "")
    if isinstance(event, events.TransitionFired):
        step = event.source or event.target or ""
    if isinstance(event, events.AgentEvent | events.GateChecked) and event.unit:
        step += f", unit {one_line(event.unit, 60)}"
    lead = f"{time:%H:%M:%S}  {f'{step}: ' if step else ''}"
    findings = (Line(f"{lead}  {one_line(text)}") for text in _findings(event))
    return [Line(lead + one_line(line.text), line.color), *findings]


def _findings(event: Event) -> list[str]:
    """The first files, tests or lines of output that a gate failed on."""
    if not (isinstance(event, events.GateChecked) and event.status in ("failed", "error")):
        return []
    found = [text for text in event.details if not _ADVICE.fullmatch(text)]
    if len(found) > _FINDINGS_SHOWN:
        found[_FINDINGS_SHOWN:] = ["... and more, which `modegate show` lists"]
    return found


def agent_at_work(agent: events.AgentStarted) -> str:
    model = f" ({agent.model})" if agent.model else ""
    return f"{agent.agent}{model}, attempt {agent.attempt}"


def _line(event: Event) -> Line | None:
    match event:
        case events.AgentStarted():
            return Line(f"agent started: {agent_at_work(event)}")
        case events.AgentExited():
            return _exited(event)
        case events.CallDenied():
            return Line(f"denied a {event.native} call ({event.rule})")
        case events.CallObserved():
            return Line(f"would have {WOULD[event.would]} a {event.native} call ({event.rule})")
        case events.MoveObserved():
            rules = ", ".join(each["rule"] for each in event.objections)
            return Line(f"observed only, so it goes on past: {rules}", "yellow")
        case events.ArtifactSubmitted():
            return Line(f"{event.name} submitted")
        case events.ArtifactRefused():
            return Line(f"{event.name} refused: {'; '.join(event.problems)}", "red")
        case events.BaselineTaken() if event.problem:
            return Line(f"no baseline for gate {event.gate}: {event.problem}", "yellow")
        case events.GateChecked():
            return _checked(event)
        case events.UnitFinished():
            return Line(f"unit {event.unit} {'merged' if event.merged else 'done'}", "green")
        case events.UnitRefused():
            return Line(event.reason, "red")
        case events.CommandEnded() if event.succeeded:
            item = "" if event.item is None else f" for item {event.item + 1}"
            return Line(f"command{item} ended after {duration(event.seconds or 0)}")
        case events.StepFailed():
            return Line(event.summary, "red")
        case events.TransitionFired():
            return _moved(event)
        case events.ApprovalRequested() if event.blocking:
            return Line(f"needs a person: {event.title}", "yellow")
        case events.ApprovalSigned():
            return Line(f"signed by {event.signature['signer']}: {event.title}")
        case events.ApprovalGranted():
            return Line(f"approved: {event.title}")
        case events.ApprovalRejected():
            return Line(f"rejected: {event.title}")
    return None


def _exited(event: events.AgentExited) -> Line:
    (usage := Usage()).begin()
    usage.add(event.tokens, event.cost)
    if event.problem:
        text = ", after ".join([f"agent {event.problem}", *usage.texts()[-1:]])
        return Line(text, "yellow" if event.interrupted else "red")
    facts = [duration(event.seconds or 0), *usage.texts()]
    return Line(f"agent ended after {', '.join(facts)}")


def _checked(event: events.GateChecked) -> Line | None:
    if event.reused or event.status == "waiting":
        return None  # the original pass, or the request for a person, has its own line
    summary = "" if event.status == "passed" else f": {event.summary}"
    ahead = ", ahead of its step," if event.early else ""
    text = f"gate {event.gate}{ahead} {event.status}{summary}"
    return Line(text, GATE_COLORS.get(event.status, "yellow"))


def _moved(event: events.TransitionFired) -> Line | None:
    if event.kind == "rework":
        return Line(f"sent the run back to {event.target}", "yellow")
    if event.kind == "reopen":
        return Line(f"the code changed after {event.target}, so that step is open again", "yellow")
    if event.kind == "skip":
        return Line("skipped by its `when` or `foreach`")
    if event.kind == "unskip":
        return Line("its condition holds now, so it runs after all", "yellow")
    if event.kind == "seal":
        return Line("done, and the steps with after_seal are next", "green")
    if event.kind == "complete" and event.reopened:
        return Line("done with this round", "green")
    return Line("done", "green") if event.source or event.kind == "pass" else None
