"""One run of a gate's command: what is asked for, and what it gave."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Recipe:
    """What is to be run. `details` is JSON for all else that shapes the execution."""

    tree: str
    cwd: str
    command: str
    env: Mapping[str, str]
    details: object
    across_runs: bool


@dataclass(frozen=True)
class Execution:
    """All that one run of a command gave."""

    exit_code: int
    output: str
    reports: list[bytes]
    coverage: list[bytes] = field(default_factory=list)
    run: str | None = None  # the run that made it, if it comes from the shelf

    def holds(self, texts: list[str]) -> bool:
        parts = (self.output.encode(errors="replace"), *self.reports, *self.coverage)
        return any(os.fsencode(text) in part for text in texts for part in parts)


# Gives a recipe's execution, and calls the function only if there is none yet.
Once = Callable[[Recipe, Callable[[], Execution]], Execution]
