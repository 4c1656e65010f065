"""Events as lines that a person reads. The terminal, the pages and the CSV all use these."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from orchestrator.audit.reading.damaged import or_none
from orchestrator.audit.reading.observed import WOULD
from orchestrator.audit.text import brief, duration, one_line
from orchestrator.audit.verifying.checker import MALFORMED
from orchestrator.engine.run.spending import MAX_COST, amount
from orchestrator.gates.wording import counted, few
from orchestrator.journal import events
from orchestrator.journal.chain import Event
from orchestrator.journal.masking import mask
from orchestrator.policy.effects import ON_PATHS

TONES = {"passed": "good", "failed": "bad", "error": "bad", "waiting": "wait", "waived": "wait"}
_FOLDED_SHOWN = 50
_BY_COMMAND = "command"  # the agent of `--agent-command`, which is no command step
# The engine's notes to itself, which only the full timeline lists.
_BOOKKEEPING = (
    events.AuthorNoted,
    events.BaselineTaken,
    events.ChangeNoted,
    events.LineEndingsChanged,
    events.ChangeMeasured,
    events.LeftoversNoted,
    events.PromptFilled,
    events.RemoteNoted,
    events.WarningsRead,
)
_MOVES = {
    "ahead": "Moved from {source} to {target}",
    "rework": "Went back from {source} to {target}",
    "reopen": "Reopened {target}, as its evidence was stale",
    "detour": "Took a detour from {source} into {mode}",
    "return": "Returned to {target}",
    "enter": "Opened {target}",
    "complete": "Completed {source}",
    "finish": "Completed {source}, the last step",
    "jump": "Jumped from {source} to {target}",
    "quit": "Left {source}, with the run unfinished",
    "leave": "Left {source}",
    "seal": "Completed {source}, the last step before the seal",
    "end": "Finished after the seal",
    "skip": "Skipped {target}",
    "unskip": "Took up {target} after all, as its condition now holds",
    "run": "Started the command of {target}",
    "pass": "Completed {target}",
}

Wording = tuple[str, str, Sequence[str | None]]  # tone, title, details (empty ones are dropped)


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
    signers: list[str] = field(default_factory=list)  # of a signed approval

    @property
    def by(self) -> str:
        """Who acted, and through which channel. Empty if the engine did."""
        if self.actor == events.ENGINE:
            return ""
        return f"{self.actor} via {self.channel}" if self.channel else self.actor


def describe(event: Event) -> Entry:
    try:
        wording = _wording(event)
        signatures = event.signatures if isinstance(event, events.ApprovalGranted) else None
        signers = [str(each["signer"]) for each in signatures or ()]
    except MALFORMED:
        wording, signers = None, []
    tone, title, details = wording or _raw_wording(event)
    # Any event may name these two, even one of a type that has no class in this version.
    step, channel = (str(event.data.get(key) or "") for key in ("step", "channel"))
    lines = [str(line) for line in details if line]
    return Entry(
        event.seq, event.time, event.type, event.actor, tone, title, lines, step, channel, signers
    )


def folded_timeline(record: Iterable[Event], length: int | None = None) -> Iterator[Entry]:
    """The timeline without bookkeeping, and with one entry for each series of allowed calls.

    If `record` leaves allowed calls out, give the run's number of events as `length`. The calls
    are then counted from the gaps in `seq`.
    """
    calls: list[events.CallAllowed] = []
    last, time = 0, ""
    for event in record:
        if length and (unread := event.seq - last - 1) > 0:
            yield _unread(last + 1, event.time, unread)
        last, time = event.seq, event.time
        if _is_bookkeeping(event):
            continue
        if calls and not (isinstance(event, events.CallAllowed) and event.actor == calls[0].actor):
            yield _fold(calls)
            calls = []
        if isinstance(event, events.CallAllowed):
            calls.append(event)
        else:
            yield describe(event)
    if calls:
        yield _fold(calls)
    if length and length > last:
        yield _unread(last + 1, time, length - last)


def _is_bookkeeping(event: Event) -> bool:
    failed_baseline = isinstance(event, events.BaselineTaken) and event.problem
    return isinstance(event, _BOOKKEEPING) and not failed_baseline


def _tool_name(call: events.CallEvent) -> str:
    return str(or_none(lambda: call.native))


def _unread(seq: int, time: str, number: int) -> Entry:
    title = counted(number, "allowed call")
    return Entry(seq, time, events.CallAllowed.TYPE, events.ENGINE, "quiet", title)


def _fold(calls: list[events.CallAllowed]) -> Entry:
    entry = describe(calls[0])
    tools = Counter(map(_tool_name, calls)).most_common()
    listed = ", ".join(few([f"{number} {tool}" for tool, number in tools], 5))
    entry.title = f"{counted(len(calls), 'allowed call')}: {listed}"
    entry.details = [
        (each.details or [each.title.removeprefix("Allowed ")])[0]
        for each in map(describe, calls[:_FOLDED_SHOWN])
    ]
    if len(calls) > _FOLDED_SHOWN:
        entry.details.append(f"... and {len(calls) - _FOLDED_SHOWN} more, which `show --all` lists")
    return entry


def call_text(call: events.CallEvent) -> str:
    return one_line(_whole_call(call))


def _if_cut(text: str) -> str | None:
    """The text, if its one line in a title leaves some of it out."""
    return text if one_line(text) != one_line(text, len(text)) or "\n" in text.strip() else None


def _whole_call(call: events.CallEvent) -> str:
    """Its tool, and its command or the files that it names."""
    words = list(call.input.values())
    if not words:
        paths = (target for kind, target, _ in call.effects if target and kind in ON_PATHS)
        words = list(dict.fromkeys(path.removeprefix(call.cwd + "/") for path in paths))
    return f"{call.native}: {' '.join(words)}" if words else call.native


def _raw_wording(event: Event) -> Wording:
    """For an event that is malformed or of an unknown type: its type and all of its data."""
    details = [one_line(f"{k}: {value}") for k, value in event.data.items() if value is not None]
    return "plain", event.type.replace(".", " ").capitalize(), details


def _wording(event: Event) -> Wording | None:
    match event:
        case events.CallAllowed():
            return "quiet", f"Allowed {call_text(event)}", [_if_cut(_whole_call(event))]
        case events.CallDenied():
            return _call_with_reason(event, "bad", "Denied")
        case events.CallWarned():
            return _call_with_reason(event, "wait", "Warned about")
        case events.CallAsked():
            return _call_with_reason(event, "wait", "Asked the person about")
        case events.CallPending():
            return _call_with_reason(event, "wait", "Held for approval")
        case events.CallObserved():
            return _call_with_reason(event, "wait", f"Allowed, but would have {WOULD[event.would]}")
        case events.MoveObserved():
            lines = [f"{each['rule']}: {each['reason']}" for each in event.objections]
            return "wait", "Went on, where a governed run would have stopped", lines
        case events.RunObserved():
            return "wait", "Observed only: the project's rules stop nothing in this run", []
        case events.CallConfirmed():
            return "good", "Let the call go ahead", list(event.paths)
        case events.RunStarted():
            return _started(event)
        case events.RunPaused():
            return "wait", "Paused the run", [event.reason]
        case events.RunResumed():
            return "move", "Resumed the run", []
        case events.BranchSwitched():
            return "plain", f"The run went on in {event.branch or 'a detached HEAD'}", []
        case events.BaseMoved():
            gained = f"{counted(event.commits, 'commit')} of upstream's since the start"
            return "plain", f"The base moved to {(event.commit or 'the start')[:12]}", [gained]
        case events.LineEndingsChanged():
            return "quiet", "Git converted line endings", []
        case events.ChangeNoted():
            paths = few([file["path"] for file in event.files])
            return "quiet", f"The change has {counted(event.total, 'file')}", paths
        case events.TaskNoted():
            return "quiet", f"The first prompt named the run: {event.text}", []
        case events.RemoteNoted():
            return "quiet", f"The remote is {event.address}", []
        case events.RunArrived():
            return "move", f"The run came in a pack to {event.root}", []
        case events.RunRelocated():
            return "plain", f"The repository moved to {event.root}", []
        case events.RunSealed():
            return "good", "Sealed the final tree", []
        case events.RunClosed():
            return _closed(event)
        case events.SessionJoined():
            return "quiet", f"Session joined from {event.host}", []
        case events.AuthorNoted():
            return "quiet", "Became an author", []
        case events.AgentStarted():
            work = f"{event.step}{_of_unit(event.unit)}"
            name = "the agent command" if event.agent == _BY_COMMAND else event.agent
            return "plain", f"Started {name} for {work}, attempt {event.attempt}", []
        case events.AgentExited():
            return _agent_exited(event)
        case events.WarningsRead():
            return "quiet", "Read the warnings", []
        case events.ArtifactSubmitted():
            return _submitted(event)
        case events.ArtifactRefused():
            return "bad", f"Refused the {event.name}", few(event.problems)
        case events.BaselineTaken() if event.problem:
            return "wait", f"No baseline for gate {event.gate}", [event.problem]
        case events.BaselineTaken():
            return "quiet", f"Took a baseline for gate {event.gate}", []
        case events.LeftoversNoted():
            return "quiet", "Gates left files behind", few(event.paths)
        case events.GateChecked():
            return _checked(event)
        case events.GateWaived():
            return "wait", f"Waived gate {event.gate}", [event.reason]
        case events.UnitFinished():
            return "good", f"{'Merged' if event.merged else 'Finished'} unit {event.unit}", []
        case events.UnitRefused():
            return "bad", f"Refused unit {event.unit}", [event.reason]
        case events.ChangeMeasured():
            size = f"{counted(len(event.paths), 'file')}, {counted(event.lines, 'line')}"
            return "quiet", f"Measured the change: {size}", few(event.paths)
        case events.ConditionTaken() if event.objected:
            return "wait", f"Step {event.step} cannot be skipped, as an objection stands there", []
        case events.ConditionTaken() if event.items is not None:
            title = f"Step {event.step} has {counted(len(event.items), 'item')}"
            return "plain", title, few([brief(item) for item in event.items])
        case events.ConditionTaken():
            value = "true" if event.holds else "false"
            return "plain", f"The condition of {event.step} is {value}", []
        case events.PromptFilled():
            return "quiet", f"Filled in the prompt of {event.step}", [one_line(event.text)]
        case events.CommandEnded():
            return _command_ended(event)
        case events.StepFailed():
            return "bad", event.summary.rstrip("."), event.details
        case events.TransitionFired():
            return _moved(event)
        case events.TransitionRefused():
            return _move_refused(event)
        case events.ApprovalRequested():
            return "wait", f"Asked a person: {event.title}", []
        case events.ApprovalSigned():
            reason = mask(json.loads(event.signature["claim"])["reason"])
            return "wait", f"Signed, with more people needed: {event.title}", [reason]
        case events.ApprovalGranted() if event.signatures:
            signers = ", ".join(each["signer"] for each in event.signatures)
            return "good", f"Granted: {event.title}, signed by {signers}", [event.reason]
        case events.ApprovalGranted():
            kinds = f", and for the whole run {'; '.join(event.for_run)}" if event.for_run else ""
            return "good", f"Granted: {event.title}{kinds}", [event.reason]
        case events.ApprovalRejected():
            return "bad", f"Rejected: {event.title}", [event.reason]
        case events.StopHeld():
            return "wait", f"Held back from stopping ({event.cause})", [event.message]
        case events.StopUnverified():
            return "bad", f"Stopped unverified ({event.cause})", [event.message]
    return None


def _call_with_reason(call: events.CallEvent, tone: str, verb: str) -> Wording:
    details = [_if_cut(_whole_call(call)), f"Rule: {call.rule}", call.reason]
    return tone, f"{verb} {call_text(call)}", details


def _started(event: events.RunStarted) -> Wording:
    what = f"workflow {event.workflow}" if event.workflow else f"{event.step or 'with no'} mode"
    left_out = [f"Gate {gate} is left out: {why}" for gate, why in event.left_out.items()]
    dirty = f"Already changed: {', '.join(few(event.dirty))}" if event.dirty else None
    if event.base:
        dirty = f"The change is all that differs from {(event.base['commit'] or '')[:12]}"
    inputs = [f"Input {name}: {brief(value)}" for name, value in (event.inputs or {}).items()]
    return "move", f"Started {what}", [*inputs, dirty, *left_out]


def _closed(event: events.RunClosed) -> Wording:
    unsigned = None if event.unsigned is None else f"Not signed: {event.unsigned}"
    tone = "good" if event.outcome == "finished" else "bad"
    return tone, f"Run {event.outcome}", [event.reason, unsigned]


def _command_ended(event: events.CommandEnded) -> Wording:
    item = "" if event.item is None else f" for item {event.item + 1}"
    took = "" if event.seconds is None else f" after {duration(event.seconds)}"
    output = f"Output: {brief(event.output)}" if event.output not in (None, "") else None
    changed = f"Changed: {', '.join(few(event.paths))}" if event.paths else None
    title = f"The command of {event.step}{item} ended{took}"
    return "good" if event.succeeded else "plain", title, [output, changed]


def _checked(event: events.GateChecked) -> Wording:
    status = event.status
    took = f" ({duration(event.seconds)})" if event.seconds >= 1 else ""
    note = " (reused: same tree)" if event.reused else took
    verb = {"error": "could not be checked", "waiting": "is waiting"}.get(status, status)
    details = [] if status == "waiting" else [_if_cut(event.summary), *event.details]
    early = " (checked ahead of its step)" if event.early else ""
    gate = f"Gate {event.gate}" + (f" of unit {one_line(event.unit, 60)}" if event.unit else "")
    return TONES[status], f"{gate} {verb}: {one_line(event.summary)}{note}{early}", details


def _moved(event: events.TransitionFired) -> Wording:
    names = {"source": event.source or "no mode", "target": event.target, "mode": event.mode}
    if event.kind == "ahead" and event.source == event.target:
        return "move", f"Began the next round of {event.target}", []
    if event.kind in ("finish", "seal") and not event.source:  # no agent's step came before
        return "move", "Completed the last step", []
    again = ", for this round" if event.kind == "complete" and event.reopened else ""
    return "move", _MOVES[event.kind].format(**names) + again, []


def _move_refused(event: events.TransitionRefused) -> Wording:
    move = f"Move to {event.target}" if event.target else "Leaving"
    if event.code == "approval_required":
        return "wait", f"{move} waits for a person", []
    reason = event.message
    if event.code == "verification_failed":  # the gates' own entries give the rest
        reason = reason.partition("\n")[0]
    return "bad", f"{move} refused ({event.code})", [reason]


def _submitted(event: events.ArtifactSubmitted) -> Wording:
    """The artifact is not put through its model, so that one which no longer fits still shows."""
    artifact = event.artifact
    if event.name == events.OUTPUT:
        return "plain", f"Submitted the output: {brief(artifact['value'])}", []
    gist = next(
        (artifact[k] for k in ("goal", "summary", "hypothesis", "text") if k in artifact), ""
    )
    verdict = f" ({artifact['verdict']})" if "verdict" in artifact else ""
    findings = [
        f"{found['id']} ({found['severity']}) {found['path']}: {found['message']}"
        for found in artifact.get("findings", [])
    ]
    details = [_if_cut(gist), *few(findings)]
    return "plain", f"Submitted the {event.name}{verdict}: {one_line(gist)}", details


def _of_unit(unit: str | None) -> str:
    return f", unit {one_line(unit, 60)}" if unit else ""


def _agent_exited(event: events.AgentExited) -> Wording:
    facts = ["time unknown" if event.seconds is None else duration(event.seconds)]
    if tokens := event.tokens:
        facts.append(f"{tokens['input']:,} tokens in, {tokens['output']:,} out")
    if event.cost is not None:
        facts.append(amount(MAX_COST, event.cost))
    name = "The agent command" if event.agent == _BY_COMMAND else event.agent
    where = f"in {event.step}{_of_unit(event.unit)} ({', '.join(facts)})"
    if not event.problem:
        return "plain", f"{name} ended {where}", []
    details = [f"It {event.problem}.", f"Log: {event.log}"]
    if event.interrupted:
        return "plain", f"{name} was interrupted {where}", details
    return "bad", f"{name} failed {where}", details
