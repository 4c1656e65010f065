"""Writing a record out: as JSON Lines to verify, as CSV for a spreadsheet, or just its seal."""

import csv
import json
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from orchestrator.audit.reading.timeline import describe
from orchestrator.audit.text import printable
from orchestrator.errors import BadInput, Refused
from orchestrator.journal import events
from orchestrator.journal.chain import Event, canonical

_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")  # spreadsheets take full-width ones too


def write_jsonl(record: Iterable[Event], stream: TextIO) -> None:
    for event in record:
        stream.write(json.dumps(event.to_json(), separators=(",", ":")) + "\n")


def write_csv(record: Iterable[Event], stream: TextIO) -> None:
    writer = csv.writer(stream, quoting=csv.QUOTE_ALL, lineterminator="\n")
    writer.writerow(("seq", "type", "time", "actor", "step", "summary", "data", "hash"))
    for event in record:
        entry = describe(event)
        cells = (event.type, event.time, event.actor, entry.step, entry.title)
        writer.writerow((event.seq, *map(_cell, (*cells, canonical(event.data), event.hash))))


def write_seal(record: Iterable[Event], stream: TextIO) -> None:
    sealed = [event for event in record if isinstance(event, events.RunSealed)]
    if not sealed:
        raise Refused(
            "This run has no seal. A workflow with a `seal` gate gets one as it finishes, "
            "unless it is only observed."
        )
    stream.write(json.dumps(sealed[-1].envelope) + "\n")


def _cell(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running the cell as a formula."""
    return f"'{printable(text)}" if text.lstrip().startswith(_FORMULA_STARTS) else printable(text)


@contextmanager
def atomic_write(file: Path) -> Iterator[TextIO]:
    """A stream whose content becomes the file only once all of it is on disk."""
    if file.exists() and not file.is_file() and not file.is_dir():  # a pipe, or /dev/stdout
        with open(file, "w", encoding="utf-8", newline="") as stream:
            yield stream
        return
    target = file.resolve()
    draft = target.parent / f".modegate-{secrets.token_hex(4)}.part"
    try:
        try:
            with open(draft, "x", encoding="utf-8", newline="") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            os.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise BadInput(f"{file} cannot be written: {error.strerror}. Give another path.") from error
