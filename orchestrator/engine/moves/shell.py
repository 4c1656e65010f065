"""Runs the shell text of a command step, with a time limit and bounded output."""

import math
import os
import selectors
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from orchestrator.gates.commands.process import SUPERVISOR, dismiss
from orchestrator.journal.masking import MASK

KEPT = 1 << 20  # bytes of each stream
_TICK = 1.0  # seconds between calls of `on_wait`


@dataclass
class Stream:
    """The end of what was printed, and the size of all of it."""

    tail: bytearray = field(default_factory=bytearray)
    size: int = 0

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        self.tail += chunk
        del self.tail[:-KEPT]

    def hide(self, secret: str) -> None:
        self.tail = self.tail.replace(os.fsencode(secret), MASK.encode())

    @property
    def text(self) -> str:
        text = self.tail.decode(errors="replace")
        # Half of a secret would no longer be recognised and masked.
        return text.partition("\n")[2] if self.size > KEPT else text


@dataclass
class Ran:
    exit_code: int | None = None  # None if it was stopped at its time limit, or flooded
    flooded: bool = False
    seconds: float = 0.0
    stdout: Stream = field(default_factory=Stream)
    stderr: Stream = field(default_factory=Stream)


def run_shell(
    script: str,
    *,
    cwd: str,
    env: Mapping[str, str],
    timeout: float,
    prefix: Sequence[str],
    on_wait: Callable[[float], None],
    most: float = math.inf,
) -> Ran:
    """The command does not outlive this process, as its supervisor sees our pipe close.

    It gets `env`, and none of this process's variables. `on_wait` is given the seconds so far, and
    stops the command if it raises. So does printing over `most` bytes to standard output.
    """
    ran, began, report_at = Ran(), time.monotonic(), _TICK
    try:
        process = subprocess.Popen(
            [*SUPERVISOR, *prefix, "/bin/sh", "-ec", script],
            cwd=cwd,
            env={"NO_COLOR": "1", **env, "PWD": cwd},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        ran.exit_code = 126
        ran.stderr.add(f"It could not be started: {error}".encode(errors="replace"))
        return ran
    assert process.stdin and process.stdout and process.stderr
    try:
        with selectors.DefaultSelector() as selector:
            selector.register(process.stdout, selectors.EVENT_READ, ran.stdout)
            selector.register(process.stderr, selectors.EVENT_READ, ran.stderr)
            while selector.get_map() and (elapsed := time.monotonic() - began) < timeout:
                if ran.stdout.size > most:
                    ran.flooded = True
                    break
                if elapsed >= report_at:
                    on_wait(elapsed)
                    report_at = elapsed + _TICK
                for key, _ in selector.select(min(timeout, report_at) - elapsed):
                    if chunk := os.read(key.fd, 1 << 16):
                        key.data.add(chunk)
                    else:
                        selector.unregister(key.fileobj)
            in_time = not selector.get_map()
    finally:
        dismiss(process, process.stdin, process.stdout, process.stderr)
    ran.exit_code, ran.seconds = process.returncode if in_time else None, time.monotonic() - began
    return ran
