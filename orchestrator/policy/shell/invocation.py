"""One program with its arguments, and the ways in which an argument can have an effect."""

from __future__ import annotations

import os

from orchestrator.policy import sensitive
from orchestrator.policy.effects import CONTROL, EXECUTE, ON_PATHS, READ, WRITE, lineage
from orchestrator.policy.shell import patterns
from orchestrator.policy.shell.effect_log import is_stream
from orchestrator.policy.shell.state import MAX_PATH
from orchestrator.policy.shell.values import ANY, NUMBER, known, shown

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from orchestrator.policy.shell.interface import Shell
    from orchestrator.policy.shell.table import Parsed

_VERSIONED = ("python", "pypy", "pip", "perl", "ruby", "php", "lua")
_MAX_FILE = 1024 * 1024
# Tools are often told to skip `.git`; only these parts of it hold rules.
_RULES = (*(name for name in sensitive.PROTECTED if name != ".git"), ".git/config", ".git/hooks")


class Invocation:
    __slots__ = ("args", "line", "name", "shell")

    def __init__(self, shell: Shell, name: str, args: list[str]) -> None:
        self.shell = shell
        self.name = name
        self.args = args
        self.line = shown(" ".join([name, *args]))
        shell.spend(len(self.line) // 16)

    @property
    def program(self) -> str:
        """The name, without the version that `python3.12` or `pip3` carries."""
        plain = self.name.rstrip("0123456789.")
        return plain if plain in _VERSIONED else self.name

    def pairs(self) -> Iterator[tuple[str, str]]:
        """Each argument with the one after it."""
        return zip(self.args, self.args[1:], strict=False)

    def with_args(self, args: list[str]) -> Invocation:
        return Invocation(self.shell, self.name, args)

    def paths(self, argument: str) -> list[str]:
        return self.shell.log.paths(argument, self.shell.state.folders)

    def is_folder(self, argument: str) -> bool:
        return any(map(self.shell.log.is_folder, self.paths(argument)))

    def exists(self, argument: str) -> bool:
        return any(map(os.path.lexists, self.paths(argument)))

    def stored(self, argument: str) -> str | None:
        """The text that this same command redirected into a file, if any."""
        return self.shell.log.stored(self.paths(argument))

    def script_and_files(self, parsed: Parsed) -> tuple[str, list[str]]:
        """The script and the files of sed or awk. Flags give the script, or the first operand."""
        files = parsed.operands
        texts = [
            self.content(value) if role == "read" else value
            for role, value in parsed.values
            if role != "text"
        ]
        if not texts:
            texts, files = files[:1], files[1:]
        return "\n".join(texts).replace(NUMBER, "1"), files

    def content(self, argument: str) -> str:
        """The text of a file: what this command put there, or else what is there now."""
        if argument in ("-", "/dev/stdin"):
            return self.shell.stdin or ANY
        if (stored := self.stored(argument)) is not None:
            return stored
        path = self.paths(argument)[-1]
        if len(self.paths(argument)) > 1 or not known(path) or path.startswith(("/dev/", "/proc/")):
            return ANY
        if not os.path.isfile(path) or os.path.getsize(path) > _MAX_FILE:
            return ANY
        try:
            with open(path, encoding="utf-8", errors="replace") as file:
                text = file.read(_MAX_FILE)
        except OSError:
            return ANY
        self.shell.spend(len(text) // 16)
        return text

    def does(self, capability: str) -> None:
        """Logs a capability. Its target is the command line, or unknown if it takes a path."""
        self.shell.log.add(capability, None if capability in ON_PATHS else self.line)
        self.shell.log.note_words(self.line, (self.name, *self.args))

    def lists(self) -> None:
        """Logs that the program shows names or metadata, but no file's content."""
        self.does(READ)

    def reads(self, argument: str) -> None:
        for path in self.paths(argument) if argument not in ("-", "") else ():
            self.shell.log.touch(READ, path, os.path.isdir(path))

    def writes(self, argument: str) -> None:
        for path in self.paths(argument) if argument else ():
            self.shell.log.touch(WRITE, path)

    def writes_tree(self, argument: str) -> None:
        """Logs that the program moves, deletes or changes the path and everything below it."""
        for path in self.paths(argument) if argument else ():
            self.shell.log.touch(WRITE, path, not os.path.isfile(path))

    def writes_into(self, argument: str) -> None:
        """Logs that the program writes files with unknown names below a folder."""
        here = os.path.join(self.shell.state.folder, "")
        for path in self.paths(argument):
            if _holds(path, here):
                # Log a write to an unknown path, which a person can be asked about. A write to
                # the whole folder could cover protected paths, and so be denied outright.
                self.shell.log.add(WRITE)
            else:
                self.shell.log.touch(WRITE, path, not os.path.isfile(path))

    def edits(self, argument: str) -> None:
        """Logs a formatter's operand. Changes below a folder are left for the scope gate."""
        if not known(argument) or self.is_folder(argument) or not self.exists(argument):
            self.uses(argument)
        else:
            self.writes(argument)

    def makes_folder(self, argument: str) -> None:
        for path in self.paths(argument):
            self.shell.log.make_folder(path)

    def matches(self, pattern: str) -> None:
        """Logs a filter on names, such as `--include=.env`, as a read of what it selects."""
        if not pattern.startswith("!"):
            sample = pattern.replace("**/", "").replace("*", "")
            self.reads(sample)
            for name in self.globbed(pattern)[:64]:
                self.reads(name)

    def globbed(self, pattern: str) -> list[str]:
        marked = pattern.translate(patterns.AS_GLOB)
        return self.shell.lister.glob(marked, self.shell.state.folders)

    def uses(self, argument: str) -> None:
        """Logs an argument of a program that may do anything with it.

        A file that the argument names counts as read. A path that holds rules or Modegate's state
        counts as written.
        """
        candidate = argument.partition("=")[2] if argument.startswith("-") else argument
        if not candidate or "\n" in candidate or not known(candidate):
            return
        for path in self.paths(candidate.removeprefix("file:").removeprefix("@")):
            if holds_rules(path):
                self.shell.log.touch(WRITE, path)
            elif os.path.isfile(path) and not is_stream(path):
                self.shell.log.touch(READ, path)

    def executes(self, script: str) -> None:
        """Logs the script that an interpreter runs. It is only read, even where it holds rules."""
        for path in filter(known, self.paths(script)):
            if os.path.isfile(path) and not is_stream(path):
                self.shell.log.touch(READ, path)

    def installs(self, package: str) -> None:
        """Replacing or removing Modegate would change the code that enforces the rules (G6)."""
        name = os.path.basename(package).lower()
        if name.startswith("modegate") and not name[8:9].isalpha():
            self.does(CONTROL)

    def runs(self, words: list[str], same_shell: bool = False) -> str:
        before = self.shell.state
        printed = self.shell.run_program(words) if words else ""
        if not same_shell:
            self.shell.state = before
        return printed

    def launches(self, words: list[str], exempt: tuple[str, ...] = ()) -> None:
        """Runs a program whose name may resolve to anything, so it never counts as only a read."""
        with self.shell.log.collecting() as found:
            self.runs(words)
        capabilities = {name for effect in found for name in lineage(effect.capability)}
        if capabilities.isdisjoint((EXECUTE, *exempt)):
            self.shell.log.add(EXECUTE, " ".join(words))

    def enter(self, folder: str) -> None:
        """Changes folder for a flag such as -C. `dispatch` restores the folder afterwards."""
        folders = (os.path.normpath(path) if known(path) else ANY for path in self.paths(folder))
        self.shell.state = self.shell.state.in_folders(tuple(folders))


def _holds(folder: str, path: str) -> bool:
    return path.startswith(os.path.join(os.path.normpath(folder), ""))


def holds_rules(path: str) -> bool:
    """Whether a path is in Modegate's state folder, or among the settings that govern an agent."""
    from orchestrator.journal.home import state_home

    if len(path) > MAX_PATH or not known(path):
        return False
    resolved = os.path.realpath(path) + "/"
    lowered = resolved.lower()  # the disk may ignore case
    return _holds(state_home(), resolved) or any(f"/{name.lower()}/" in lowered for name in _RULES)


def worktree(folder: str) -> str:
    """The top of the repository that a folder lies in, or the folder itself if there is none."""
    candidate = folder
    while known(candidate) and candidate != os.path.dirname(candidate):
        if os.path.lexists(os.path.join(candidate, ".git")):
            return candidate
        candidate = os.path.dirname(candidate)
    return folder
