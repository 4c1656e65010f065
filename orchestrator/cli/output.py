"""Printing. Text from agents and users stays text: it cannot move the cursor or restyle a line."""

import json
import os
import sys
from collections.abc import Iterable, Sequence

from orchestrator.audit.text import printable

WAITING = 3  # the exit code when only a person's answer is missing
# Our own escape codes, as loading typer or rich would double the time that `status` takes.
_STYLES = {"bold": "1", "red": "31", "green": "32", "yellow": "33", "cyan": "36"}


def say(text: str = "", color: str | None = None, *, bold: bool = False) -> None:
    text, styles = printable(text), [_STYLES[name] for name in (color, bold and "bold") if name]
    if styles and sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        text = f"\x1b[{';'.join(styles)}m{text}\x1b[0m"
    print(text, flush=True)


def warn(text: str) -> None:
    sys.stderr.write(f"{printable(text)}\n")  # one write, as gates report from several threads


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns. Lines are never wrapped or cut, so that they can be searched."""
    from rich.cells import cell_len

    lines = [
        [" ".join(printable("" if cell is None else str(cell)).split()) for cell in row]
        for row in (headings, *rows)
    ]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for number, line in enumerate(lines):
        cells = (
            cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)
        )
        say("  ".join(cells).rstrip(), bold=number == 0)
