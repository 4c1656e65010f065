"""Reads one shell word: its quotes, escapes and expansions.

In some words bash runs a command that tree-sitter-bash misses without reporting an error: backticks
in a heredoc, `${x#$(...)}`, or a word split by a line continuation. So words are read here, by
bash's rules.
"""

from __future__ import annotations

import re

from orchestrator.policy.shell.syntax import (
    Arithmetic,
    Node,
    Parameter,
    Substitution,
    Text,
    Unreadable,
    Word,
    check_depth,
)

WORD_END = " \t\n;&|()<>"
_ORDINARY = re.compile(r"""[^ \t\n;&|()<>\\'"$`}\]]+""")
_NAME = r"[A-Za-z_][A-Za-z0-9_]*|[0-9@*#?$!-]"
_BRACED_NAME = r"([#!](?=[\w@*]))?([A-Za-z_][A-Za-z0-9_]*|[0-9]+|[@*#?$!-])"
_OPERATOR = r":?[-=?+]|##?|%%?|/|\^|,|:|@|"
_ANSI_ESCAPE = r"(?s)\\(x[0-9a-fA-F]{1,2}|[0-7]{1,3}|u[0-9a-fA-F]{1,4}|.)"
_ANSI_LETTERS = dict(zip("abeEfnrtv\\'\"?", "\a\b\x1b\x1b\f\n\r\t\v\\'\"?", strict=True))


class WordReader:
    """A position in shell text. A subclass supplies the reading of nested commands."""

    def __init__(self, source: str, depth: int) -> None:
        self.source = source
        self.position = 0
        self.depth = depth

    def nested_commands(self) -> Node:
        """The commands from here to the parenthesis that closes them."""
        raise NotImplementedError

    def commands_in(self, source: str) -> Node:
        raise NotImplementedError

    def peek(self, length: int = 1) -> str:
        return self.source[self.position : self.position + length]

    def skip(self, text: str) -> bool:
        found = self.source.startswith(text, self.position)
        if found:
            self.position += len(text)
        return found

    def take(self, pattern: str) -> re.Match[str]:
        match = re.compile(pattern).match(self.source, self.position)
        if match is None:
            raise Unreadable
        self.position = match.end()
        return match

    def descend(self) -> None:
        self.depth += 1
        check_depth(self.depth)

    def word(self) -> Word:
        """The word that starts here, which is empty at an operator."""
        word = self.parts(WORD_END)
        while self.skip("<(") or self.skip(">("):
            word.append(Substitution(self.nested_commands(), quoted=True, process=True))
            word += self.parts(WORD_END)
        return word

    def parts(self, stops: str, escapable: str | None = None) -> Word:
        """Reads up to one of `stops`. Within quotes, a backslash escapes only `escapable`."""
        quoted = escapable is not None
        word: Word = []
        run: list[str] = []
        while (char := self.peek()) and char not in stops:
            if ordinary := _ORDINARY.match(self.source, self.position):
                run.append(ordinary.group())
                self.position = ordinary.end()
            elif self.skip("\\\n"):
                continue
            elif special := self._special(char, escapable):
                if run:
                    word.append(Text("".join(run), quoted))
                    run = []
                word += special
            else:
                run.append(char)
        if run:
            word.append(Text("".join(run), quoted))
        return word

    def arithmetic(self) -> Arithmetic:
        """Reads from after `((` to after `))`."""
        self.descend()
        expression: Word = []
        unclosed = 0
        while True:
            expression += self.parts("()'", escapable="$`\\")
            if self.skip("("):
                unclosed += 1
                check_depth(self.depth + unclosed)
            elif unclosed and self.skip(")"):
                unclosed -= 1
            elif self.skip("))"):
                self.depth -= 1
                return Arithmetic(expression)
            else:
                raise Unreadable
            expression.append(Text(" ", quoted=True))

    def _special(self, char: str, escapable: str | None) -> Word:
        """Consumes `char` and what it opens. Nothing is returned if it stands for itself."""
        self.position += 1
        quoted = escapable is not None
        if char == "$":
            return self._dollar(quoted)
        if char == "`":
            return [self._backticks(escapable)]
        if char == "\\" and (escaped := self.peek()) and escaped in (escapable or escaped):
            self.position += 1
            return [Text(escaped, quoted=True)]
        if char == "'" and not quoted:
            return [Text(self.take(r"([^']*)'").group(1), quoted=True)]
        if char == '"' and not quoted:
            return self._double_quoted()
        return []

    def _double_quoted(self) -> Word:
        inside = self.parts('"', escapable='$`"\\')
        if not self.skip('"'):
            raise Unreadable
        return inside or [Text("", quoted=True)]

    def _dollar(self, quoted: bool) -> Word:
        if self.skip("(("):
            return [self.arithmetic()]
        if self.skip("("):
            return [Substitution(self.nested_commands(), quoted)]
        if self.skip("{"):
            return [self._braced(quoted)]
        if not quoted and self.skip("'"):
            escaped = self.take(r"(?s)((?:[^'\\]|\\.)*+)'").group(1)
            return [Text(re.sub(_ANSI_ESCAPE, _ansi_character, escaped), quoted=True)]
        if not quoted and self.skip('"'):
            return self._double_quoted()
        name = self.take(_NAME + "|").group()
        # Bash joins continued lines and expands braces first, and either can lengthen the name.
        following = self.peek(3)
        if following[:2] == "\\\n" and following[2:].strip():
            raise Unreadable
        if following[:1] == ("{" if name else "[") and not (name and quoted):
            raise Unreadable
        return [Parameter(name, quoted)] if name else []

    def _backticks(self, escapable: str | None) -> Substitution:
        body = self.take(r"(?s)((?:[^`\\]|\\.)*+)`").group(1)
        escapes = escapable or "$`\\"
        body = re.sub(r"(?s)\\(.)", lambda found: found[1 if found[1] in escapes else 0], body)
        return Substitution(self.commands_in(body), quoted=escapable is not None)

    def _braced(self, quoted: bool) -> Parameter:
        self.descend()
        prefix, name = self.take(_BRACED_NAME).groups("")
        parameter = Parameter(name, quoted, prefix)
        if self.skip("["):
            parameter.index = self.parts("]}")
            self.take(r"\]")
        parameter.operator = self.take(_OPERATOR).group()
        start = self.position
        parameter.operand = self.parts("}")
        written = self.source[start : self.position]
        # Whether single quotes quote in there depends on the operator and on bash's version.
        doubtful = quoted and "'" in written and any(mark in written for mark in '$`"}')
        stray = written and not parameter.operator
        if doubtful or stray or "<(" in written or ">(" in written or not self.skip("}"):
            raise Unreadable
        self.depth -= 1
        return parameter


def _ansi_character(escape: re.Match[str]) -> str:
    code = escape.group(1)
    if code in _ANSI_LETTERS:
        return _ANSI_LETTERS[code]
    if code in ("c", "U"):
        raise Unreadable
    if code[0] in "01234567":
        number = int(code, 8)
    elif len(code) > 1:
        number = int(code[1:], 16)
    else:
        return escape.group()
    if not 0 < number < 0x100:  # NUL cuts the word short; larger values wrap or need a locale
        raise Unreadable
    return chr(number)
