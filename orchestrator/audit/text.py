"""Small pieces of wording that the terminal, the pages and the reports share."""

import json
import re
import unicodedata
from collections.abc import Mapping
from datetime import datetime
from typing import Any

# Python calls these printable, but they show as nothing: fillers, and variation selectors.
_BLANK = re.compile("[\u034f\u115f\u1160\u3164\uffa0\ufe00-\ufe0f\U000e0100-\U000e01ef]")
_JOINERS = "\u180e\u200b\u200c\u200d\u2060"
_DIRECTION_MARKS = "\u061c\u200e\u200f"
_ARABIC_SIGNS = "\u0600\u0601\u0602\u0603\u0604\u0605\u06dd\u070f\u08e2"  # visible, though Cf
_FLAG = re.compile("\U0001f3f4[\U000e0061-\U000e007a]{5}\U000e007f")  # such as Scotland's
_SPACES = re.compile(r"[^\S\u00a0\u2007\u202f]+")  # all but the no-break ones


def printable(text: str) -> str:
    """Text as it was typed, but with a visible escape for each character that could deceive.

    Those are controls, direction overrides, undecodable bytes, and invisible characters where
    no script needs them.
    """
    if text.isprintable() and (text.isascii() or not _BLANK.search(text)):
        return text
    text = text.replace("\r\n", "\n")
    flags = {index for found in _FLAG.finditer(text) for index in range(*found.span())}
    return "".join(
        c if " " <= c <= "~" or index in flags or _is_honest(text, index) else ascii(c)[1:-1]
        for index, c in enumerate(text)
    )


def _is_honest(text: str, index: int) -> bool:
    before, c, after = text[index - 1 : index], text[index], text[index + 1 : index + 2]
    if c in _JOINERS:
        return _is_shaped(before) and after not in _JOINERS
    if c in _DIRECTION_MARKS:
        return has_right_to_left(text[max(index - 40, 0) : index + 40].rpartition("\n")[2])
    if "\ufe00" <= c <= "\ufe0f" or "\U000e0100" <= c <= "\U000e01ef":
        return after == "\u20e3" or not (before.isascii() or _BLANK.match(before))
    if c.isprintable():
        return not _BLANK.match(c)
    return c in "\n\t" + _ARABIC_SIGNS or _is_emoji(c) or unicodedata.category(c) == "Zs"


def _is_shaped(c: str) -> bool:
    """Whether a joiner may follow it: an emoji, or part of a script from Hebrew on, not Latin."""
    is_latin_or_greek = c < "\u0590" or "\u1d00" <= c <= "\u1fff"
    return not is_latin_or_greek and (_is_emoji(c) or unicodedata.category(c)[0] in "LMNS")


def _is_emoji(c: str) -> bool:
    """Also one that is newer than Python's tables."""
    return "\U0001f000" <= c <= "\U0001faff"


def has_right_to_left(text: str) -> bool:
    letters = () if text.isascii() else filter(str.isalpha, text)
    return any(unicodedata.bidirectional(c) in ("R", "AL") for c in letters)


def one_line(text: str, limit: int = 200) -> str:
    line = _SPACES.sub(" ", text).strip()
    return line if len(line) <= limit else f"{line[: limit - 3]}..."


def seconds_between(start: str, end: str) -> float:
    """Seconds from one event's time to another's. Zero if the clock was set back."""
    try:
        return max(
            0.0, (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds()
        )
    except (TypeError, ValueError):
        return 0.0


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{seconds:.1f}s"
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days}d {hours}h"
    if hours:
        return f"{hours}h {minutes:02}m"
    return f"{minutes}m {seconds:02}s" if minutes else f"{seconds}s"


def to_the_minute(time: str) -> str:
    """An event's time, to the minute."""
    return time[:16].replace("T", " ")


def brief(value: object) -> str:
    """An input, an item or an output, in one line."""
    return one_line(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def step_lines(facts: Mapping[str, Any], *, skipped: bool) -> list[str]:
    """A step's condition, items and output, from `engine.run.outputs.step_facts`."""
    lines = []
    if facts.get("objected"):
        lines.append("not skipped, as an objection to the work stood there")
    elif "when" in facts:
        value = {True: ": true", False: ": false, so skipped", None: ""}[facts["holds"]]
        lines.append(f"when {one_line(facts['when'])}{value}")
    if "items" in facts:
        items = facts["items"]
        done = f"{facts['items_done']} of {len(items)} done: {brief(items)}"
        lines.append("no items, so skipped" if skipped else f"items, {done}")
    elif "foreach" in facts:
        lines.append(f"for each of {one_line(facts['foreach'])}")
    if facts.get("output") not in (None, "", []):
        lines.append(f"output: {brief(facts['output'])}")
    return lines
