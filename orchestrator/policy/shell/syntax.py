"""The parsed form of a shell command, and the limits on what is parsed."""

from __future__ import annotations

from orchestrator.errors import BadInput

MAX_BYTES = 1024 * 1024
MAX_DEPTH = 64


class Unreadable(Exception):
    """Bash may read this text in a way that the analysis cannot follow."""


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise BadInput(
            f"The shell command is nested more than {MAX_DEPTH} deep, which is the limit. "
            "Split it into simpler commands."
        )


class Text:
    __slots__ = ("quoted", "text")

    def __init__(self, text: str, quoted: bool) -> None:
        self.text = text
        self.quoted = quoted


class Parameter:
    """`$name`, or `${name[index] operator operand}` after a `#` or `!` prefix."""

    __slots__ = ("index", "name", "operand", "operator", "prefix", "quoted")

    def __init__(self, name: str, quoted: bool, prefix: str = "") -> None:
        self.name = name
        self.quoted = quoted
        self.prefix = prefix
        self.index: Word = []
        self.operator = ""
        self.operand: Word = []


class Substitution:
    """`$(body)` or backticks; with `process`, `<(body)` or `>(body)`."""

    __slots__ = ("body", "process", "quoted")

    def __init__(self, body: Node, quoted: bool, process: bool = False) -> None:
        self.body = body
        self.quoted = quoted
        self.process = process


class Arithmetic:
    __slots__ = ("expression",)

    def __init__(self, expression: Word) -> None:
        self.expression = expression


class Array:
    """The parenthesised values in `name=(a b)`."""

    __slots__ = ("items",)

    def __init__(self, items: list[Word]) -> None:
        self.items = items


Word = list[Text | Parameter | Substitution | Arithmetic | Array]


def bare(word: Word) -> str:
    """The word's text if it has no quotes or expansions, as in a keyword. Otherwise empty."""
    first = word[0] if len(word) == 1 else None
    return first.text if isinstance(first, Text) and not first.quoted else ""


class Redirect:
    """For a heredoc, `target` is the body."""

    __slots__ = ("descriptor", "operator", "target")

    def __init__(self, descriptor: str, operator: str, target: Word) -> None:
        self.descriptor = descriptor
        self.operator = operator
        self.target = target


class Command:
    """A simple command. Its leading assignments are among the words."""

    __slots__ = ("negated", "redirects", "words")

    def __init__(self, words: list[Word]) -> None:
        self.words = words
        self.redirects: list[Redirect] = []
        self.negated = False


class Block:
    """Commands that are joined or nested. `kind` says how its children run:

    sequence   one after another
    chain      joined by `operators`, each `&&` or `||`
    pipeline   each in a subshell, reading what the one before printed
    subshell   in a copy of the shell
    branches   each perhaps, in order (`if`, `case`); `words` are expanded first
    loop       any number of times
    for        once for each of `words[1:]`, with the variable `words[0]` set to it
    function   whenever `words[0]` is called
    """

    __slots__ = ("children", "kind", "operators", "redirects", "words")

    def __init__(self, kind: str, children: list[Node]) -> None:
        self.kind = kind
        self.children = children
        self.operators: list[str] = []
        self.words: list[Word] = []
        self.redirects: list[Redirect] = []


Node = Command | Block
# An operator or keyword, with the words or redirects that belong to it. SIMPLE marks a command.
Token = tuple[str, Command | None]
SIMPLE = "c"
