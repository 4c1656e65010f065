"""Text that is only partly known before a command runs.

A value is a string in which a mark stands for each unknown stretch. The marks are lone high
surrogates, which neither valid text nor a decoded file name contains.
"""

from __future__ import annotations

ANY = "\ud800"  # could be anything, such as a dangerous flag
NAME = "\ud801"  # names of files or commits, which are taken not to be flags
NUMBER = "\ud802"
BREAK = "\ud803"  # marks where one word of "$@" or of an unquoted value ends

_SHOWN = {ord(ANY): "…", ord(NAME): "…", ord(NUMBER): "{n}", ord(BREAK): " "}


def known(value: str) -> bool:
    return value.isascii() or not (ANY in value or NAME in value or NUMBER in value)


def shown(value: str) -> str:
    return value if known(value) and BREAK not in value else value.translate(_SHOWN)


def numeric(value: str) -> bool:
    return not value.strip("0123456789 \n" + NUMBER)


def blurred(value: str) -> str:
    """The most specific mark that can stand for every word or line of `value`."""
    if numeric(value):
        return NUMBER
    words = value.replace(BREAK, " ").split()
    return ANY if ANY in value or any(word[0] in "-'\"\\" for word in words) else NAME
