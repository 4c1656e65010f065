"""The text for a host's status line. The host describes the session on stdin."""

import json
import sys

from orchestrator.engine.run.status import prompt_text


def show() -> int:
    described = json.loads(sys.stdin.buffer.read() or "{}")
    print(prompt_text(described.get("cwd") or ".", described.get("session_id")))
    return 0
