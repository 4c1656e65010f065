"""Reads the program table in `data/`, and fits a program's arguments to a row.

docs/contributing.md describes the rows. Only those of a program that is being judged are parsed.
"""

from __future__ import annotations

import os
from functools import cached_property

from orchestrator.policy.shell.values import ANY, NAME, NUMBER

FILES = ("files.txt", "git.txt", "development.txt", "services.txt", "publishing.txt")
# Operands with these roles are a command, so options end where they begin.
COMMAND_ROLES = ("run", "launch", "shell", "remote")
_OPTIONAL = "?"
_DRY = ("", "true", "client")  # and not `--dry-run=false`
_DIGITS = "0123456789" + NUMBER

_lines: dict[str, list[str]] = {}
_rows: dict[str, list[Row]] = {}


class Row:
    """One row: `program subcommand -selecting-flag | capabilities | operand roles | flags`.

    A cell is parsed when it is first needed, because a command uses few of its program's rows.
    """

    def __init__(self, line: str) -> None:
        names, self._capabilities, self._operands, self._flags = line.split(" |")
        self._names = names.split()
        self.subcommands = [word.split(",") for word in self._names[1:] if word[0] != "-"]

    @cached_property
    def selectors(self) -> list[str]:
        return [flag for word in self._names if word[0] == "-" for flag in word.split(",")]

    @cached_property
    def capabilities(self) -> list[str]:
        return [name for name in self._capabilities.split() if name != "-"]

    @cached_property
    def operands(self) -> list[str]:
        return self._operands.split()

    @cached_property
    def flags(self) -> dict[str, str]:
        """The roles of each flag's values. A flag that takes no value has an empty string."""
        return dict.fromkeys(self.selectors, "") | _parse_flags(self._flags.split())

    def role(self, index: int) -> str:
        return self.operands[min(index, len(self.operands) - 1)]


def _parse_flags(entries: list[str]) -> dict[str, str]:
    flags: dict[str, str] = {}
    for entry in entries:
        if entry[0] == "@":
            flags |= rows(entry)[0].flags
            continue
        names, equals, role = entry.partition("=")
        if names[-1] == _OPTIONAL:
            names, role = names[:-1], _OPTIONAL
        spellings = [f"-{c}" for c in names[2:-1]] if names[1:2] == "[" else names.split(",")
        flags |= dict.fromkeys(spellings, role or ("text" if equals else ""))
    return flags


def lines_of(file: str) -> list[str]:
    if file not in _lines:
        with open(os.path.join(os.path.dirname(__file__), "data", file), encoding="utf-8") as data:
            joined = data.read().replace("\n  ", " ")
        _lines[file] = [line for line in joined.split("\n") if line and line[0] != "#"]
    return _lines[file]


def rows(program: str) -> list[Row]:
    """A program's rows, in the order written. All of them must be in one file."""
    if program not in _rows:
        for file in FILES:
            lines = (line for line in lines_of(file) if program in line)
            if found := [Row(x) for x in lines if program in x.partition(" ")[0].split(",")]:
                _rows[program] = found
                break
    return _rows.get(program, [])


class Parsed:
    """Arguments as a row reads them, by the rules of GNU getopt."""

    __slots__ = ("after_dashes", "flags", "operands", "row", "unknown", "unlisted", "values")

    def __init__(self, row: Row, args: list[str]) -> None:
        self.row = row
        self.flags: dict[str, str] = {}  # each flag that was given, with its last value
        self.values: list[tuple[str, str]] = []  # role and value
        self.operands: list[str] = []
        self.after_dashes = len(args)  # how many operands come before `--`
        self.unlisted = False
        self.unknown = False  # some argument may turn out to be a flag
        self._read(args[::-1])

    @property
    def selected(self) -> bool:
        if "--dry-run" in self.row.selectors and self.flags.get("--dry-run", "") not in _DRY:
            return False
        return not self.row.selectors or any(flag in self.flags for flag in self.row.selectors)

    @property
    def fits(self) -> bool:
        row, count = self.row, len(self.operands)
        surplus = count > 0 and row.role(count - 1) == "none"
        # A list of names may expand to several operands, as in `uniq $(ls)`, and a later operand
        # may have a role that writes.
        spills = count > 0 and NAME in self.operands[-1] and row.role(count - 1) != row.role(count)
        doubtful = self.unknown or (spills and row.role(count) in ("write", "none"))
        return not (self.unlisted or surplus or (doubtful and "*" not in row.flags))

    def _read(self, pending: list[str]) -> None:
        while pending:
            argument = pending.pop()
            if argument == "--":
                self.flags[argument] = ""
                self.after_dashes = len(self.operands)
                break
            if argument[:1] == "-" and argument != "-":
                self._flag(argument, pending)
                continue
            self.unknown |= argument[:1] == ANY
            self.operands.append(argument)
            if self.row.role(len(self.operands) - 1) in COMMAND_ROLES:
                break
        self.operands += reversed(pending)

    def _flag(self, argument: str, pending: list[str]) -> None:
        flags = self.row.flags
        name, equals, value = argument.partition("=")
        self.unknown |= ANY in name and name not in flags and not flags.get(name[:2])
        if name.startswith("--") and name not in flags and "*" in flags:
            # Expand an abbreviated flag, so that it still gets the role of the full flag.
            known_flags = (*self.row.selectors, *(f for f in flags if flags[f] not in ("", "text")))
            name = next((flag for flag in known_flags if flag.startswith(name)), name)
        if name.startswith("--") or (name in flags and len(name) > 2):
            self._take(name, value if equals else None, pending)
            return
        for index, letter in enumerate(argument[1:], 2):
            flag = "-#" if letter in _DIGITS and "-#" in flags else f"-{letter}"
            if flags.get(flag):
                self._take(flag, argument[index:] or None, pending)
                return
            self._take(flag, None, pending)

    def _take(self, flag: str, attached: str | None, pending: list[str]) -> None:
        flags = self.row.flags
        self.unlisted |= flag not in flags and "*" not in flags
        self.flags[flag] = attached or ""
        roles = flags.get(flag, "")
        for role in roles.split("+") if roles not in ("", _OPTIONAL) else ():
            if attached is None:
                attached = pending.pop() if pending else ""
            self.flags[flag] = attached
            # A list of names may be empty, and then a wrapper's command starts one word later.
            self.unlisted |= attached == NAME and self.row.operands[-1] in COMMAND_ROLES
            self.values.append((role, attached))
            attached = None


def parse(name: str, args: list[str]) -> Parsed:
    """Reads arguments by the one row of that name, for a program that has a handler."""
    return Parsed(rows(name)[0], args)


def fit(program: str, args: list[str]) -> Parsed | None:
    """The first row that fits, among those with the longest matching subcommand.

    If none fits, the result is the last of them whose selecting flags match. If there is no such
    row, the result is None and the program is unknown.
    """
    candidates = rows(program)
    depth = 0
    while deeper := [row for row in candidates if len(row.subcommands) > depth]:
        here = [row for row in candidates if len(row.subcommands) == depth]
        index = _subcommand_index(here, deeper, depth, args)
        if index is None:
            break
        candidates = [row for row in deeper if args[index] in row.subcommands[depth]]
        args = args[:index] + args[index + 1 :]
        depth += 1
    last = None
    for row in candidates:
        if len(row.subcommands) == depth and (parsed := Parsed(row, args)).selected:
            last = parsed
            if parsed.fits:
                break
    return last


def _subcommand_index(
    here: list[Row], deeper: list[Row], depth: int, args: list[str]
) -> int | None:
    """Where the subcommand stands, after any of the program's own flags."""
    names = {name for row in deeper for name in row.subcommands[depth]}
    index = 0
    while index < len(args) and args[index] != "--":
        argument = args[index]
        if argument in names:
            return index
        if not argument.startswith(("-", "+")):
            return None
        following = args[index + 1] if index + 1 < len(args) else ""
        roles = [row.flags[argument] for row in (*here[::-1], *deeper) if argument in row.flags]
        if roles:
            takes_value = roles[0] not in ("", _OPTIONAL)
        else:  # an unlisted flag is taken to have a value when no subcommand follows it
            takes_value = "=" not in argument and following not in names and following[:1] != "-"
        index += 2 if takes_value else 1
    return None
