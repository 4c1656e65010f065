"""Moves closed runs out of the journal, each into a file that still verifies."""

import os
import shutil
from pathlib import Path

from orchestrator.audit import exports
from orchestrator.audit.verifying.verification import verify_file, verify_run
from orchestrator.errors import Refused
from orchestrator.journal.records import LocalRecords
from orchestrator.journal.store import Store


def archive_run(home: str, run: str, folder: Path, key: str | None = None) -> Path:
    """Nothing is removed until the file is on disk, and has been read back and verified."""
    with LocalRecords(home) as records:
        listed = records.find(run)
        if not listed.closed:
            raise Refused(f"It is still {listed.state}. Only a closed run can be archived.")
        if not (stored := verify_run(records, listed, keys=[key] if key else ())).ok:
            raise Refused(f"It fails verification, so it stays as evidence. {stored.problem}")
        file = folder / f"{listed.id}.jsonl"
        folder.mkdir(parents=True, exist_ok=True)
        if not file.exists():  # an interrupted archive may have written it already
            with exports.atomic_write(file) as stream:
                exports.write_jsonl(records.events(listed.id), stream)
    written = verify_file(file)
    if not written.ok or written.head != listed.head:
        raise Refused(f"{file} is there, and is not this run's record. Move it away.")
    logs = Path(home, "runs", listed.id)
    if logs.is_dir():
        private = shutil.ignore_patterns("options.json", "lock")  # the options may hold a secret
        shutil.copytree(logs, file.with_suffix(".logs"), ignore=private, dirs_exist_ok=True)
    _flush(folder)
    _remove(home, listed.id)
    shutil.rmtree(logs, ignore_errors=True)
    return file


def _flush(folder: Path) -> None:
    """A new file's name survives a power cut only once its folder is flushed."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _remove(home: str, run: str) -> None:
    store = Store(home)
    try:
        with store.transaction():
            store.remove_run(run)
    finally:
        store.close()
