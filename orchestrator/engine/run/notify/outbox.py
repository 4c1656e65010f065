"""Hands each notice to a process of its own, which nothing waits for."""

from __future__ import annotations

import json
import os
import sys
from contextlib import suppress

from orchestrator import log
from orchestrator.gates.environment.host import at_hand

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from orchestrator.engine.run.state import Run

_SENDER = (sys.executable, "-IS", os.path.join(os.path.dirname(__file__), "sender.py"))
# The shell exits at once, so the sender is nobody's child. `&` alone would take its input away.
_DETACHED = ("/bin/sh", "-c", 'exec 3<&0; "$@" <&3 3<&- &', "sh")


def post(home: str, run: Run, notice: dict[str, Any]) -> None:
    """It never raises: what the notice tells of is on the record, and the caller must hear that."""
    job = {**run.snapshot["config"]["notify"], "home": home, "root": run.root, "notice": notice}
    draft = os.path.join(_folder(home), f".{notice['id']}")
    try:
        os.makedirs(_folder(home), exist_ok=True)
        with open(draft, "w", encoding="utf-8") as file:
            json.dump(job, file)
        os.replace(draft, os.path.join(_folder(home), notice["id"]))
    except OSError as error:
        log.internal_error(error, run=run.id)
    # Whatever a driver's agent starts is killed when it exits, so the driver sends for it.
    if not (os.environ.get("MODEGATE_RUN") == run.id and os.environ.get("MODEGATE_SESSION")):
        send(home, run.id)


def send(home: str, run: str) -> None:
    """Start a sender for each of the run's notices. Whoever deletes a notice's file sends it."""
    try:
        names = os.listdir(_folder(home)) if os.path.isdir(_folder(home)) else []
        for path in (os.path.join(_folder(home), n) for n in names if n.startswith(run)):
            with suppress(FileNotFoundError), open(path, "rb") as job:
                os.remove(path)
                _start_sender(job.fileno())
    except OSError as error:
        log.internal_error(error, run=run)


def _start_sender(job: int) -> None:
    """Without `subprocess`, whose import would make the hook load site-packages."""
    streams = [
        (os.POSIX_SPAWN_DUP2, job, 0),
        *((os.POSIX_SPAWN_OPEN, number, os.devnull, os.O_WRONLY, 0) for number in (1, 2)),
    ]
    argv = (*_DETACHED, *_SENDER)
    os.waitpid(os.posix_spawn(argv[0], argv, at_hand(), file_actions=streams, setsid=True), 0)


def _folder(home: str) -> str:
    return os.path.join(home, "notify", "outbox")
