"""Splits shell text into simple commands, operators and keywords."""

from __future__ import annotations

import re

from orchestrator.policy.shell.grammar import assemble
from orchestrator.policy.shell.syntax import (
    SIMPLE,
    Array,
    Command,
    Node,
    Redirect,
    Text,
    Token,
    Unreadable,
    Word,
    bare,
)
from orchestrator.policy.shell.words import WORD_END, WordReader

_OPENED_BY = {"fi": "if", "done": "do", "esac": "case", "}": "{", ")": "("}
_SAME_AS = {";;&": ";;", ";&": ";;", "&!": "&", "&|": "&"}
_OPENERS = frozenset(_OPENED_BY.values())
_CONNECTIVES = frozenset({"then", "elif", "else", "while", "until"})


class Tokenizer(WordReader):
    OPERATORS: tuple[str, ...] = (";;&", ";;", ";&", "&&", "||", "|&", ";", "|", "&")
    REDIRECTS: tuple[str, ...] = (
        *("<<<", "<<-", "<<", "<>", "<&", "<"),
        *("&>>", "&>", ">>", ">|", ">&", ">"),
    )

    def __init__(self, source: str, depth: int = 0) -> None:
        super().__init__(source, depth)
        self._tokens: list[Token] = []
        self._open: list[str] = []
        self._heredocs: list[Redirect] = []
        self._in_substitution = False

    def parse(self) -> Node:
        """The commands in the text. Raises Unreadable where the shell's reading is in doubt."""
        return assemble(self.tokens())

    def tokens(self) -> list[Token]:
        """Reads to the end of the text, or of the substitution that is being read."""
        while self._skip_space():
            if self.skip("\n"):
                self._end_line()
            elif self._in_substitution and not self._open and self.skip(")"):
                if self._heredocs:
                    raise Unreadable
                return self._tokens
            elif self._last() in ("case w in", ";;"):
                self._patterns()
            elif not self._operator():
                self._command()
        if self._open or self._in_substitution:
            raise Unreadable
        self._end_line()
        return self._tokens

    def nested_commands(self) -> Node:
        inner = type(self)(self.source, self.depth)
        inner.descend()
        inner.position = self.position
        inner._in_substitution = True
        tokens = inner.tokens()
        self.position = inner.position
        return assemble(tokens)

    def commands_in(self, source: str) -> Node:
        inner = type(self)(source, self.depth)
        inner.descend()
        return inner.parse()

    def _last(self) -> str:
        return self._tokens[-1][0] if self._tokens else ""

    def _skip_space(self) -> bool:
        """Skips blanks, line continuations and a comment. False at the end of the text."""
        while self.skip(" ") or self.skip("\t") or self.skip("\\\n"):
            pass
        if self.peek() == "#":
            self._rest_of_line()
        return self.position < len(self.source)

    def _rest_of_line(self) -> str:
        start, end = self.position, self.source.find("\n", self.position)
        self.position = len(self.source) if end < 0 else end
        return self.source[start : self.position]

    def _end_line(self) -> None:
        for redirect in self._heredocs:
            self._read_heredoc(redirect)
        self._heredocs = []
        if self._last() in (SIMPLE, "for v in w", *_OPENED_BY):
            self._tokens.append(("\n", None))

    def _operator(self) -> bool:
        if self.peek() not in ";&|" or self.peek(2) == "&>":
            return False
        operator = next(filter(self.skip, self.OPERATORS))
        self._tokens.append((_SAME_AS.get(operator, operator), None))
        return True

    def _command(self, negated: bool = False) -> None:
        """Reads what stands where a command can: a keyword, or a simple command."""
        if self.skip("(("):
            self._arithmetic_command()
            return
        if self.peek() in ("(", ")"):
            self.position += 1
            self._keyword(self.source[self.position - 1])
            return
        first = self._word_or_array()
        keyword = bare(first)
        if keyword in ("!", "time"):
            self._after_prefix(negated or keyword == "!")
        elif keyword in _OPENERS or keyword in _OPENED_BY or keyword in _CONNECTIVES:
            self._keyword(keyword)
        elif keyword in ("for", "select"):
            self._for()
        elif keyword == "function":
            self._function(self._next_word())
        elif keyword == "[[":
            self._conditional(first)
        elif keyword == "coproc":
            raise Unreadable
        else:
            self._simple(first, negated)

    def _after_prefix(self, negated: bool) -> None:
        self.take(r"(?:[ \t]+(?:-p|--|!|time)(?=[ \t]))*")
        if not self._skip_space():
            raise Unreadable
        self.descend()
        self._command(negated)
        self.depth -= 1

    def _keyword(self, keyword: str) -> None:
        trailer = None
        if keyword in _OPENERS:
            self.descend()
            self._open.append(keyword)
        elif keyword in _OPENED_BY:
            if not self._open or self._open.pop() != _OPENED_BY[keyword]:
                raise Unreadable
            self.depth -= 1
            trailer = self._with_redirects([])
        if keyword == "case":
            subject = Command([self._next_word()])
            self.take(r"[ \t\n]+in(?=[ \t\n])")
            self._tokens.append(("case w in", subject))
        else:
            self._tokens.append((keyword, trailer))

    def _with_redirects(self, words: list[Word]) -> Command:
        """A command of these words, and the redirects that follow its closing keyword."""
        command = Command(words)
        while self._skip_space():
            start = self.position
            if not self._redirect(command, self.take(r"[0-9]*").group()):
                self.position = start
                break
        return command

    def _arithmetic_command(self) -> None:
        words: list[Word] = [[Text(":", quoted=True)], [self.arithmetic()]]
        self._tokens.append((SIMPLE, self._with_redirects(words)))

    def _next_word(self) -> Word:
        self._skip_space()
        if word := self.word():
            return word
        raise Unreadable

    def _word_or_array(self) -> Word:
        word = self.word()
        if self.peek() != "(" or not bare(word).endswith("="):
            return word
        self.position += 1
        items = []
        while self._skip_space() and not self.skip(")"):
            if not self.skip("\n"):
                items.append(self._next_word())
            elif self._heredocs:
                raise Unreadable
        if self.peek() not in WORD_END:
            raise Unreadable
        return [*word, Array(items)]

    def _simple(self, word: Word, negated: bool) -> None:
        command = Command([])
        command.negated = negated
        while True:
            text = bare(word)
            is_descriptor = text.isascii() and text.isdigit() and self.peek() in ("<", ">")
            if text[:1] == "{" and text[-1] == "}" and self.peek() in ("<", ">"):
                raise Unreadable  # {name}>file assigns to a variable
            if word and not is_descriptor:
                command.words.append(word)
            elif not self._redirect(command, text):
                break
            elif len(text) > 1 and command.words and bare(command.words[0]) != "exec":
                command.words.append(word)  # only bash has descriptors of several digits
            self._skip_space()
            word = self._word_or_array()
        if self.peek() == "(" and len(command.words) == 1 and not command.redirects:
            self._function(command.words[0])
        elif self.peek() != "(" and (command.words or command.redirects):
            self._tokens.append((SIMPLE, command))
        else:
            raise Unreadable

    def _redirect(self, command: Command, descriptor: str) -> bool:
        if self.peek() not in ("<", ">", "&"):
            return False
        operator = next(filter(self.skip, self.REDIRECTS), None)
        if operator is None:
            return False
        if self.peek(2) == "\\\n":  # the operator may go on in the next line
            raise Unreadable
        redirect = Redirect(descriptor, operator, self._next_word())
        command.redirects.append(redirect)
        if operator in ("<<", "<<-"):
            self._heredocs.append(redirect)
        return True

    def _read_heredoc(self, redirect: Redirect) -> None:
        pieces = [part for part in redirect.target if isinstance(part, Text)]
        delimiter = "".join(piece.text for piece in pieces)
        if len(pieces) < len(redirect.target) or not delimiter.isascii():
            raise Unreadable
        literal = any(piece.quoted for piece in pieces)
        lines = []
        while self.position < len(self.source):
            line = self._heredoc_line(literal)
            if redirect.operator == "<<-" and line != delimiter:
                line = line.lstrip("\t")
            if self._in_substitution and line.startswith(delimiter) and ")" in line:
                # Bash ends the heredoc here too, and reads the rest of the line as commands.
                if not self.source.endswith(line, 0, self.position):
                    raise Unreadable
                self.position -= len(line) - len(delimiter)
                break
            self.skip("\n")
            if line == delimiter:
                break
            lines.append(line + "\n")
        body = "".join(lines)
        if literal:
            redirect.target = [Text(body, quoted=True)]
        else:
            redirect.target = type(self)(body, self.depth).parts("", escapable="$`\\")

    def _heredoc_line(self, literal: bool) -> str:
        pieces = [self._rest_of_line()]
        while not literal and _ends_in_escape(pieces[-1]) and self.skip("\n"):
            pieces[-1] = pieces[-1][:-1]
            pieces.append(self._rest_of_line())
        return "".join(pieces)

    def _for(self) -> None:
        self._skip_space()
        if self.skip("(("):
            self._tokens.append(("while", None))
            self._arithmetic_command()
        else:
            words = [self._next_word()]
            if self.take(r"(?:[ \t\n]+in(?=[ \t\n;]))?").group():
                while self._skip_space() and (word := self.word()):
                    words.append(word)
            else:
                words.append(Tokenizer('"$@"').word())
            self._tokens.append(("for v in w", Command(words)))
        self._skip_space()
        self.skip(";")
        self._tokens.append(("\n", None))

    def _function(self, name: Word) -> None:
        self.take(r"[ \t]*(?:\([ \t]*\))?")
        if not re.fullmatch(r"[\w:.+-]+", bare(name)):
            raise Unreadable
        self._tokens.append(("f()", Command([name])))

    def _patterns(self) -> None:
        opened = self.skip("(")
        words = [self._next_word()]
        if not opened and bare(words[0]) == "esac":
            self._keyword("esac")
            return
        while self._skip_space() and self.skip("|"):
            words.append(self._next_word())
        self.take(r"\)")
        self._tokens.append(("p)", Command(words)))

    def _conditional(self, opening: Word) -> None:
        """Reads `[[ ... ]]`, in which operators only compare and group."""
        words = [opening]
        while bare(words[-1]) != "]]":
            self.take(r"(?:[ \t&|()]|[<>](?!\()|\\\n|(?<=[&|])\n)*")
            if self.peek() == "#":
                raise Unreadable
            words.append(self._next_word())
        self._tokens.append((SIMPLE, self._with_redirects(words)))


def _ends_in_escape(line: str) -> bool:
    return (len(line) - len(line.rstrip("\\"))) % 2 == 1
