"""Events as lines that a person reads. The terminal, the pages and the CSV all use these."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from orchestrator.audit.text import duration, one_line
from orchestrator.audit.verifying.checker import MALFORMED
from orchestrator.gates.wording import counted, few
from orchestrator.journal import events
from orchestrator.journal.chain import Event
from orchestrator.policy.effects import ON_PATHS

TONES = {"passed": "good", "failed": "bad", "error": "bad", "waiting": "wait", "waived": "wait"}
_FOLDED_SHOWN = 50
# The engine's notes to itself, which only the full timeline lists.
_BOOKKEEPING = {
    events.AuthorNoted.TYPE,
    events.BaselineTaken.TYPE,
    events.LeftoversNoted.TYPE,
    events.WarningsRead.TYPE,
}
_MOVES = {
    "ahead": "Moved from {source} to {target}",
    "rework": "Went back from {source} to {target}",
    "reopen": "Reopened {target}, as its evidence was stale",
    "detour": "Took a detour from {source} into {mode}",
    "return": "Returned to {target}",
    "enter": "Opened {target}",
    "complete": "Completed {source}",
    "finish": "Completed {source}, the last step",
    "leave": "Left {source}",
}

Data = dict[str, Any]
Wording = tuple[str, str, list[Any]]  # tone, title, details


@dataclass
class Entry:
    """`tone` is good, bad, wait, move, plain or quiet. Folded calls share one entry."""

    seq: int
    time: str
    type: str
    actor: str
    tone: str
    title: str
    details: list[str] = field(default_factory=list)
    step: str = ""
    channel: str = ""

    @property
    def by(self) -> str:
        """Who acted, and by which channel. Nothing for the engine."""
        if self.actor == events.ENGINE:
            return ""
        return f"{self.actor} via {self.channel}" if self.channel else self.actor


def describe(event: Event) -> Entry:
    data = event.data
    try:
        tone, title, details = _WORDINGS[event.type](data)
    except MALFORMED:  # also a type that this version does not know
        tone, title = "plain", event.type.replace(".", " ").capitalize()
        details = [one_line(f"{key}: {value}") for key, value in data.items() if value is not None]
    step, channel = (str(data.get(key) or "") for key in ("step", "channel"))
    lines = [str(line) for line in details if line]
    return Entry(event.seq, event.time, event.type, event.actor, tone, title, lines, step, channel)


def folded(record: Iterable[Event], length: int | None = None) -> Iterator[Entry]:
    """Allowed calls in a row become one entry.

    Give the run's `length` if they were left out of `record`: they are then the gaps in `seq`.
    """
    calls: list[Event] = []
    last, time = 0, ""
    for event in record:
        if length and (unread := event.seq - last - 1) > 0:
            yield _unread(last + 1, event.time, unread)
        last, time = event.seq, event.time
        if event.type in _BOOKKEEPING and not event.data.get("problem"):
            continue
        if calls and (event.type, event.actor) != (events.CallAllowed.TYPE, calls[0].actor):
            yield _fold(calls)
            calls = []
        if event.type == events.CallAllowed.TYPE:
            calls.append(event)
        else:
            yield describe(event)
    if calls:
        yield _fold(calls)
    if length and length > last:
        yield _unread(last + 1, time, length - last)


def _unread(seq: int, time: str, number: int) -> Entry:
    title = counted(number, "allowed call")
    return Entry(seq, time, events.CallAllowed.TYPE, events.ENGINE, "quiet", title)


def _fold(calls: list[Event]) -> Entry:
    entry = describe(calls[0])
    tools = Counter(str(call.data.get("native")) for call in calls).most_common()
    listed = ", ".join(few([f"{number} {tool}" for tool, number in tools], 5))
    entry.title = f"{counted(len(calls), 'allowed call')}: {listed}"
    entry.details = [
        describe(call).title.removeprefix("Allowed ") for call in calls[:_FOLDED_SHOWN]
    ]
    if len(calls) > _FOLDED_SHOWN:
        entry.details.append(f"... and {len(calls) - _FOLDED_SHOWN} more")
    return entry


def call_text(data: Data) -> str:
    """A recorded call in a line: its tool, and its command or the files that it names."""
    words = list(data["input"].values())
    if not words:
        paths = (target for kind, target, _ in data["effects"] if target and kind in ON_PATHS)
        words = list(dict.fromkeys(path.removeprefix(data["cwd"] + "/") for path in paths))
    return one_line(f"{data['native']}: {' '.join(words)}" if words else data["native"])


def _call(tone: str, verb: str) -> Callable[[Data], Wording]:
    def wording(data: Data) -> Wording:
        details = [] if tone == "quiet" else [f"Rule: {data['rule']}", data["reason"]]
        return tone, f"{verb} {call_text(data)}", details

    return wording


def _started(data: Data) -> Wording:
    what = (
        f"workflow {data['workflow']}" if data["workflow"] else f"{data['step'] or 'with no'} mode"
    )
    left_out = [f"Gate {gate} is left out: {why}" for gate, why in data["left_out"].items()]
    dirty = data["dirty"] and f"Already changed: {', '.join(few(data['dirty']))}"
    return "move", f"Started {what}", [dirty, *left_out]


def _closed(data: Data) -> Wording:
    unsigned = "unsigned" in data and f"Not signed: {data['unsigned']}"
    tone = "good" if data["outcome"] == "finished" else "bad"
    return tone, f"Run {data['outcome']}", [data["reason"], unsigned]


def _checked(data: Data) -> Wording:
    status = data["status"]
    took = f" ({duration(data['seconds'])})" if data["seconds"] >= 1 else ""
    note = " (reused: same tree)" if data["reused"] else took
    verb = {"error": "could not be checked", "waiting": "is waiting"}.get(status, status)
    details = [] if status == "waiting" else list(data["details"])
    return TONES[status], f"Gate {data['gate']} {verb}: {one_line(data['summary'])}{note}", details


def _moved(data: Data) -> Wording:
    names = {"source": data["from"] or "no mode", "target": data["to"], "mode": data["mode"]}
    return "move", _MOVES[data["kind"]].format(**names), []


def _held(data: Data) -> Wording:
    """After gates, the entries above this one have said why."""
    move = f"Move to {data['to']}" if data["to"] else "Leaving"
    if data["code"] == "approval_required":
        return "wait", f"{move} waits for a person", []
    reason = data["message"]
    details = [reason.partition("\n")[0] if data["code"] == "verification_failed" else reason]
    return "bad", f"{move} refused ({data['code']})", details


def _submitted(data: Data) -> Wording:
    artifact = data["artifact"]
    gist = next(
        (artifact[k] for k in ("goal", "summary", "hypothesis", "text") if k in artifact), ""
    )
    verdict = f" ({artifact['verdict']})" if "verdict" in artifact else ""
    findings = [
        f"{found['id']} ({found['severity']}) {found['path']}: {found['message']}"
        for found in artifact.get("findings", [])
    ]
    return "plain", f"Submitted the {data['name']}{verdict}: {one_line(gist)}", few(findings)


def _baseline(data: Data) -> Wording:
    if problem := data.get("problem"):
        return "wait", f"No baseline for gate {data['gate']}", [problem]
    return "quiet", f"Took a baseline for gate {data['gate']}", []


def _agent_started(data: Data) -> Wording:
    return "plain", f"Started {data['agent']} for {data['step']}, attempt {data['attempt']}", []


def _agent_exited(data: Data) -> Wording:
    facts = ["time unknown" if data["seconds"] is None else duration(data["seconds"])]
    if tokens := data["tokens"]:
        facts.append(f"{tokens['input']:,} tokens in, {tokens['output']:,} out")
    if data["cost"]:
        facts.append(f"${data['cost']:.2f}")
    title = f"{data['agent']} {'failed' if data['problem'] else 'ended'} in {data['step']}"
    details = [data["problem"], f"Log: {data['log']}"] if data["problem"] else []
    return "bad" if details else "plain", f"{title} ({', '.join(facts)})", details


_WORDINGS: dict[str, Callable[[Data], Wording]] = {
    events.RunStarted.TYPE: _started,
    events.RunSealed.TYPE: lambda d: ("good", "Sealed the final tree", []),
    events.RunClosed.TYPE: _closed,
    events.SessionJoined.TYPE: lambda d: ("quiet", f"Session joined from {d['host']}", []),
    events.AuthorNoted.TYPE: lambda d: ("quiet", "Became an author", []),
    events.AgentStarted.TYPE: _agent_started,
    events.AgentExited.TYPE: _agent_exited,
    events.CallAllowed.TYPE: _call("quiet", "Allowed"),
    events.CallDenied.TYPE: _call("bad", "Denied"),
    events.CallWarned.TYPE: _call("wait", "Warned about"),
    events.CallAsked.TYPE: _call("wait", "Asked the person about"),
    events.CallPending.TYPE: _call("wait", "Held for approval"),
    events.CallConfirmed.TYPE: lambda d: ("good", "Let the call go ahead", list(d["paths"])),
    events.WarningsRead.TYPE: lambda d: ("quiet", "Read the warnings", []),
    events.ArtifactSubmitted.TYPE: _submitted,
    events.ArtifactRefused.TYPE: lambda d: ("bad", f"Refused the {d['name']}", few(d["problems"])),
    events.BaselineTaken.TYPE: _baseline,
    events.LeftoversNoted.TYPE: lambda d: ("quiet", "Gates left files behind", few(d["paths"])),
    events.GateChecked.TYPE: _checked,
    events.GateWaived.TYPE: lambda d: ("wait", f"Waived gate {d['gate']}", [d["reason"]]),
    events.UnitFinished.TYPE: lambda d: ("good", f"Finished unit {d['unit']}", []),
    events.TransitionFired.TYPE: _moved,
    events.TransitionRefused.TYPE: _held,
    events.ApprovalRequested.TYPE: lambda d: ("wait", f"Asked a person: {d['title']}", []),
    events.ApprovalGranted.TYPE: lambda d: ("good", f"Granted: {d['title']}", [d["reason"]]),
    events.ApprovalRejected.TYPE: lambda d: ("bad", f"Rejected: {d['title']}", [d["reason"]]),
    events.StopHeld.TYPE: lambda d: (
        "wait",
        f"Held back from stopping ({d['cause']})",
        [d["message"]],
    ),
    events.StopUnverified.TYPE: lambda d: (
        "bad",
        f"Stopped unverified ({d['cause']})",
        [d["message"]],
    ),
}
