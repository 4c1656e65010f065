"""One test's result, whichever runner reported it."""

from dataclasses import dataclass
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

    @property
    def id(self) -> str:
        return "::".join(filter(None, (self.group, *self.titles)))

    @property
    def failing(self) -> bool:
        return self.outcome in ("failed", "broken")
