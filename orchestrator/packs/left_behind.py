"""A note beside a run that was packed. It is not on the record, which the other copy continues."""

from contextlib import suppress
from pathlib import Path

from orchestrator.journal.store import RunRow


def note(home: str, row: RunRow) -> None:
    with suppress(OSError):
        _file(home, row).write_text(row.head)


def caution(home: str, row: RunRow) -> str | None:
    """Only while nothing has happened to this copy since."""
    with suppress(OSError):
        if _file(home, row).read_text() == row.head:
            return (
                f"Run {row.id} was packed as it stands. If it goes on elsewhere, leave this copy "
                "alone: pack it there, open or finished, and `modegate unpack` that file here."
            )
    return None


def _file(home: str, row: RunRow) -> Path:
    return Path(home, "scratch", row.id, "packed")
