"""All that the driver knows of an agent: how to start one, and how to read what it printed."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from orchestrator.gates.commands.process import excerpt
from orchestrator.journal.snapshot import ConfigSpec, ModeSpec

SHOWN_LINES = 5
_TOOL_REPLY = re.compile(r"^\{\n(?:  .*\n)+\}$", re.MULTILINE)  # as `modegate tool` prints one
_USAGE = re.compile(r'^[ \t]*\{.*"usage".*\}\s*$', re.MULTILINE)
_MOST = 10**15


@dataclass(frozen=True)
class Report:
    """What an agent reported. `fault` is a set-up problem that another attempt would not fix."""

    last_words: Sequence[str] = ()
    tokens: dict[str, int] | None = None
    cost: float | None = None
    fault: str | None = None


class Agent(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def model(self) -> str | None: ...

    @property
    def hooked(self) -> bool:
        """Whether a hook judges the agent's calls, and gives it guidance and the `mode` tool."""

    @property
    def reports(self) -> Sequence[str]:
        """The budgets, `max_cost` and `max_tokens`, whose measure it is known to report."""

    def at(self, root: Path) -> "Agent":
        """The same agent in another worktree. Raises `Refused` if it would have no hook there."""

    def command(self, modes: Sequence[ModeSpec], config: ConfigSpec) -> list[str]:
        """A program that reads its prompt from stdin, with the permissions that the modes need."""

    def stdin(self, prompt: str) -> str:
        """The prompt, in a form in which the host takes none of it as a command to itself."""

    def report(self, output: str, since: float) -> Report:
        """`since` is when the agent started, by the wall clock."""


@dataclass(frozen=True)
class CommandAgent:
    """Any program. Nothing sees its calls, so only the gates check it."""

    script: str
    name = "command"
    model = None
    hooked = False
    reports = ()

    def at(self, root: Path) -> "CommandAgent":
        return self

    def command(self, modes: Sequence[ModeSpec], config: ConfigSpec) -> list[str]:
        return ["/bin/sh", "-c", self.script]

    def stdin(self, prompt: str) -> str:
        return prompt

    def report(self, output: str, since: float) -> Report:
        """Of the lines that give its usage, the last counts."""
        lines = {line: usage for line in _USAGE.findall(output) if (usage := _usage_in(line))}
        last = next((lines[n] for n in reversed(_USAGE.findall(output)) if n in lines), Report())
        rest = _USAGE.sub(lambda line: "" if line[0] in lines else line[0], output)
        words = last_lines(_TOOL_REPLY.sub(_unless_refusal, rest))
        return Report(words, last.tokens, last.cost)


def _usage_in(line: str) -> Report | None:
    try:
        said = json.loads(line)
    except (RecursionError, ValueError):
        return None
    if said.get("type") != "usage":
        return None
    given = said["tokens"] if isinstance(said.get("tokens"), dict) else {}
    return reported(given.get("input"), given.get("output"), said.get("cost"))


def reported(sent: Any, received: Any, cost: Any = None, said: str = "") -> Report:
    """What is no sound amount is unknown: it must not count as nothing, or lower a total."""
    sent, received, cost = (
        each if type(each) in (int, float) and 0 <= each <= _MOST else None
        for each in (sent, received, cost)
    )
    tokens = None if None in (sent, received) else {"input": int(sent), "output": int(received)}
    return Report(last_lines(said), tokens, None if cost is None else float(cost))


def _unless_refusal(reply: re.Match[str]) -> str:
    """A refused artifact's reply is mostly its schema. The problems are shown from the record."""
    return "" if '"invalid_artifact"' in reply[0] and '"schema": {' in reply[0] else reply[0]


def last_lines(output: str) -> list[str]:
    return excerpt(output[-10_000:], SHOWN_LINES)
