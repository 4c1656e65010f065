"""Keeps executions between runs, in the state folder, where no agent may write (G6)."""

import hmac
import json
import os
import time
import zlib
from base64 import b64decode, b64encode
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from orchestrator.errors import ModegateError
from orchestrator.gates.commands.execution import Execution

MAX_AGE = 24 * 3600  # seconds; a suite may depend on the date, and a scanner on its rules
MAX_SIZE = 64 << 20  # bytes of one execution's reports and output
MAX_KEPT = 200


class Shelf:
    """A file that is missing, old, damaged or not signed only means that the command runs."""

    def __init__(self, home: str, secrets: list[str]) -> None:
        self._home, self._folder, self._secrets = home, Path(home, "executions"), secrets

    def take(self, key: str) -> tuple[str, Execution] | None:
        """The execution, after the stamp of the environment that it left."""
        try:
            tag, _, packed = (self._folder / key).read_bytes().partition(b"\n")
            if not hmac.compare_digest(tag, self._tag(key, packed)):
                return None
        except (OSError, ModegateError):
            return None
        made, stamp, run, exit_code, output, *files = json.loads(zlib.decompress(packed))
        reports, coverage = ([b64decode(each) for each in group] for group in files)
        fresh = 0 <= time.time() - made < MAX_AGE
        return (stamp, Execution(exit_code, output, reports, coverage, run)) if fresh else None

    def put(self, key: str, stamp: str, run: str, execution: Execution) -> None:
        groups = (execution.reports, execution.coverage)
        if len(execution.output) + sum(len(each) for group in groups for each in group) > MAX_SIZE:
            return
        if execution.may_hold_a_secret(self._secrets):
            return
        files = [[b64encode(each).decode() for each in group] for group in groups]
        content = [time.time(), stamp, run, execution.exit_code, execution.output, *files]
        packed = zlib.compress(json.dumps(content).encode(), 1)
        with suppress(OSError, ModegateError):
            self._folder.mkdir(mode=0o700, exist_ok=True)
            signed = self._tag(key, packed) + b"\n" + packed
            with NamedTemporaryFile(dir=self._folder, delete=False) as draft:
                draft.write(signed)
            os.replace(draft.name, self._folder / key)
            self._sweep()

    def drop(self, key: str) -> None:
        with suppress(OSError):
            (self._folder / key).unlink()

    def _sweep(self) -> None:
        ages = sorted((time.time() - file.stat().st_mtime, file) for file in self._folder.iterdir())
        for number, (age, file) in enumerate(ages):
            if age > MAX_AGE or number >= MAX_KEPT:
                file.unlink()

    def _tag(self, key: str, packed: bytes) -> bytes:
        """Whoever can make this could as well sign a seal."""
        from orchestrator.journal import signing  # slow to import

        return signing.tag(self._home, "execution", key.encode() + packed).encode()
