"""What is wrong with a definition, and where."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path

from orchestrator.definitions.rules import RULES, Severity
from orchestrator.errors import BadInput

# The most problems that one error message lists. `modegate check` lists them all.
_MOST_SHOWN = 50
# Comparing each misspelling with every name would be quadratic in a workflow of thousands of steps.
_MOST_COMPARED = 200


@dataclass(frozen=True, order=True)
class Problem:
    file: str
    line: int
    column: int
    rule: str
    message: str
    excerpt: str = field(compare=False)
    path: Path = field(compare=False)

    @property
    def severity(self) -> Severity:
        return RULES[self.rule][0]

    def within(self, what: str) -> "Problem":
        """For a file whose name may not say what it is."""
        return replace(self, message=f"in {what}, {self.message}")

    def __str__(self) -> str:
        location = f"{self.file}:{self.line}:{self.column}"
        return f"{location}: {self.severity}: {self.message} [{self.rule}]"


class DefinitionError(BadInput):
    """Definitions that cannot be used, with all of their errors."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = sorted(set(problems))
        lines = [str(problem) for problem in self.problems[:_MOST_SHOWN]]
        if len(self.problems) > _MOST_SHOWN:
            lines.append(f"and {len(self.problems) - _MOST_SHOWN} more: run `modegate check`")
        super().__init__("\n".join(lines))


class NotFound(BadInput):
    """No mode or workflow has this name."""

    def __init__(self, kind: str, name: str, known: Collection[str]) -> None:
        super().__init__(f"There is no {kind} '{name}'{hint(name, known)}")


def errors(problems: Iterable[Problem]) -> list[Problem]:
    return [problem for problem in problems if problem.severity == "error"]


def nearest(name: str, known: Collection[str], cutoff: float = 0.7) -> str | None:
    if len(known) > _MOST_COMPARED:
        return None
    folded = {candidate.casefold(): candidate for candidate in known}
    matches = get_close_matches(name[:100].casefold(), folded, n=1, cutoff=cutoff)
    return folded[matches[0]] if matches else None


def hint(name: str, known: Collection[str]) -> str:
    """The end of a message: the likely intended name, or else the choices if they are few."""
    if match := nearest(name, known):
        return f"; did you mean '{match}'?"
    return f"; choose from {', '.join(sorted(known))}" if 0 < len(known) <= 25 else ""


def route(names: list[str]) -> str:
    """A path through a graph as `a -> b -> c`. The middle of a long path is left out."""
    if len(names) > 20:
        names = [*names[:10], f"({len(names) - 15} more)", *names[-5:]]
    return " -> ".join(names)
