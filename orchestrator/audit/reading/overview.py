"""Everything that is shown about one run. The terminal, the page and the report share it."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from orchestrator.audit.reading.change import Change, change_of
from orchestrator.audit.reading.figures import Waits
from orchestrator.audit.reading.observed import WouldHaveStopped
from orchestrator.audit.reading.timeline import Entry, describe, folded_timeline
from orchestrator.audit.text import seconds_between, step_lines
from orchestrator.audit.verifying.checker import MALFORMED
from orchestrator.audit.verifying.verification import Verification, verify_run
from orchestrator.definitions.artifacts import Plan, Verdict
from orchestrator.engine.run.flow_notes import why_stopped
from orchestrator.engine.run.outputs import step_facts
from orchestrator.engine.run.quorum import signed_by
from orchestrator.engine.run.spending import Usage
from orchestrator.engine.run.state import Run, is_person
from orchestrator.engine.run.status import request_summary, step_state
from orchestrator.errors import StoreDamaged
from orchestrator.gates.wording import few
from orchestrator.journal import events
from orchestrator.journal.chain import Event, now
from orchestrator.journal.records import ListedRun, Records

# In a run with more events than this, allowed calls are only counted, and are not read.
LONG_RUN = 2000
_DECISIONS = (
    events.ApprovalGranted,
    events.ApprovalRejected,
    events.ApprovalSigned,
    events.CallConfirmed,
    events.GateWaived,
    events.TransitionFired,
    events.RunClosed,
)


@dataclass
class Evidence:
    """A gate's latest result. `status` may also be `skipped` or `unchecked`."""

    gate: str
    status: str
    summary: str = ""
    details: list[str] = field(default_factory=list)
    tree: str = ""
    failures: int = 0  # in the whole run
    stale: bool = False  # the run has gone back since, so it no longer counts
    excused: list[str] = field(default_factory=list)  # tests that failed before the run too
    kind: str = ""  # of a gate that has a result
    idle: bool = False  # it passed with nothing checked: it did not apply, or had no scanner

    @property
    def word(self) -> str:
        return "stale" if self.stale else self.status


@dataclass
class Step:
    name: str
    mode: str
    needs: list[str]
    state: str
    seconds: float
    gates: list[Evidence]
    facts: dict[str, Any] = field(default_factory=dict)  # its condition, items, command and output
    usage: dict[str, Any] | None = None  # what the driver's agents reported, if it started any
    units: dict[str, bool] = field(default_factory=dict)  # if it goes by unit: whether each is done

    @property
    def lines(self) -> list[str]:
        """Its condition, items, units and cost, in words."""
        facts = {key: value for key, value in self.facts.items() if key != "output"}
        lines = step_lines(facts, skipped=self.state == "skipped")
        if self.units:
            left = [unit for unit, done in self.units.items() if not done]
            done = f"units, {len(self.units) - len(left)} of {len(self.units)} done"
            lines.append(f"{done}; left: {', '.join(few(left))}" if left else done)
        return [*lines, Usage.from_json(self.usage).sentence()] if self.usage else lines

    @property
    def output(self) -> str:
        value = self.facts.get("output")
        if value is None or isinstance(value, str):
            return value or ""
        return json.dumps(value, ensure_ascii=False, indent=2)


@dataclass
class RunOverview:
    """`show --json` prints these fields."""

    run: ListedRun
    verification: Verification
    seconds: float
    waited_seconds: float = 0.0
    reworks: int = 0
    inputs: dict[str, Any] = field(default_factory=dict)
    failure: str | None = None
    steps: list[Step] = field(default_factory=list)
    plan: dict[str, Any] | None = None
    reviews: list[dict[str, Any]] = field(default_factory=list)
    decisions: list[Entry] = field(default_factory=list)
    requests: list[dict[str, Any]] = field(default_factory=list)
    seal: dict[str, Any] | None = None
    timeline: list[Entry] = field(default_factory=list)
    change: Change = field(default_factory=lambda: Change(lacks="The record cannot be read."))
    refused_moves: int = 0
    would_have_stopped: list[dict[str, Any]] = field(default_factory=list)  # if it was observed
    usage: dict[str, Any] | None = None


def overview_of(
    records: Records,
    listed: ListedRun,
    *,
    everything: bool = False,
    verify: Callable[[Records, ListedRun], Verification] = verify_run,
) -> RunOverview:
    """Of a damaged record, this holds as much as can be read.

    `everything` gives each event an entry in the timeline.
    """
    long = listed.seq > LONG_RUN
    verification = verify(records, listed)
    overview = RunOverview(
        listed, verification, seconds_between(listed.started, listed.closed or now())
    )
    collector = _Collector()
    record = collector.follow(records.events(listed.id, routine=everything or not long))
    entries = (
        map(describe, record)
        if everything
        else folded_timeline(record, listed.seq if long else None)
    )
    overview.timeline = list(entries)
    overview.waited_seconds = sum(seconds for _, seconds in collector.waits.all())
    overview.decisions = collector.decisions
    overview.would_have_stopped = collector.observed.rows()
    overview.refused_moves = sum(
        (entry.type, entry.tone) == (events.TransitionRefused.TYPE, "bad")
        for entry in overview.timeline
    )
    try:
        if collector.run:
            collector.fill_in(collector.run, overview)
    except MALFORMED:
        pass  # the timeline still shows every event
    return overview


def state_of(record: Iterable[Event]) -> Run | None:
    """Where a record leaves its run, passing over any event that is malformed."""
    collector = _Collector()
    for _ in collector.follow(record):
        pass
    return collector.run


class _Collector:
    """Collects a run's state, times and failures while its events pass on to the timeline."""

    def __init__(self) -> None:
        self.run: Run | None = None
        self.waits = Waits()
        self.observed = WouldHaveStopped()
        self.decisions: list[Entry] = []
        self._seconds: dict[str, float] = {}
        self._failures: Counter[tuple[str, str]] = Counter()
        self._settled: dict[tuple[str, str], events.GateChecked] = {}  # the last not to wait
        self._went_back: dict[str | None, int] = {}  # by place, the last move that undid it
        self._asked: dict[int, tuple[str, str]] = {}  # by request, as one may be asked again
        self._answered: set[tuple[str, str] | None] = set()
        self._time = ""

    def follow(self, record: Iterable[Event]) -> Iterator[Event]:
        try:
            for event in record:
                try:
                    self._see(event)
                except MALFORMED:
                    pass  # verification reports the damage
                if isinstance(event, _DECISIONS) and is_person(event.actor):
                    self.decisions.append(describe(event))
                yield event
        except StoreDamaged:
            return  # verification reports this too

    def _see(self, event: Event) -> None:
        self._pass_time(event.time)
        self.waits.see(event)
        self.observed.see(event)
        if self.run is None:
            # Read as a start whatever its type says, in case the type is what was damaged.
            as_start: dict[str, Any] = {**event.to_json(), "type": events.RunStarted.TYPE}
            self.run = Run(events.read_event(**as_start))
        else:
            self.run.apply(event)
        if isinstance(event, events.GateChecked) and event.status != "waiting":
            self._settled[event.step, event.gate] = event
            self._failures[event.step, event.gate] += event.status in ("failed", "error")
        elif isinstance(event, events.ApprovalRequested):
            self._asked[event.seq] = (event.step, event.subject)
        elif isinstance(event, events.ApprovalAnswered):
            self._answered.add(self._asked.get(event.request))
        elif isinstance(event, events.CallConfirmed):
            self._answered.add((event.step, event.subject))
        elif isinstance(event, events.TransitionFired):
            is_back = event.kind in ("rework", "reopen")
            undone = [event.source, event.target] if is_back else []
            self._went_back |= dict.fromkeys([*undone, *event.reopened], event.seq)

    def _is_stale(self, run: Run, place: str, seq: int, *, early: bool = False) -> bool:
        """A result that was taken ahead of its step does not belong to a visit."""
        visit = 0 if early or place not in run.visits else run.visits[place].seq
        return place not in run.done and seq < max(self._went_back.get(place, 0), visit)

    def _was_discounted(self, verdict: events.ArtifactSubmitted) -> bool:
        """An approval that its gate did not take: an author's, say, or one of other files."""
        since = {
            check.status
            for check in self._settled.values()
            if (check.step, check.kind) == (verdict.step, "verdict") and check.seq > verdict.seq
        }
        return since == {"failed"} and not verdict.requests_changes

    def _pass_time(self, time: str) -> None:
        for place in filter(None, [*self.run.open, self.run.flow.running]) if self.run else []:
            self._seconds[place] = self._seconds.get(place, 0) + seconds_between(self._time, time)
        self._time = time

    def fill_in(self, run: Run, overview: RunOverview) -> None:
        self._pass_time(now())
        order = run.workflow["order"] if run.workflow else []
        overview.steps = [self._step(run, p) for p in dict.fromkeys([*order, *run.visits]) if p]
        overview.reworks, overview.inputs = run.reworks, dict(run.started.inputs or {})
        overview.failure = why_stopped(run)
        overview.usage = run.spending.total.to_json() if run.spending.steps else None
        overview.requests = [
            request_summary(request)
            | ({"signed_by": signed_by(run, request)} if request.by else {})
            for request in run.requests.values()
        ]
        overview.change = change_of(run)
        self._mark_lapsed(run, overview.timeline)
        verdicts = _submitted(run, events.VERDICT)
        last = {(verdict.step, verdict.actor): verdict for verdict in verdicts}
        overview.reviews = [
            {
                "by": e.actor,
                "stale": last[e.step, e.actor] is not e
                or self._is_stale(run, e.step, e.seq)
                or self._was_discounted(e),
                **Verdict.model_validate(e.artifact).model_dump(),
            }
            for e in verdicts
        ]
        if plans := _submitted(run, events.PLAN):
            plan = run.plan or plans[-1]
            content = Plan.model_validate(plan.artifact).model_dump()
            overview.plan = {"by": plan.actor, "adopted": plan is run.plan, **content}
        if run.seal:
            overview.seal = {
                "time": run.seal.time,
                "tree": str(run.flow.sealed_tree),
                "key": str(run.seal.envelope["signatures"][0]["keyid"]),
            }

    def _mark_lapsed(self, run: Run, timeline: list[Entry]) -> None:
        """No event says that a request has lapsed, so it would seem to be open still."""
        standing = self._answered | {self._asked.get(id) for id in run.requests}
        for entry in timeline:
            if entry.seq in self._asked and self._asked[entry.seq] not in standing:
                entry.title += " (lapsed)"

    def _step(self, run: Run, place: str) -> Step:
        if run.outcome == "aborted" and place == run.place and place not in run.done:
            state = "aborted"
        elif place in run.steps:
            state = step_state(run, place)
        else:
            state = "active" if place in run.open else "done"
        if state != "failed" and any(request.step == place for request in run.awaited()):
            state = "waiting"
        needs = list(map(str, run.steps[place]["needs"])) if place in run.steps else []
        gates = [
            self._evidence(run, place, gate["name"], gate["skip"])
            for gate in run.declared_gates(place)
            if state != "skipped"
        ]
        seconds = round(self._seconds.get(place, 0.0), 3)
        facts = step_facts(run, place) if place in run.steps else {}
        usage = run.spending.steps[place].to_json() if place in run.spending.steps else None
        mode = str(run.mode_name(place) or "")
        units = {}
        if state != "skipped" and place in run.steps and run.steps[place]["each_unit"]:
            left = {unit["id"] for unit in run.units_left(run.flow.groups.get(place, [place])[0])}
            units = {str(unit["id"]): unit["id"] not in left for unit in run.units}
        return Step(str(place), mode, needs, state, seconds, gates, facts, usage, units)

    def _evidence(self, run: Run, place: str, gate: str, skip: str | None) -> Evidence:
        if why := skip or run.started.left_out.get(gate):
            return Evidence(gate, "skipped", str(why))
        failures = self._failures[place, gate]
        result, waiver = run.evidence.get((place, gate)), run.waivers.get(gate)
        if waiver and not (result and result.status == "passed" and place in run.done):
            summary = f"by {waiver.actor}: {waiver.reason}"
            return Evidence(gate, "waived", summary, failures=failures)
        if result is None:
            return Evidence(gate, "unchecked")
        if result.status == "waiting" and all(r.gate != gate for r in run.requests.values()):
            if not run.observed:
                why = "its request is no longer open"
                return Evidence(gate, "unchecked", why, failures=failures)
            if not (result := self._settled.get((place, gate))):
                return Evidence(gate, "unchecked", "an observed run does not wait for it")
        if run.observed and result.kind == "seal":
            return Evidence(gate, "skipped", "an observed run has no seal")
        status, summary, tree = str(result.status), str(result.summary), str(result.tree)
        details = [] if status == "waiting" else list(map(str, result.details))
        stale = status == "passed" and self._is_stale(
            run, place, result.seq, early=bool(result.early)
        )
        kind = str(result.kind)
        excused = list(map(str, (result.facts.get("excused") or {}).get("ids", ())))
        idle = any(result.facts.get(fact) is False for fact in ("applies", "scanned"))
        return Evidence(gate, status, summary, details, tree, failures, stale, excused, kind, idle)


def _submitted(run: Run, name: str) -> list[events.ArtifactSubmitted]:
    found = (event for artifacts in run.submissions.values() for event in artifacts.get(name, []))
    return sorted(found, key=lambda event: event.seq)
