"""Running the command for one notice, and keeping how that went for `doctor`."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, NamedTuple

from orchestrator.errors import CannotCheck
from orchestrator.gates.commands.process import Runner
from orchestrator.gates.environment.variables import Variables
from orchestrator.journal.chain import digest, now
from orchestrator.journal.masking import MASK, mask
from orchestrator.worktree import checkout

DEFAULT_TIMEOUT = 30.0  # seconds
_KEPT = 500  # characters, from the end of the output


class Attempt(NamedTuple):
    time: str
    run: str
    event: str
    problem: str  # empty if the command succeeded


def deliver(job: dict[str, Any]) -> None:
    notice, root = job["notice"], Path(job["root"])
    with NamedTemporaryFile("w", dir=Path(job["home"], "notify"), encoding="utf-8") as given:
        print(json.dumps(notice), file=given, flush=True)
        problem = _problem(job["run"], root, Path(given.name), job["timeout"] or DEFAULT_TIMEOUT)
    path = _path(job["home"], root, failed=bool(problem))
    draft = path.with_suffix(f".{os.getpid()}")
    draft.write_text(json.dumps(Attempt(now(), notice["run"], notice["event"], problem)))
    draft.replace(path)


def last(home: str, root: Path, *, failed: bool) -> Attempt | None:
    """The latest failure or success, in any worktree of the repository."""
    try:
        return Attempt(*json.loads(_path(home, root, failed=failed).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def _problem(command: str, root: Path, given: Path, timeout: float) -> str:
    try:
        done = Runner(root).run(command, timeout=timeout, stdin=given)
    except CannotCheck as error:
        return _without_secrets(str(error).replace("the gate's", "its"))[:_KEPT]
    if not done.exit_code:
        return ""
    output = _without_secrets(done.output).strip()[-_KEPT:]
    return f"it exited with {done.exit_code}{': ' if output else ''}{output}"


def _without_secrets(text: str) -> str:
    for value in sorted(Variables(os.environ).secrets, key=len, reverse=True):
        text = text.replace(value, MASK)
    # A webhook's path is its password.
    return re.sub(r"(https?://[^\s/]+/)[^\s'\"`]+", rf"\1{MASK}", mask(text))


def _path(home: str, root: Path, *, failed: bool) -> Path:
    with suppress(CannotCheck):
        root = next(iter(checkout.worktrees(root)), root)
    name = f"{digest(os.path.realpath(root))[-16:]}-{'failed' if failed else 'sent'}.json"
    return Path(home, "notify", name)
