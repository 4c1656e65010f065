"""Figures across runs: what fails, what is denied, what is redone, and who is waited for."""

from collections import Counter
from dataclasses import dataclass
from itertools import groupby
from statistics import median
from typing import Any

from orchestrator.audit.text import between
from orchestrator.journal import events
from orchestrator.journal.chain import now
from orchestrator.journal.filters import Filter
from orchestrator.journal.records import REFUSALS, Records

_ENDS_A_WAIT = (
    events.ApprovalGranted.TYPE,
    events.ApprovalRejected.TYPE,
    events.GateWaived.TYPE,
    events.TransitionFired.TYPE,
    events.RunClosed.TYPE,
)
_COUNTED = (*_ENDS_A_WAIT, *REFUSALS, events.ApprovalRequested.TYPE, events.GateChecked.TYPE)


class Waits:
    """One run's waits: from a request that blocks the agent to the answer, or the next move."""

    def __init__(self) -> None:
        self._over: list[tuple[str, float]] = []
        self._open: tuple[str, str] | None = None

    def see(self, type: str, time: str, data: dict[str, Any]) -> None:
        if type == events.ApprovalRequested.TYPE and data.get("blocking") and not self._open:
            self._open = str(data.get("title")), time
        elif type in _ENDS_A_WAIT and self._open:
            self._over.append((self._open[0], between(self._open[1], time)))
            self._open = None

    def all(self) -> list[tuple[str, float]]:
        """What each was for, and its seconds. One that still lasts counts up to now."""
        lasting = [(self._open[0], between(self._open[1], now()))] if self._open else []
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
        for _, type, time, data in rows:
            waits.see(type, time, data)
            tally.see(type, data)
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

    def see(self, type: str, data: dict[str, Any]) -> None:
        gate, status = str(data.get("gate")), data.get("status")
        if type == events.GateChecked.TYPE and status in ("passed", "failed", "error"):
            self.checks[gate] += not data.get("reused")
            self.failures[gate] += status != "passed"
        elif type in REFUSALS:
            self.denials[str(data.get("mode") or "none"), str(data.get("rule"))] += 1
        elif type == events.GateWaived.TYPE:
            self.waivers[gate] += 1
        elif type == events.TransitionFired.TYPE and data.get("kind") in ("rework", "reopen"):
            self.reworks[str(data.get("from")), str(data.get("to"))] += 1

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
