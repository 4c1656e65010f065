"""Brace, tilde and pathname expansion, within fixed bounds.

Quotes have already been removed. Each character that is still special has been replaced by a
stand-in, so every other character is literal.
"""

from __future__ import annotations

import os
import re

from orchestrator.policy.shell.values import ANY, NAME, known

MAX_WORDS = 4096
_COST_OF_OPENING = 4
MAX_ENTRIES = 100_000  # folder entries that one command may have listed

_SPECIAL = "*?[{},~"
_STAND_INS = [chr(0xD810 + index) for index in range(len(_SPECIAL))]
_STAR, _ONE, _SET, _OPEN, _CLOSE, _COMMA, _TILDE = _STAND_INS
AS_WRITTEN = str.maketrans(_SPECIAL, "".join(_STAND_INS))
AS_GLOB = str.maketrans("*?[", _STAR + _ONE + _SET)
AS_TEXT = str.maketrans("".join(_STAND_INS), _SPECIAL)
_RANGE = r"(-?\d{1,9}|[A-Za-z])\.\.(-?\d{1,9}|[A-Za-z])(?:\.\.-?(\d{1,9}))?"


def expand_braces(word: str) -> list[str]:
    if _OPEN not in word:
        return [word]
    finished: list[str] = []
    pending = [word]
    room = 64 * MAX_WORDS
    while pending:
        current = pending.pop()
        room -= len(current)
        if room < 0 or len(finished) + len(pending) > MAX_WORDS:
            return [*finished, ANY]
        if choices := _first_braces(current):
            pending += reversed(choices)
        else:
            finished.append(current)
    return finished


def _first_braces(word: str) -> list[str]:
    """The words that one pair of braces expands to, taking an outer pair before those in it."""
    opened: list[list[int]] = []
    best: tuple[int, int, list[str]] | None = None
    for index, char in enumerate(word):
        if char == _OPEN:
            opened.append([index])
        elif char == _COMMA and opened:
            opened[-1].append(index)
        elif char == _CLOSE and opened:
            cuts = opened.pop()
            if best and best[0] < cuts[0]:
                continue
            ends = [*cuts[1:], index]
            choices = [word[start + 1 : end] for start, end in zip(cuts, ends, strict=True)]
            if len(choices) > 1 or (choices := _range(choices[0])):
                best = cuts[0], index, choices
        if len(opened) > 64:
            return [ANY]
    if best is None:
        # Bash reads on past a pair without a comma, as in {a}b,c}.
        return (
            [ANY]
            if re.search(f"{_CLOSE}[^{_OPEN}{_CLOSE}]*{_CLOSE}", word) and _COMMA in word
            else []
        )
    start, end, choices = best
    if len(choices) * len(word) > 64 * MAX_WORDS:
        return [ANY]
    return [word[:start] + choice + word[end + 1 :] for choice in choices]


def _range(text: str) -> list[str]:
    match = re.fullmatch(_RANGE, text, re.ASCII)
    if not match or match[1].isalpha() != match[2].isalpha():
        # zsh counts between any two characters, and takes them from variables too.
        return [ANY] if ".." in text and (len(text) <= 6 or not known(text)) else []
    letters = match[1].isalpha()
    first, last = (ord(end) if letters else int(end) for end in (match[1], match[2]))
    direction = 1 if first <= last else -1
    numbers = range(first, last + direction, direction * (int(match[3] or 1) or 1))
    if len(numbers) > MAX_WORDS:
        return [NAME if min(first, last) >= 0 else ANY]
    if letters:  # between Z and a lie a backslash and a backtick, which bash goes on to interpret
        return [chr(number) if chr(number).isalpha() else ANY for number in numbers]
    padded = [len(end) for end in (match[1], match[2]) if re.match(r"-?0\d", end)]
    return [str(number).zfill(max(padded, default=0)) for number in numbers]


def expand_tilde(word: str, home: str, folder: str) -> str:
    """Expands `~` at the start of a word, and after the `=` in `of=~/x`, as bash does."""
    before, tilde, after = word.partition(_TILDE)
    if not tilde or (before and not (before[-1] == "=" and before[:-1].isidentifier())):
        return word
    user, slash, rest = after.partition("/")
    if user in ("", "+", "-"):
        return before + {"": home, "+": folder, "-": ANY}[user] + slash + rest
    if not user.isascii():
        return word
    return before + os.path.expanduser("~" + user) + slash + rest


def without_named_folder(word: str) -> str:
    """In zsh, `~name` may also be the folder in the variable of that name."""
    return re.sub(f"^{_TILDE}[^/+-][^/]*", ANY, word) if word[:1] == _TILDE else word


def matcher(pattern: str, ignore_case: bool = False) -> re.Pattern[str]:
    """A regex for every name that the glob matches, and perhaps more.

    A set with a character class, such as `[[:alpha:]]`, matches any character.
    """
    from fnmatch import translate

    pattern = re.sub(
        rf"{_SET}[^\]]{{0,64}}{_SET}[:=.].{{0,64}}?[:=.]\][^\]]{{0,64}}\]", _ONE, pattern
    )
    escaped = re.sub(r"[*?[]", r"[\g<0>]", pattern).replace(_SET + "^", _SET + "!")
    return re.compile(translate(escaped.translate(AS_TEXT)), re.IGNORECASE if ignore_case else 0)


def is_glob(word: str) -> bool:
    return _STAR in word or _ONE in word or (_SET in word and "]" in word)


class Lister:
    """Lists folders for one command, until it has seen MAX_ENTRIES."""

    def __init__(self) -> None:
        self._room = MAX_ENTRIES

    @property
    def exhausted(self) -> bool:
        return self._room < 0

    def entries(self, folder: str) -> list[os.DirEntry[str]]:
        found = []
        self._room -= _COST_OF_OPENING
        try:
            with os.scandir(folder) as listing:
                for entry in listing:
                    self._room -= 1
                    if self.exhausted:
                        break
                    found.append(entry)
        except (OSError, ValueError):
            return []
        return sorted(found, key=lambda entry: entry.name)

    def below(self, folder: str, hidden: bool = True) -> list[os.DirEntry[str]]:
        """Every entry under the folder, at any depth. `hidden` looks into hidden folders too."""
        found = self.entries(folder)
        for entry in found:
            wanted = hidden or entry.name[0] != "."
            if wanted and entry.is_dir(follow_symlinks=False) and not self.exhausted:
                found += self.entries(entry.path)
        return found

    def glob(
        self, word: str, folders: tuple[str, ...], loose: bool = False, deep: bool = False
    ) -> list[str]:
        """The paths that the word matches, or the word itself if it matches none.

        `loose` assumes that any of bash's glob options may be on: hidden files, either case, and
        `**`. `deep` turns on only `**`, as zsh has it.
        """
        literal = word.translate(AS_TEXT)
        if not is_glob(word) or not known(word) or len(word) > MAX_WORDS:
            return [literal]
        if self.exhausted:
            return [literal, NAME]
        found = []
        for folder in ("/",) if word[0] == "/" else folders:
            found += self._matches(word, folder, loose, deep) if known(folder) else [NAME]
        if self.exhausted:
            found.append(NAME)
        return found or [literal]

    def _matches(self, word: str, folder: str, loose: bool, crosses: bool) -> list[str]:
        prefixes = [""]
        for component in word.split("/"):
            text = component.translate(AS_TEXT)
            if not is_glob(component):
                prefixes = [prefix + text + "/" for prefix in prefixes]
                continue
            matches = matcher(component, ignore_case=loose).match
            deep = (loose or crosses) and text in ("**", "***")
            longer = list(prefixes) if deep else []
            for prefix in prefixes:
                base = os.path.join(folder, prefix, "")
                longer += [
                    prefix + entry.path[len(base) :] + "/"
                    for entry in (self.below(base, loose) if deep else self.entries(base))
                    if matches(entry.name) and (loose or text[0] == "." or entry.name[0] != ".")
                ]
            prefixes = longer
        paths = [prefix[:-1] for prefix in prefixes if prefix]
        return [path for path in paths if os.path.lexists(os.path.join(folder, path))]
