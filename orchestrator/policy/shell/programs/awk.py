"""awk: a program only reads unless it redirects its output or starts a command."""

from __future__ import annotations

import re

from orchestrator.policy.effects import EXECUTE
from orchestrator.policy.shell import table, text_scan
from orchestrator.policy.shell.invocation import Invocation
from orchestrator.policy.shell.output import first_field
from orchestrator.policy.shell.syntax import Unreadable
from orchestrator.policy.shell.values import ANY, NAME
from orchestrator.policy.shell.words import WordReader

_TOKEN = r"""(?s)(?:[ \t]|\\\n|\#[^\n]*)*+("(?:[^"\\\n]|\\.)*+"|[\w.]+|\|\||&&|>>|\+\+|--|.|$)"""
_REGEX = r"(?:\\.|\[\^?\]?(?:\[:[a-z]+:\]|\\.|[^\]\n])*+\]|[^/\\\n\[])*+/"
_LONE_STRING = r'(?:[ \t]*"([^"\\]*)"(?=[ \t]*(?:[;})\n]|$)))?'
_BEFORE_A_VALUE = ("print", "printf", "return", "in", "else", "do", "case", "exit")
_DOUBTFUL_BEFORE_SLASH = (")", "++", "--", "length", "getline")


def awk(call: Invocation) -> str:
    parsed = table.parse("@awk", call.args)
    program, files = call.script_and_files(parsed)
    try:
        # Options end at the program, so what follows it cannot be one.
        if parsed.unlisted or ANY in program or NAME in program:
            raise Unreadable
        _Program(call, program).judge()
    except Unreadable:
        call.does(EXECUTE)
        text_scan.note_commands(call.shell.log, program)
    for path in files:
        if not re.match(r"\w+=", path):
            call.reads(path)
            if "inplace" in call.args:
                call.writes(path)
    picks_first = program.replace(" ", "") == "{print$1}" and not files and "-v" not in parsed.flags
    return first_field(call.shell.stdin, parsed.flags.get("-F", " ")) if picks_first else ANY


class _Program(WordReader):
    def __init__(self, call: Invocation, source: str) -> None:
        super().__init__(source, 0)
        self.call = call
        self._may_export = "ENVIRON" in source or "SYMTAB" in source

    def judge(self) -> None:
        previous = ""
        nesting = 0
        printing: int | None = None  # the nesting at which the current print statement began
        getting = False
        while token := self._token():
            if token in ("system", "@", '"') or (token == "|" and printing is None):
                raise Unreadable
            if token == "|":
                self._pipe()
            elif token == "/" and self._skips_regex(previous):
                token = '""'
            elif token in ("print", "printf"):
                printing = nesting
            elif token in ("(", "[", ")", "]"):
                nesting += 1 if token in "([" else -1
            elif token in (">", ">>") and printing is not None and nesting <= printing:
                self.call.writes(self._file())
            elif token == "<" and getting:
                self.call.reads(self._file())
            elif token in (";", "}") or (token == "\n" and _ends_value(previous)):
                printing, getting = None, False
            getting = token == "getline" or (getting and token not in (")", ">", "<"))
            previous = token if token != "\n" or _ends_value(previous) else previous

    def _token(self) -> str:
        return self.take(_TOKEN).group(1)

    def _file(self) -> str:
        """The file after a redirect. It is known only if it is a single plain string."""
        path = self.take(_LONE_STRING).group(1)
        if path is None or path.startswith("/inet"):
            self.call.does(EXECUTE)
        return path or ANY

    def _pipe(self) -> None:
        """Judges the command in `print | "sort"`."""
        command, shell = self.take(_LONE_STRING).group(1), self.call.shell
        if command is None or self._may_export:
            raise Unreadable
        saved = shell.stdin, shell.piped
        shell.stdin, shell.piped = ANY, True
        shell.child_script(command, [])
        shell.stdin, shell.piped = saved

    def _skips_regex(self, previous: str) -> bool:
        if previous in _DOUBTFUL_BEFORE_SLASH:
            # This is a division or a regex, depending on the awk. The difference matters only if a
            # quote or a comment sign lies between the slashes.
            if re.match(r'[^/\n]*["#][^/\n]*/', self.peek(1000)):
                raise Unreadable
            return False
        if _ends_value(previous) and previous not in _BEFORE_A_VALUE:
            return False
        self.take(_REGEX)
        return True


def _ends_value(token: str) -> bool:
    return token[-1:].isalnum() or token[-1:] in ('"', ")", "]", "_", ".") or token in ("++", "--")
