"""Figures across runs: failed gates, denied calls, reworks, waivers, waits and cost."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import groupby
from statistics import median
from typing import Any

from orchestrator.audit.reading.damaged import or_none
from orchestrator.audit.reading.observed import WouldHaveStopped
from orchestrator.audit.text import seconds_between
from orchestrator.engine.run.spending import ABOUT_A_BUDGET, MAX_COST, MAX_TOKENS, Spending
from orchestrator.engine.run.subjects import COMMAND_OF
from orchestrator.journal import events
from orchestrator.journal.chain import Event, now
from orchestrator.journal.filters import Filter
from orchestrator.journal.records import ABOUT_A_CALL, UNREADABLE, Records

_BACK = ("rework", "reopen")  # the moves that count as rework
# Waits for "2 files" and for "3 files" are of one kind, and so are those for any amount.
_NUMBER = re.compile(r"(?<= )\$?\d(?:[\d,.]*\d)?(?= |$)")
_COUNTED = (
    events.AgentStarted,
    events.AgentExited,
    events.ApprovalGranted,
    events.ApprovalRejected,
    events.ApprovalRequested,
    events.CallAsked,
    events.CallDenied,
    events.CallObserved,
    events.CallPending,
    events.GateChecked,
    events.GateWaived,
    events.MoveObserved,
    events.RunClosed,
    events.RunObserved,
    events.TransitionFired,
)


class Waits:
    """The times that one run waited for a person.

    A wait begins with a request that blocks the agent, and lasts until no such request is left.
    """

    def __init__(self) -> None:
        self._over: list[tuple[str, float]] = []
        self._open: tuple[str, str] | None = None  # the first request's title and time
        self._requests: list[Event] = []

    def see(self, event: Event) -> None:
        if self._requests and (settles := _settles(event)):
            self._requests = [request for request in self._requests if not settles(request)]
        if isinstance(event, events.ApprovalRequested) and event.data.get("blocking"):
            self._requests.append(event)
            self._open = self._open or (_kind_of_wait(event), event.time)
        elif self._open and not self._requests:
            self._over.append((self._open[0], seconds_between(self._open[1], event.time)))
            self._open = None

    def all(self) -> list[tuple[str, float]]:
        """Each wait's title and seconds. A wait that has not ended counts up to now."""
        lasting = [(self._open[0], seconds_between(self._open[1], now()))] if self._open else []
        return self._over + lasting


def _kind_of_wait(request: Event) -> str:
    """Its title, without the amount that makes each about a budget differ."""
    title, subject = (str(request.data.get(key)) for key in ("title", "subject"))
    return title.rpartition(" to ")[0] if subject.startswith(ABOUT_A_BUDGET) else title


def _settles(event: Event) -> Callable[[Event], bool] | None:
    """Which requests no longer wait after this event."""

    def sharing(*keys: str) -> Callable[[Event], bool]:
        return lambda request: all(request.data.get(key) == event.data.get(key) for key in keys)

    data: Any = event.data
    match event:
        case events.ApprovalAnswered():
            return lambda request: request.seq == data.get("request")
        case events.ApprovalRequested():
            return sharing("step", "kind", "subject" if data.get("kind") == "call" else "gate")
        case events.GateWaived():
            return lambda request: (
                data.get("gate")
                in (
                    request.data.get("gate"),
                    f"{COMMAND_OF}{request.data.get('step')}",
                )
            )
        case events.GateChecked() if data.get("status") in ("passed", "waived"):
            return sharing("step", "gate")
        case events.TransitionFired():
            reopened = data["reopened"] if isinstance(data.get("reopened"), list) else []
            left = [data.get("from"), data.get("to"), *reopened]
            return lambda request: request.data.get("step") in left
        case events.RunClosed():
            return lambda request: True
    return None


@dataclass
class Figures:
    """Each list is sorted with the largest first."""

    runs: int
    states: dict[str, int]
    gates: list[dict[str, Any]]  # gate, failures, checks
    rules: list[dict[str, Any]]  # mode, rule, denials
    reworks: list[dict[str, Any]]  # from, to, reworks
    waivers: list[dict[str, Any]]  # gate, waivers
    waits: list[dict[str, Any]]  # for, waits, seconds, median_seconds
    unreadable: list[str] = field(default_factory=list)  # runs with events that are not counted
    observed_runs: int = 0
    observed: list[dict[str, Any]] = field(default_factory=list)  # mode, rule, would, what, times
    costs: list[dict[str, Any]] = field(default_factory=list)  # step, runs, text, and as in `usage`
    usage: dict[str, Any] | None = None  # of all the agents that the driver started


def figures_of(records: Records, chosen: Filter) -> Figures:
    return _tally(records, chosen).figures(records.count(chosen))


def runs_behind(records: Records, chosen: Filter, figure: str) -> set[str]:
    """The runs that count towards a figure, which is named as by `figure_name`."""
    return _tally(records, chosen).runs.get(figure, set())


def figure_name(kind: str, *names: object) -> str:
    """It completes "Runs in which"."""
    return {
        "gate": "gate {} failed",
        "rule": "{} mode denied a call by the rule {}",
        "would": "{} mode would have stopped something by the rule {}",
        "observed": "the rules were only observed",
        "rework": "the work went from {} back to {}",
        "waiver": "gate {} was waived",
        "wait": "a person was waited for: {}",
        "cost": "step {} had an agent",
        UNREADABLE: "an event cannot be read",
    }[kind].format(*names)


def _tally(records: Records, chosen: Filter) -> "_Tally":
    tally = _Tally()
    for run, rows in groupby(records.across(chosen, _COUNTED), key=lambda row: row[0]):
        tally.add(run, (event for _, event in rows))
    return tally


class _Tally:
    def __init__(self) -> None:
        self.checks: Counter[str] = Counter()
        self.failures: Counter[str] = Counter()
        self.waivers: Counter[str] = Counter()
        self.denials: Counter[tuple[str, str]] = Counter()
        self.reworks: Counter[tuple[str, str]] = Counter()
        self.waits: dict[str, list[float]] = {}
        self.runs: dict[str, set[str]] = {}  # by the figure's name
        self.spending = Spending(None)
        self.observed = WouldHaveStopped()
        self._run = ""

    def add(self, run: str, record: Iterable[Event]) -> None:
        self._run, waits = run, Waits()
        held: dict[str, Event] = {}  # by the id of the request that follows each
        for event in record:
            waits.see(event)
            if isinstance(event, events.CallPending | events.CallAsked):
                held[str(event.seq + 1)] = event
            elif isinstance(event, events.ApprovalRejected):
                if str(event.data.get("title")).startswith(ABOUT_A_CALL):
                    self._deny(held.get(str(event.data.get("request")), event))
            else:
                self._see(event)
        for title, seconds in waits.all():
            kind = _NUMBER.sub("N", title)
            self.waits.setdefault(kind, []).append(seconds)
            self._note("wait", kind)

    def _see(self, event: Event) -> None:
        """An event that lacks a field is still counted, under the name `None`."""
        if isinstance(event, events.GateChecked):
            gate, status = str(or_none(lambda: event.gate)), or_none(lambda: event.status)
            if status in ("passed", "failed", "error"):
                self.checks[gate] += not or_none(lambda: event.reused)
            if status in ("failed", "error"):
                self.failures[gate] += 1
                self._note("gate", gate)
        elif isinstance(event, events.CallDenied):
            self._deny(event)
        elif isinstance(event, events.GateWaived):
            self.waivers[gate := str(or_none(lambda: event.gate))] += 1
            self._note("waiver", gate)
        elif isinstance(event, events.TransitionFired) and or_none(lambda: event.kind) in _BACK:
            source, target = or_none(lambda: event.source), or_none(lambda: event.target)
            self.reworks[str(source), str(target)] += 1
            self._note("rework", source, target)
        elif isinstance(event, events.AgentStarted):
            self.spending.begin(step := str(or_none(lambda: event.step)))
            self._note("cost", step)
        elif isinstance(event, events.AgentExited):
            step = str(or_none(lambda: event.step))
            try:
                self.spending.add(step, event.tokens, event.cost)
            except (KeyError, TypeError):
                self._note(UNREADABLE)
            self._note("cost", step)
        elif isinstance(event, events.RunObserved):
            self._note("observed")
        elif isinstance(event, events.CallObserved | events.MoveObserved):
            for mode, rule in self.observed.see(event):
                self._note("would", mode, rule)
        elif event.type == UNREADABLE:
            self._note(UNREADABLE)

    def _deny(self, call: Event) -> None:
        mode, rule = str(call.data.get("mode") or "none"), str(call.data.get("rule"))
        self.denials[mode, rule] += 1
        self._note("rule", mode, rule)

    def _note(self, kind: str, *names: object) -> None:
        self.runs.setdefault(figure_name(kind, *names), set()).add(self._run)

    def figures(self, states: dict[str, int]) -> Figures:
        return Figures(
            runs=sum(states.values()),
            states=states,
            gates=[
                {"gate": gate, "failures": failures, "checks": self.checks[gate]}
                for gate, failures in self.failures.most_common()
            ],
            rules=[
                {"mode": m, "rule": r, "denials": n} for (m, r), n in self.denials.most_common()
            ],
            reworks=[
                {"from": a, "to": b, "reworks": n} for (a, b), n in self.reworks.most_common()
            ],
            waivers=[{"gate": gate, "waivers": n} for gate, n in self.waivers.most_common()],
            waits=[
                {
                    "for": title,
                    "waits": len(times),
                    "seconds": round(sum(times), 3),
                    "median_seconds": round(median(times), 3),
                }
                for title, times in sorted(self.waits.items(), key=lambda item: -sum(item[1]))
            ],
            observed_runs=len(self.runs.get(figure_name("observed"), ())),
            observed=self.observed.rows(),
            unreadable=sorted(self.runs.get(figure_name(UNREADABLE), ())),
            costs=self._costs(),
            usage=self.spending.total.to_json() if self.spending.steps else None,
        )

    def _costs(self) -> list[dict[str, Any]]:
        steps = self.spending.steps
        return [
            {
                "step": step,
                "runs": len(self.runs[figure_name("cost", step)]),
                "text": steps[step].sentence(),
                **steps[step].to_json(),
            }
            for step in sorted(
                steps, key=lambda s: (-steps[s].against(MAX_COST), -steps[s].against(MAX_TOKENS))
            )
        ]
