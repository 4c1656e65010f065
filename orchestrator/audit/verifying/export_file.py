"""Reading an exported record back. The file may come from anyone, so each line is checked."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from orchestrator.audit.verifying.legality import Broken
from orchestrator.errors import BadInput
from orchestrator.journal.chain import Event
from orchestrator.journal.events import read_event

MAX_LINE_BYTES = 64 << 20
_SEAL = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"payload(Type)?"')
_FIELDS = {
    "seq": int,
    "type": str,
    "time": str,
    "actor": str,
    "data": dict,
    "prev": str,
    "hash": str,
}


def read_events(file: Path) -> Iterator[Event]:
    """Raises `Broken` at a line that is not an event."""
    try:
        with open(file, "rb") as stream:
            if _SEAL.match(stream.peek()):
                raise BadInput(
                    f"{file} is a seal, and no export. Check it with --seal, not --file."
                )
            lines = iter(lambda: stream.readline(MAX_LINE_BYTES + 1), b"")
            for number, line in enumerate(lines, 1):
                if len(line) > MAX_LINE_BYTES:
                    raise Broken(f"Line {number} is over the limit of {MAX_LINE_BYTES >> 20} MiB.")
                if event := _parse(line, number):
                    yield event
    except OSError as error:
        raise BadInput(f"The export {file} cannot be read: {error.strerror}.") from error


def _parse(line: bytes, number: int) -> Event | None:
    try:
        text = line.decode("utf-8-sig")
        if not text.strip():
            return None
        fields = _DECODER.decode(text)
    except UnicodeDecodeError as error:
        raise Broken(f"Line {number} is not UTF-8 text. Save the export as UTF-8.") from error
    except (RecursionError, ValueError) as error:
        cause = getattr(error, "msg", error)
        raise Broken(f"Line {number} is cut off, or is not JSON Lines ({cause}).") from error
    if not isinstance(fields, dict) or {k: type(v) for k, v in fields.items()} != _FIELDS:
        raise Broken(f"Line {number} is not an event, which has exactly: {', '.join(_FIELDS)}.")
    event: Event = read_event(**fields)
    return event


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A key given twice would show a reader one value, and the hash another."""
    found = dict(pairs)
    if len(found) != len(pairs):
        raise ValueError("a key appears twice")
    return found


_DECODER = json.JSONDecoder(object_pairs_hook=_once_each)
