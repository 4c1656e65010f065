"""Figures across runs: failed gates, denied calls, reworks, waivers and waits for people."""

from collections import Counter
from dataclasses import dataclass
from itertools import groupby
from statistics import median
from typing import Any

from orchestrator.audit.reading.damaged import or_none
from orchestrator.audit.text import seconds_between
from orchestrator.journal import events
from orchestrator.journal.chain import Event, now
from orchestrator.journal.filters import Filter
from orchestrator.journal.records import DENIALS, Records

_ENDS_A_WAIT = (
    events.ApprovalGranted,
    events.ApprovalRejected,
    events.GateWaived,
    events.TransitionFired,
    events.RunClosed,
)
_BACK = ("rework", "reopen")  # the moves that count as rework
_COUNTED = (*_ENDS_A_WAIT, *DENIALS, events.ApprovalRequested, events.GateChecked)


class Waits:
    """The times that one run waited for a person.

    A wait begins with a request that blocks the agent. It ends with an answer, a waiver, a move or
    the end of the run.
    """

    def __init__(self) -> None:
        self._over: list[tuple[str, float]] = []
        self._open: tuple[str, str] | None = None  # the request's title and time

    def see(self, event: Event) -> None:
        if self._open and isinstance(event, _ENDS_A_WAIT):
            self._over.append((self._open[0], seconds_between(self._open[1], event.time)))
            self._open = None
        elif not self._open and isinstance(event, events.ApprovalRequested):
            self._begin(event)

    def _begin(self, request: events.ApprovalRequested) -> None:
        if or_none(lambda: request.blocking):
            self._open = str(or_none(lambda: request.title)), request.time

    def all(self) -> list[tuple[str, float]]:
        """Each wait's title and seconds. A wait that has not ended counts up to now."""
        lasting = [(self._open[0], seconds_between(self._open[1], now()))] if self._open else []
        return self._over + lasting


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


def figures_of(records: Records, chosen: Filter) -> Figures:
    tally = _Tally()
    for _, rows in groupby(records.across(chosen, _COUNTED), key=lambda row: row[0]):
        waits = Waits()
        for _, event in rows:
            waits.see(event)
            tally.see(event)
        for title, seconds in waits.all():
            tally.waits.setdefault(title, []).append(seconds)
    return tally.figures(records.count(chosen))


class _Tally:
    def __init__(self) -> None:
        self.checks: Counter[str] = Counter()
        self.failures: Counter[str] = Counter()
        self.waivers: Counter[str] = Counter()
        self.denials: Counter[tuple[str, str]] = Counter()
        self.reworks: Counter[tuple[str, str]] = Counter()
        self.waits: dict[str, list[float]] = {}

    def see(self, event: Event) -> None:
        """An event that lacks a field is still counted, under the name `None`."""
        if isinstance(event, events.GateChecked):
            gate, status = str(or_none(lambda: event.gate)), or_none(lambda: event.status)
            if status in ("passed", "failed", "error"):
                self.checks[gate] += not or_none(lambda: event.reused)
                self.failures[gate] += status != "passed"
        elif isinstance(event, DENIALS):
            mode, rule = or_none(lambda: event.mode), or_none(lambda: event.rule)
            self.denials[str(mode or "none"), str(rule)] += 1
        elif isinstance(event, events.GateWaived):
            self.waivers[str(or_none(lambda: event.gate))] += 1
        elif isinstance(event, events.TransitionFired) and or_none(lambda: event.kind) in _BACK:
            source, target = or_none(lambda: event.source), or_none(lambda: event.target)
            self.reworks[str(source), str(target)] += 1

    def figures(self, states: dict[str, int]) -> Figures:
        return Figures(
            runs=sum(states.values()),
            states=states,
            gates=[
                {"gate": gate, "failures": failures, "checks": self.checks[gate]}
                for gate, failures in self.failures.most_common()
                if failures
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
        )
