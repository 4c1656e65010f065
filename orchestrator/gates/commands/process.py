"""Runs the commands that gates are given, with a time limit and bounded output."""

import os
import re
import select
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import IO, Any

from orchestrator.errors import CannotCheck

MAX_OUTPUT = 1 << 20  # bytes; the middle of a longer output is dropped
_HEARTBEAT = 10.0  # seconds between progress reports
_LOOK_AGAIN = 0.25  # seconds
_GRACE = 5.0  # seconds for the supervisor to clean up
_NOT_RUN = (126, 127)  # the shell's codes for "not executable" and "not found"
SUPERVISOR = (sys.executable, "-IS", str(Path(__file__).with_name("supervisor.py")))
# Python would trust a .pyc for a file of the same size that was edited in the same second.
_DEFAULT_ENV = {"PYTHONDONTWRITEBYTECODE": "1"}
_EMPTY: Mapping[str, Any] = MappingProxyType({})

_TOKEN = re.compile(r"(?P<comment>(?<!\S)#)|\$?\{\w+\}|.", re.DOTALL)
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*\x07?)|[\0-\x08\x0b-\x1f\x7f]")
_TELLING = re.compile(r"error|fail|fatal|panic|assert|exception|not ok|^E |\S:\d+:", re.IGNORECASE)

Placeholders = Mapping[str, str | Sequence[str]]


@dataclass(frozen=True)
class Completed:
    exit_code: int
    output: str  # standard output and standard error together
    seconds: float


class Runner:
    """Commands get `variables` and then `env`. `sandbox` turns extra writable folders into an argv
    prefix, and `deadline` is monotonic."""

    def __init__(
        self,
        root: Path,
        *,
        variables: Mapping[str, str] = os.environ,
        env: Mapping[str, str] = _EMPTY,
        sandbox: Callable[[Sequence[str]], list[str]] | None = None,
        deadline: float | None = None,
        progress: Callable[[str], None] = lambda text: None,
    ) -> None:
        self._root = root
        self.variables = variables
        self._env = env
        self._sandbox = sandbox
        self._deadline = deadline
        self._progress = progress

    def run(
        self,
        command: str,
        *,
        timeout: float,
        placeholders: Placeholders = _EMPTY,
        cwd: Path | None = None,
        env: Mapping[str, str] = _EMPTY,
        writable: Sequence[Path] = (),
        stdout: Path | None = None,
        stdin: Path | None = None,
    ) -> Completed:
        """Run shell text from the definitions. Raises `CannotCheck` unless it ran to its end.

        With `stdout`, standard output goes whole to that file, and is not in the result.
        """
        script, arguments = _bind(command, placeholders)
        if stdout:
            arguments.append(str(stdout))
            script = f'exec > "${{{len(arguments)}}}"; {script}'
        if stdin:
            arguments.append(str(stdin))
            script = f'exec < "${{{len(arguments)}}}"; {script}'
        prefix = self._sandbox([str(folder) for folder in writable]) if self._sandbox else []
        label = _shortened(" ".join(command.split()), 80)
        started = time.monotonic()
        limit = timeout if self._deadline is None else min(timeout, self._deadline - started)
        try:
            process = subprocess.Popen(
                [*SUPERVISOR, *prefix, "/bin/sh", "-c", script, "sh", *arguments],
                cwd=cwd or self._root,
                env={**self.variables, **_DEFAULT_ENV, **self._env, **env},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise CannotCheck(f"`{label}` could not be started: {error}") from error
        assert process.stdin and process.stdout
        try:
            output, finished = self._collect(process, label, started, limit)
        finally:
            dismiss(process, process.stdin, process.stdout)
        if not finished:
            remedy = "raise the gate's `timeout`" if limit == timeout else "run the gates again"
            cause = f"`{label}` timed out after {max(limit, 0):.3g}s and was stopped"
            raise CannotCheck(_told(f"{cause}; fix what hangs, or {remedy}", output, stdout))
        if process.returncode in _NOT_RUN:
            cause = f"`{label}` could not run (exit {process.returncode})"
            remedy = "install what is missing, or correct the gate's `run`"
            raise CannotCheck(_told(f"{cause}; {remedy}", output, stdout))
        return Completed(process.returncode, output, time.monotonic() - started)

    def _collect(
        self, process: "subprocess.Popen[bytes]", label: str, started: float, limit: float
    ) -> tuple[str, bool]:
        """The output, and whether it ended in time."""
        pipe = process.stdout
        assert pipe
        output, dropped, finished = bytearray(), 0, False
        head, report_at = MAX_OUTPUT // 4, _HEARTBEAT
        poller = select.poll()
        poller.register(pipe, select.POLLIN)
        while not finished and (elapsed := time.monotonic() - started) < limit:
            if elapsed >= report_at:
                self._progress(f"`{label}` is still running ({elapsed:.0f}s)")
                report_at = elapsed + _HEARTBEAT
            # Only on Linux can the supervisor end a daemon, which may hold the pipe open.
            ended = process.poll() is not None
            if not poller.poll(0 if ended else 1000 * min(limit - elapsed, _LOOK_AGAIN)):
                finished = ended
            else:
                chunk = os.read(pipe.fileno(), 1 << 16)
                finished = not chunk
                output += chunk
                excess = max(len(output) - MAX_OUTPUT, 0)
                del output[head : head + excess]
                dropped += excess
        if dropped:
            output[head:head] = f"\n[{dropped} bytes left out]\n".encode()
        return output.decode(errors="replace"), finished


def excerpt(output: str, limit: int = 12) -> list[str]:
    """The few lines worth reading: the first that speak of a failure, and the last ones."""
    lines = [_ESCAPES.sub("", line).rstrip() for line in output.splitlines()]
    lines = [line for line in lines if line]
    telling = [number for number, line in enumerate(lines) if _TELLING.search(line)]
    chosen = set(telling[: limit * 2 // 3])
    for number in reversed(range(len(lines))):
        if len(chosen) >= limit:
            break
        chosen.add(number)
    return [_shortened(lines[number], 300) for number in sorted(chosen)]


def dismiss(process: "subprocess.Popen[bytes]", *pipes: IO[bytes]) -> None:
    for pipe in pipes:
        pipe.close()
    try:
        process.wait(_GRACE)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def _bind(command: str, placeholders: Placeholders) -> tuple[str, list[str]]:
    """Turn placeholders into positional parameters, whose values a shell never reads as code."""
    script: list[str] = []
    arguments: list[str] = []
    within, escaped = "", False  # the open quote, or the newline that ends an open comment
    for token in _TOKEN.finditer(command):
        text, name = token[0], token[0][1:-1]
        if text[0] == "{" and name in placeholders and not escaped and within != "\n":
            values = _values(name, placeholders[name], quoted=bool(within))
            text = _parameters(len(arguments) + 1, len(values), within)
            arguments += values
        elif escaped or (text == "\\" and within in ("", '"')):
            escaped = not escaped
        elif text == within:
            within = ""
        elif not within and (text in ("'", '"') or token["comment"]):
            within = "\n" if token["comment"] else text
        script.append(text)
    return "".join(script), arguments


def _values(name: str, value: str | Sequence[str], *, quoted: bool) -> list[str]:
    if isinstance(value, str):
        return [_not_an_option(value)]
    # Quoted text may go to a second shell (sh -c '...'), which would run a file name as code.
    if quoted and (odd := next((item for item in value if shlex.quote(item) != item), None)):
        raise CannotCheck(
            f"{odd!r} cannot be passed safely while {{{name}}} stands inside quotes; "
            "take the quotes off it in the gate's `run`"
        )
    return [_not_an_option(item) for item in value]


def _not_an_option(path: str) -> str:
    return f"./{path}" if path.startswith(("-", "@")) else path


def _parameters(first: int, count: int, quote: str) -> str:
    references = [f"${{{number}}}" for number in range(first, first + count)]
    if not quote:
        return " ".join(f'"{reference}"' for reference in references)
    return " ".join(references) if quote == '"' else f"'\"{' '.join(references)}\"'"


def _shortened(text: str, limit: int) -> str:
    """Cut at a space: half of a token would no longer be recognised and masked."""
    return text if len(text) <= limit else f"{text[:limit].rpartition(' ')[0]} ...".lstrip()


def _told(message: str, output: str, stdout: Path | None) -> str:
    if stdout and stdout.is_file():
        with open(stdout, "rb") as file:
            file.seek(max(stdout.stat().st_size - MAX_OUTPUT, 0))
            output = f"{file.read().decode(errors='replace')}\n{output}"
    return "\n".join([message, *excerpt(output, 5)])
