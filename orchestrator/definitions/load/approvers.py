"""Reading who may sign an approval."""

import os
from pathlib import Path

from orchestrator.definitions.problems import Problem
from orchestrator.journal.approvers import ALLOWED, REVOKED, Approvers
from orchestrator.journal.snapshot import ApproverFiles

MAX_BYTES = 1 << 20


def read_approvers(root: Path, problems: list[Problem]) -> ApproverFiles | None:
    """None if the project has no such files, or one cannot be read."""
    if not os.path.lexists(root / ALLOWED):
        return None
    allowed, revoked = (_read(root, name, problems) for name in (ALLOWED, REVOKED))
    return None if allowed is None or revoked is None else Approvers.pin(allowed, revoked)


def _read(root: Path, name: str, problems: list[Problem]) -> bytes | None:
    path = root / name
    try:
        if not os.path.lexists(path):
            return b""
        if not path.is_file():
            rule, message = "unreadable-file", "this is not a file; replace it with one"
        elif path.stat().st_size > MAX_BYTES:
            rule, message = "too-large", "this is over the limit of 1 MiB; list fewer keys"
        else:
            return path.read_bytes()
    except OSError as error:
        rule, message = "unreadable-file", f"this cannot be read: {error.strerror}"
    problems.append(Problem(name, 1, 1, rule, message, "", path))
    return None
