"""sed: a script only reads unless it has a `w` or an `e`, or is run in place."""

from __future__ import annotations

import re

from orchestrator.policy.effects import EXECUTE
from orchestrator.policy.shell import table, text_scan
from orchestrator.policy.shell.invocation import Invocation
from orchestrator.policy.shell.syntax import Unreadable
from orchestrator.policy.shell.values import ANY, NAME
from orchestrator.policy.shell.words import WordReader


def sed(call: Invocation) -> None:
    parsed = table.parse("@sed", _without_bsd_suffix(call.args))
    script, files = call.script_and_files(parsed)
    try:
        if not parsed.fits or ANY in script or NAME in script:
            raise Unreadable
        _Script(call, script).judge()
    except Unreadable:
        call.does(EXECUTE)
        text_scan.note_commands(call.shell.log, f"{script} {call.shell.stdin or ''}")
    in_place = [parsed.flags[flag] for flag in ("-i", "-I", "--in-place") if flag in parsed.flags]
    for path in files:
        if in_place:
            call.writes(path)
        if not in_place or not parsed.fits:
            call.reads(path)
    if any("/" in suffix or "*" in suffix for suffix in in_place):
        call.writes(ANY)  # the backup goes elsewhere
    if in_place and not files:
        call.does(EXECUTE)


def _without_bsd_suffix(args: list[str]) -> list[str]:
    """BSD's -i and -I take the backup's suffix as the next word, which no script looks like."""
    return [
        arg
        for before, arg in zip(["", *args], args, strict=False)
        if not (re.fullmatch(r"-[nEr]*[iI]", before) and re.fullmatch(r"(\.\w+)?", arg))
    ]


class _Script(WordReader):
    def __init__(self, call: Invocation, source: str) -> None:
        super().__init__(source, 0)
        self.call = call

    def judge(self) -> None:
        while self.take(r"[\s;]*") and self.peek():
            self._address()
            if self.take(r"[ \t]*(,[ \t]*)?").group(1):
                self._address()
            self._command(self.take(r"[ \t!]*(.)").group(1))

    def _address(self) -> None:
        if self.peek() in ("/", "\\"):
            self._delimited(self.take(r"\\(.)|/").group()[-1], is_pattern=True)
            self.take(r"[IM]*")
        else:
            self.take(r"[0-9~+$]*")

    def _command(self, letter: str) -> None:
        if letter in "sy":
            delimiter = self.take(r"[^\\\n]").group()
            self._delimited(delimiter, is_pattern=letter == "s")
            self._delimited(delimiter, is_pattern=False)
            self.take(r"[0-9gpiImM \t]*")  # a `w` or `e` flag then reads as that command
        elif letter in "wW":
            self.call.writes(self.take(r"[ \t]*(.*)").group(1))
        elif letter in "rR":
            self.call.reads(self.take(r"[ \t]*(.*)").group(1))
        elif letter in "aic":
            self.take(r"(?s)(?:[^\\\n]|\\.)*+")
        elif letter == "#":
            self.take(r".*")
        elif letter in ":btT":
            self.take(r"[ \t]*[\w.-]*(?=[\s;}]|$)")
        elif letter in "qQl":
            self.take(r"[ \t]*[0-9]*")
        elif letter not in "{}=dDgGhHnNpPxzF":
            raise Unreadable

    def _delimited(self, delimiter: str, is_pattern: bool) -> None:
        while not self.skip(delimiter):
            if is_pattern and self.peek() == "[":
                # Within a set, the delimiter and the backslash are ordinary characters.
                self.take(r"\[\^?\]?(?:\[:[a-z]+:\]|\[(?![:.=])|[^\]\[\n])*+\]")
            else:
                self.take(rf"(?s)\\.|[^\\\[\n{re.escape(delimiter)}]+|\[")
