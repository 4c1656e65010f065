"""Text as Markdown that shows exactly that text, and that still reads well in a terminal.

What could be markup goes in a code span. An escape would not do: GitHub looks for mentions,
references and formulas after it has undone the escapes.
"""

import re
from itertools import groupby

from orchestrator.audit.text import printable

# What would start markup, a link, a mention, an emoji or a formula, on GitHub or in CommonMark.
_MARKUP = re.compile(
    r"[\\*\[\]<~#$@]|&\w|(?<![^\W_])_|_(?![^\W_])|://|www\.|\bgh-\d|(?<!\w):[\w+-]+:", re.IGNORECASE
)
# These stay outside the spans, with a backslash: one would end a span, and one a table's cell.
_ENDINGS = re.compile(r"([`|])")


def as_text(text: str) -> str:
    """One line, for a paragraph, a list or a table. It must not touch another such text."""
    line = printable(re.sub(r"[ \t\r\n]+", " ", text))
    parts = (f"\\{part}" if part in ("`", "|") else _quoted(part) for part in _ENDINGS.split(line))
    return re.sub("^>", r"\\>", "".join(parts))


def _quoted(text: str) -> str:
    groups = groupby(text.split(" "), lambda word: bool(_MARKUP.search(word)))
    return " ".join((_span if is_markup else str)(" ".join(words)) for is_markup, words in groups)


def _span(words: str) -> str:
    """The punctuation of the sentence around it stays outside."""
    inside = words.rstrip(".,;:")
    return f"`{inside}`{words[len(inside) :]}"
