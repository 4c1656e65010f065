"""What is known of a shell at one point in a command: its folder and its variables."""

from __future__ import annotations

import os

from orchestrator.policy.shell.syntax import Unreadable
from orchestrator.policy.shell.values import ANY, BREAK, NAME, NUMBER, numeric

MAX_FOLDERS = 8
MAX_FACTS = 512
MAX_PATH = 4096
MAX_VALUE = 64 * 1024
# The variables that are read from the hook's environment, because hosts give the agent's shell the
# same values.
_INHERITED = ("HOME", "USER", "TMPDIR", "MODEGATE_HOME", "CLAUDE_PROJECT_DIR", "VIRTUAL_ENV")
_NUMERIC = ("?", "$", "!", "#", "RANDOM", "SECONDS", "LINENO", "UID", "EUID", "PPID", "PIPESTATUS")


class State:
    """A state is immutable, so a branch or a subshell can save one by keeping a reference.

    `folders` are the possible working folders; ANY is among them if one is unknown. `facts` holds
    variables by name. It holds everything else under keys that no variable can have, such as
    `export NAME`.
    """

    __slots__ = ("facts", "folders")

    def __init__(self, folders: tuple[str, ...], facts: dict[str, str]) -> None:
        followed = len(folders) <= MAX_FOLDERS and max(map(len, folders)) <= MAX_PATH
        self.folders = folders if followed else (ANY,)
        self.facts = facts

    @property
    def folder(self) -> str:
        return self.folders[0] if len(self.folders) == 1 else ANY

    def value(self, name: str) -> str:
        if name.isdigit() and name != "0":
            return self._positional(int(name[:9]))
        if name in self.facts:
            return self.facts[name]
        if name == "PWD":
            return self.folder
        if name in _NUMERIC:
            return NUMBER
        if name in _INHERITED or name.startswith("XDG_"):
            return os.environ.get(name) or ("/tmp" if name == "TMPDIR" else ANY)
        return ANY

    def _positional(self, number: int) -> str:
        values = self.facts.get("@", ANY).split(BREAK)[:number]
        if any(ANY in value or NAME in value for value in values[:-1]):
            return ANY  # an unknown value may be several words, or none
        return values[-1] if len(values) == number or values[-1] in (ANY, NAME) else ""

    def setting(self, facts: dict[str, str]) -> State:
        if len(self.facts) > MAX_FACTS:
            raise Unreadable
        kept = {key: value if len(value) <= MAX_VALUE else ANY for key, value in facts.items()}
        return State(self.folders, self.facts | kept)

    def without(self, *keys: str) -> State:
        return State(self.folders, {k: v for k, v in self.facts.items() if k not in keys})

    def in_folders(self, folders: tuple[str, ...]) -> State:
        return State(folders, self.without("PWD").facts)

    def for_child(self) -> State:
        """What a shell started from this one inherits."""
        facts = {}
        for key, certainty in self.facts.items():
            if key.startswith("export "):
                name = key.removeprefix("export ")
                facts[key] = certainty
                facts[name] = ANY if certainty == ANY else self.value(name)
        return State(self.folders, facts)

    def merged(self, other: State | None) -> State:
        """What is known if either this state or the other may hold."""
        if other is None or other is self:
            return self
        facts = self.facts
        if facts is not other.facts:
            keys = facts.keys() | other.facts.keys()
            facts = {key: _either(self.facts.get(key), other.facts.get(key)) for key in keys}
        folders = tuple(dict.fromkeys(self.folders + other.folders))
        # Once the folder is wholly unknown it stays unknown, or the analysis of a loop would never
        # end.
        return State((ANY,) if (ANY,) in (self.folders, other.folders) else folders, facts)

    def same_as(self, other: State) -> bool:
        return self.facts == other.facts and set(self.folders) == set(other.folders)


def _either(one: str | None, other: str | None) -> str:
    if one is None or other is None:
        return NUMBER if (value := one or other) and numeric(value) else ANY
    if one == other:
        return one
    return NUMBER if one and other and numeric(one + other) else ANY
