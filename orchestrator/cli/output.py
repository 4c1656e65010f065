"""Printing. Text from agents and users stays text: it cannot move the cursor or restyle a line."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
RunId = Annotated[
    str | None,
    typer.Argument(
        metavar="[RUN]",
        help="A run's id or its start. Default: the open run here, else the latest.",
    ),
]

WAITING = 3  # the exit code when only a person's answer is missing


def plain(text: str) -> str:
    """Control characters, direction overrides and undecodable bytes become visible escapes."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def say(text: str = "", color: str | None = None, *, bold: bool = False) -> None:
    typer.secho(plain(text), fg=color, bold=bold or None)


def warn(text: str) -> None:
    print(plain(text), file=sys.stderr)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns. Lines are never wrapped or cut, so that they can be searched."""
    from rich.cells import cell_len

    lines = [
        [" ".join(plain("" if cell is None else str(cell)).split()) for cell in row]
        for row in (headings, *rows)
    ]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for number, line in enumerate(lines):
        cells = (
            cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)
        )
        say("  ".join(cells).rstrip(), bold=number == 0)
