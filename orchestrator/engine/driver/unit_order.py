"""Which of a plan's units can be built now."""

import re
from collections.abc import Iterator, Sequence
from itertools import product

from orchestrator.definitions.artifacts import Plan
from orchestrator.policy.patterns import has_wildcard, matches, name_matches, names_in


class UnitOrder:
    def __init__(self, plan: Plan) -> None:
        units = plan.ordered()
        self._needs = {unit.id: unit.needs for unit in units}
        self._files = {unit.id: unit.files for unit in units}
        self._behind = dict.fromkeys(self._needs, 0)  # the longest chain that waits for each
        for unit in reversed(units):
            for need in unit.needs:
                self._behind[need] = max(self._behind[need], self._behind[unit.id] + 1)
        self._held_by: dict[str, str] = {}
        self._free: set[str] = set()

    def ready(self, left: Sequence[str]) -> Iterator[str]:
        """Of the units that are `left`, in the plan's order. The longest chain's comes first.

        Units that share a file keep that order, so each begins from the other's work.
        """
        places = {unit: place for place, unit in enumerate(left)}
        met = (unit for unit in left if places.keys().isdisjoint(self._needs[unit]))
        for unit in sorted(met, key=lambda unit: -self._behind[unit]):
            if unit not in self._free and self._held_by.get(unit) not in places:
                earlier = (left[place] for place in reversed(range(places[unit])))
                if holder := next((each for each in earlier if self._share(unit, each)), None):
                    self._held_by[unit] = holder
                else:
                    self._free.add(unit)
            if unit in self._free:
                yield unit

    def _share(self, one: str, other: str) -> bool:
        return any(may_overlap(*pair) for pair in product(self._files[one], self._files[other]))


def may_overlap(one: str, other: str) -> bool:
    """Whether some file could match both patterns. In doubt, it could."""
    if _is_a_file(one) or _is_a_file(other):
        return matches(one, other) or matches(other, one)
    ours, theirs = _names(one), _names(other)
    seen, pending = set(), [(0, 0)]
    while pending:
        if (at := pending.pop()) in seen:
            continue
        seen.add(at)
        here, there = at
        mine, yours = ours[here : here + 1], theirs[there : there + 1]
        if not (mine or yours):
            return True
        if ["**"] in (mine, yours):  # it ends here, or it takes the other's name
            pending += [(here + len(mine), there), (here, there + len(yours))]
        elif mine and yours and _may_be_one_name(mine[0], yours[0]):
            pending.append((here + 1, there + 1))
    return False


def _is_a_file(pattern: str) -> bool:
    return not has_wildcard(pattern) and re.search(r"[^/.]\.\w+$", pattern) is not None


def _names(pattern: str) -> list[str]:
    """A pattern that may name a folder covers all below it."""
    names = names_in(pattern)
    ends = names and not pattern.endswith("/") and any(mark in names[-1] for mark in "*?")
    return names if ends else [*names, "**"]


def _may_be_one_name(one: str, other: str) -> bool:
    if not (has_wildcard(one) and has_wildcard(other)):
        return name_matches(one, other) or name_matches(other, one)
    starts = sorted((re.split(r"[*?\[{]", name)[0] for name in (one, other)), key=len)
    ends = sorted((re.split(r"[*?\]}]", name)[-1] for name in (one, other)), key=len)
    return starts[1].startswith(starts[0]) and ends[1].endswith(ends[0])
