"""All that a lead reads about one run, gathered once for the terminal, the page and the report."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from orchestrator.audit.reading.figures import Waits
from orchestrator.audit.reading.timeline import Entry, describe, folded
from orchestrator.audit.text import between
from orchestrator.audit.verifying.checker import MALFORMED
from orchestrator.audit.verifying.verification import Verification, verify_run
from orchestrator.definitions.artifacts import Plan, Verdict
from orchestrator.engine.run.state import Run, is_person
from orchestrator.engine.run.status import request_summary, step_state
from orchestrator.errors import StoreDamaged
from orchestrator.journal import events
from orchestrator.journal.chain import Event, now
from orchestrator.journal.records import Listed, Records

# Past this many events, allowed calls are counted and not read.
LONG_RUN = 2000
_DECISIONS = (
    events.ApprovalGranted.TYPE,
    events.ApprovalRejected.TYPE,
    events.CallConfirmed.TYPE,
    events.GateWaived.TYPE,
    events.TransitionFired.TYPE,
    events.RunClosed.TYPE,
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


@dataclass
class Step:
    name: str
    mode: str
    needs: list[str]
    state: str
    seconds: float
    gates: list[Evidence]


@dataclass
class Story:
    """`verification` is None where a long run was not checked."""

    run: Listed
    verification: Verification | None
    seconds: float
    waited_seconds: float = 0.0
    reworks: int = 0
    steps: list[Step] = field(default_factory=list)
    plan: dict[str, Any] | None = None
    reviews: list[dict[str, Any]] = field(default_factory=list)
    decisions: list[Entry] = field(default_factory=list)
    requests: list[dict[str, Any]] = field(default_factory=list)
    seal: dict[str, Any] | None = None
    timeline: list[Entry] = field(default_factory=list)


def story_of(
    records: Records, listed: Listed, *, everything: bool = False, quick: bool = False
) -> Story:
    """A damaged record is told as far as it can be read. `quick` leaves a long run unverified."""
    long = listed.seq > LONG_RUN
    verification = None if long and quick else verify_run(records, listed)
    story = Story(listed, verification, between(listed.started, listed.closed or now()))
    reading = _Reading()
    record = reading.follow(records.events(listed.id, routine=everything or not long))
    entries = map(describe, record) if everything else folded(record, listed.seq if long else None)
    story.timeline = list(entries)
    story.waited_seconds = sum(seconds for _, seconds in reading.waits.all())
    story.decisions = [e for e in story.timeline if e.type in _DECISIONS and is_person(e.actor)]
    try:
        if reading.run:
            reading.tell(reading.run, story)
    except MALFORMED:
        pass  # the timeline still shows each event for what it is
    return story


class _Reading:
    def __init__(self) -> None:
        self.run: Run | None = None
        self.waits = Waits()
        self._seconds: dict[str, float] = {}
        self._failures: Counter[tuple[str, str]] = Counter()
        self._time = ""

    def follow(self, record: Iterable[Event]) -> Iterator[Event]:
        try:
            for event in record:
                try:
                    self._see(event)
                except MALFORMED:
                    pass  # verification names it
                yield event
        except StoreDamaged:
            return  # and this

    def _see(self, event: Event) -> None:
        self._pass_time(event.time)
        self.waits.see(event.type, event.time, event.data)
        if self.run is None:
            self.run = Run(event)
        else:
            self.run.apply(event)
        if event.type == events.GateChecked.TYPE and event.data["status"] in ("failed", "error"):
            self._failures[event.data["step"], event.data["gate"]] += 1

    def _pass_time(self, time: str) -> None:
        for place in self.run.open if self.run else []:
            self._seconds[place] = self._seconds.get(place, 0) + between(self._time, time)
        self._time = time

    def tell(self, run: Run, story: Story) -> None:
        self._pass_time(now())
        order = run.workflow["order"] if run.workflow else []
        story.steps = [self._step(run, p) for p in dict.fromkeys([*order, *run.visits]) if p]
        story.reworks = run.reworks
        story.requests = [request_summary(request) for request in run.requests.values()]
        story.reviews = [
            {"by": e.actor, **Verdict.model_validate(e.data["artifact"]).model_dump()}
            for e in _submitted(run, "verdict")
        ]
        if plans := _submitted(run, "plan"):
            plan = run.plan or plans[-1]
            content = Plan.model_validate(plan.data["artifact"]).model_dump()
            story.plan = {"by": plan.actor, "adopted": plan is run.plan, **content}
        if run.seal:
            story.seal = {
                "time": run.seal.time,
                "tree": str(max(run.evidence.values(), key=lambda e: e.seq).data["tree"]),
                "key": str(run.seal.data["envelope"]["signatures"][0]["keyid"]),
            }

    def _step(self, run: Run, place: str) -> Step:
        if run.outcome == "aborted" and place == run.place and place not in run.done:
            state = "aborted"
        elif place in run.steps:
            state = step_state(run, place)
        else:
            state = "active" if place in run.open else "done"
        if any(request.data["step"] == place for request in run.awaited()):
            state = "waiting"
        needs = list(map(str, run.steps[place]["needs"])) if place in run.steps else []
        gates = [
            self._evidence(run, place, gate["name"], gate["skip"])
            for gate in run.declared_gates(place)
        ]
        seconds = round(self._seconds.get(place, 0.0), 3)
        return Step(str(place), str(run.mode_name(place)), needs, state, seconds, gates)

    def _evidence(self, run: Run, place: str, gate: str, skip: str | None) -> Evidence:
        if why := skip or run.started.data["left_out"].get(gate):
            return Evidence(gate, "skipped", str(why))
        failures = self._failures[place, gate]
        result, waiver = run.evidence.get((place, gate)), run.waivers.get(gate)
        if waiver and not (result and result.data["status"] == "passed" and place in run.done):
            summary = f"by {waiver.actor}: {waiver.data['reason']}"
            return Evidence(gate, "waived", summary, failures=failures)
        if result is None:
            return Evidence(gate, "unchecked")
        status, summary, tree = (str(result.data[key]) for key in ("status", "summary", "tree"))
        details = [] if status == "waiting" else list(map(str, result.data["details"]))
        return Evidence(gate, status, summary, details, tree, failures)


def _submitted(run: Run, name: str) -> list[Event]:
    found = (event for artifacts in run.submissions.values() for event in artifacts.get(name, []))
    return sorted(found, key=lambda event: event.seq)
