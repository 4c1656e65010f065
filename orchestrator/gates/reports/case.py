"""One test's result, whichever runner reported it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

# `broken` means that the test's body never ran: its file did not load, or its set-up failed.
Outcome = Literal["passed", "failed", "broken", "skipped"]


@dataclass(frozen=True)
class Case:
    """`titles` run from the outermost class or group to the test; a whole file has none."""

    group: str  # the test's file where the report names it, else its package or suite
    titles: tuple[str, ...]
    outcome: Outcome
    message: str = ""
    origin: str = ""  # the file in a failure's stack, where the report names no other
    trace: str = ""  # all that the report says of a failure, if that is more than the message
    twin: int = 0  # how many cases before it in the report have the same id

    @property
    def id(self) -> str:
        return "::".join(filter(None, (self.group, *self.titles)))

    @property
    def failing(self) -> bool:
        return self.outcome in ("failed", "broken")


def numbered(cases: Iterable[Case]) -> list[Case]:
    """The cases, each with its `twin` set, so that no two are equal."""
    seen: Counter[str] = Counter()
    result = []
    for case in cases:
        result.append(replace(case, twin=seen[case.id]) if seen[case.id] else case)
        seen[case.id] += 1
    return result
