"""All that the driver knows of an agent: how to start one, and how to read what it printed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from orchestrator.gates.commands.process import excerpt
from orchestrator.journal.snapshot import ConfigSpec, ModeSpec

SHOWN_LINES = 5
_TOOL_REPLY = re.compile(r"^\{\n(?:  .*\n)+\}$", re.MULTILINE)  # as `modegate tool` prints one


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

    def command(self, modes: Sequence[ModeSpec], config: ConfigSpec) -> list[str]:
        return ["/bin/sh", "-c", self.script]

    def stdin(self, prompt: str) -> str:
        return prompt

    def report(self, output: str, since: float) -> Report:
        return Report(last_lines(_TOOL_REPLY.sub(_unless_refusal, output)))


def _unless_refusal(reply: re.Match[str]) -> str:
    """A refused artifact's reply is mostly its schema. The problems are shown from the record."""
    return "" if '"invalid_artifact"' in reply[0] and '"schema": {' in reply[0] else reply[0]


def last_lines(output: str) -> list[str]:
    return excerpt(output[-10_000:], SHOWN_LINES)
