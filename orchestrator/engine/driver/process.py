"""One agent's process, with a time limit and a bounded log. It cannot outlive the driver."""

import os
import select
import subprocess
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

import psutil

from orchestrator.gates.commands.process import SUPERVISOR, dismiss

MIB = 1 << 20
MAX_OUTPUT = 64 * MIB  # an agent that prints more is stopped
LOG_HEAD, LOG_TAIL = 4 * MIB, MIB  # what its log keeps
SESSION = "MODEGATE_SESSION"
_LOOK_EVERY = 0.1  # seconds
# The supervisor watches its input to see the driver end, so the prompt comes from a file.
_WITH_PROMPT = ("/bin/sh", "-c", 'prompt=$1; shift; exec "$@" < "$prompt"', "sh")


class AgentProcess:
    """An agent's process, started at once. A thread enforces its limits, even while gates run."""

    def __init__(
        self,
        command: Sequence[str],
        *,
        cwd: str,
        env: Mapping[str, str],
        prompt: Path,
        log: Path,
        timeout: float,
        on_end: Callable[[], None],
    ) -> None:
        self.began = time.time()
        self.seconds = 0.0
        self.exit_code: int | None = None  # None if it was stopped
        self.stopped: str | None = None  # why it was stopped
        self.output = ""  # the last part of its output
        self._session, self._timeout, self._on_end = env[SESSION], timeout, on_end
        self._process = subprocess.Popen(
            [*SUPERVISOR, *_WITH_PROMPT, str(prompt), *command],
            cwd=cwd,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        self._watcher = threading.Thread(target=self._watch, args=(log,), daemon=True)
        self._watcher.start()

    def stop(self, why: str) -> None:
        """Stop the agent, and wait until it and every process that it started have ended."""
        self.stopped = self.stopped or why
        self._watcher.join()

    def _watch(self, path: Path) -> None:
        process, began = self._process, time.monotonic()
        assert process.stdin and process.stdout
        try:
            with path.open("wb", buffering=0) as log:
                self._copy(process.stdout, log, began + self._timeout)
        except OSError as error:
            self.stopped = f"was stopped, as its log could not be written ({error})"
        finally:
            dismiss(process, process.stdin, process.stdout)
            if process.returncode < 0:  # the supervisor was killed before it could clean up
                end_sessions([self._session])
            self.exit_code = None if self.stopped else process.returncode
            self.seconds = time.monotonic() - began
            self._on_end()

    def _copy(self, pipe: IO[bytes], log: IO[bytes], deadline: float) -> None:
        total, tail = 0, bytearray()
        poller = select.poll()
        poller.register(pipe, select.POLLIN)
        while not self.stopped:
            if time.monotonic() > deadline:
                self.stopped = f"timed out after {self._timeout:g}s (the step's `timeout`)"
            elif total > MAX_OUTPUT:
                self.stopped = f"was stopped for printing over {MAX_OUTPUT // MIB} MiB of output"
            elif poller.poll(1000 * _LOOK_EVERY):
                if not (chunk := os.read(pipe.fileno(), MIB)):
                    break
                log.write(chunk[: max(LOG_HEAD - total, 0)])
                total += len(chunk)
                tail += chunk
                del tail[:-LOG_TAIL]
        self.output = tail.decode(errors="replace")
        if total > LOG_HEAD + LOG_TAIL:
            log.write(f"\n[{total - LOG_HEAD - LOG_TAIL} bytes left out]\n".encode())
        if total > LOG_HEAD:
            log.write(tail[LOG_HEAD - total :])


def end_sessions(sessions: Collection[str]) -> None:
    """End these agents' remaining processes. They are found by session, as a pid can be reused."""
    while sessions and (found := [p for p in psutil.process_iter() if _session_of(p) in sessions]):
        for process in found:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        time.sleep(_LOOK_EVERY)


def _session_of(process: psutil.Process) -> str | None:
    try:
        return process.environ().get(SESSION)
    except psutil.Error:  # another user's, or it has ended
        return None
