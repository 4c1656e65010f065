"""The runs that were handed to workers from this machine, and that have not been seen to end."""

import json
from contextlib import suppress
from pathlib import Path

_FOLDER = "away"


def note(home: str, run: str, root: str, flags: str) -> None:
    """`flags` are what a command needs to reach the workers."""
    (folder := Path(home, _FOLDER)).mkdir(parents=True, exist_ok=True)
    (folder / run).write_text(json.dumps({"root": root, "flags": flags}))


def forget(home: str, run: str) -> None:
    Path(home, _FOLDER, run).unlink(missing_ok=True)


def described(home: str, prefix: str = "", root: str | None = None) -> list[str]:
    """A sentence for each, the latest first."""
    found = []
    for file in Path(home, _FOLDER).glob("*"):
        with suppress(OSError, LookupError, TypeError, ValueError):
            noted, run = json.loads(file.read_bytes()), file.name
            if run.startswith(prefix) and root in (None, noted["root"]):
                how = f"`modegate run --resume {run}{noted['flags']}`"
                text = f"Run {run} was handed to workers. See where it stands with {how}."
                found.append((file.stat().st_mtime, text))
    return [text for _, text in sorted(found, reverse=True)]
