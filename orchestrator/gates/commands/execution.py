"""One run of a gate's command: what is asked for, and what it gave."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from orchestrator.journal.chain import digest
from orchestrator.journal.masking import mask


@dataclass(frozen=True)
class Recipe:
    """What is to be run. `details` is JSON for all else that shapes the execution."""

    tree: str
    cwd: str
    command: str
    env: Mapping[str, str]
    details: object
    # What is installed outside the project. None if the execution is not to serve another round.
    installed: Callable[[], list[str]] | None

    @property
    def key(self) -> str:
        return digest([self.tree, self.cwd, self.command, self.env, self.details])


@dataclass(frozen=True)
class Execution:
    """All that one run of a command gave."""

    exit_code: int
    output: str
    reports: list[bytes]
    coverage: list[bytes] = field(default_factory=list)
    run: str | None = None  # the run that made it, if it comes from the shelf

    def may_hold_a_secret(self, known: list[str]) -> bool:
        """The report of a clean execution has little but names, which only look like secrets."""
        parts = (self.output.encode(errors="replace"), *self.reports, *self.coverage)
        if any(os.fsencode(secret) in part for secret in known for part in parts):
            return True
        failures = (report.decode(errors="replace") for report in self.reports if self.exit_code)
        return any(mask(text) != text for text in (self.output, *failures))


# Gives a recipe's execution, and calls the function only if there is none yet.
Once = Callable[[Recipe, Callable[[], Execution]], Execution]


def once_in_memory() -> Once:
    """For checks outside a run, which take nothing from the shelf and leave nothing on it."""
    made: dict[str, Execution] = {}
    return lambda recipe, execute: made.get(recipe.key) or made.setdefault(recipe.key, execute())
