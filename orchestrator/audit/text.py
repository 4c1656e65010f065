"""Small pieces of wording that the terminal, the pages and the reports share."""

import json
from collections.abc import Mapping
from datetime import datetime
from typing import Any


def printable(text: str) -> str:
    """Control characters, direction overrides and undecodable bytes become visible escapes."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def one_line(text: str, limit: int = 200) -> str:
    line = " ".join(text.split())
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
