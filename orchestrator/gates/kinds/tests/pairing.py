"""Finds, for each case of the baseline, the case that it is now."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Literal

from orchestrator.gates.reports.case import Case


@dataclass(frozen=True)
class Pair:
    """`by` says what the match rests on: a name that no other case has, an order, or a guess."""

    old: Case
    new: Case
    by: Literal["name", "order", "guess"]


class Pairing:
    def __init__(self, before: list[Case], now: list[Case]) -> None:
        self.pairs: list[Pair] = []
        self.gone, self.fresh = before, now  # those with no partner yet

    def match(
        self,
        olds: Iterable[Case],
        old_name: Callable[[Case], Hashable],
        new_name: Callable[[Case], Hashable] | None = None,
    ) -> None:
        """Pair these of the gone cases with fresh ones that go by the same name."""
        alike: dict[Hashable, tuple[list[Case], list[Case]]] = defaultdict(lambda: ([], []))
        for case in olds:
            alike[old_name(case)][0].append(case)
        for case in self.fresh if alike else ():
            alike[(new_name or old_name)(case)][1].append(case)
        found = [pair for before, now in alike.values() for pair in _pairs(before, now)]
        old, new = {pair.old for pair in found}, {pair.new for pair in found}
        self.pairs += found
        self.gone = [case for case in self.gone if case not in old]
        self.fresh = [case for case in self.fresh if case not in new]


def _pairs(before: list[Case], now: list[Case]) -> list[Pair]:
    if len(before) == len(now):
        twins = zip(before, now, strict=True)
        return [Pair(old, new, "name" if len(now) == 1 else "order") for old, new in twins]
    # One was added or removed, so the order says nothing. Those that ended alike go together.
    pairs, waiting = [], defaultdict(list)
    for new in reversed(now):
        waiting[new.outcome, new.origin].append(new)
    rest = []
    for old in before:
        if alike := waiting[old.outcome, old.origin]:
            pairs.append(Pair(old, alike.pop(), "guess"))
        else:
            rest.append(old)
    others = (new for alike in waiting.values() for new in alike)
    return pairs + [Pair(old, new, "guess") for old, new in zip(rest, others, strict=False)]
