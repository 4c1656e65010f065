"""What the detectors hand to `modegate init`: a project's members, and guesses at their checks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

Entry = dict[str, Any]  # a gate's settings, as the config has them
# When a check is written. One that the project names is written even if it cannot run yet. One
# that it only has settings for must run, and one that it never mentions must also pass.
Adopt = Literal["always", "if it runs", "if it passes"]


@dataclass(frozen=True)
class Guess:
    """One check, with the ways to run it. The first way that works is written."""

    kind: Literal["tests", "lint"]
    name: str
    ways: Sequence[Entry]
    adopt: Adopt = "always"


@dataclass
class Member:
    """A folder with a manifest. Every path is relative to the repository's root, which is ''."""

    folder: str
    language: str
    sources: tuple[str, ...]  # the suffixes of its code
    set_up: str  # what a person does so that its checks can run
    guesses: list[Guess] = field(default_factory=list)
    needs: set[str] = field(default_factory=set)  # the folders of the members that it depends on
    workspace: str | None = None  # the folder whose lock file and settings it shares
    no_coverage: str = ""  # why its tests may give no coverage report
    has_tests: bool = True
    builds: str = ""  # what must run before its tests, as the start of a command

    def test(self, *ways: Entry) -> None:
        self.guesses.append(Guess("tests", "", ways))

    def lint(self, name: str, run: str, adopt: Adopt = "always", **options: Any) -> None:
        self.guesses.append(Guess("lint", name, [{"run": run, **options}], adopt))


def by_exit_code(command: str) -> Entry:
    return {"run": command, "exit_code_only": True}


def has_coverage(entry: Mapping[str, Any]) -> bool:
    """Whether a test command also writes a coverage report."""
    texts = (entry.get("run") or "", *(entry.get("env") or {}).values())
    return bool(entry.get("coverage")) or any("{coverage}" in text for text in texts)
