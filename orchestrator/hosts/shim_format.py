"""What the hook and our JavaScript shims, for opencode and pi, say to each other."""

from __future__ import annotations

import os

from orchestrator.hosts.protocol import STOP

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from orchestrator.hosts.protocol import Event, Payload, Reply


def read_fields(event: Event) -> None:
    # The shim starts the hook in the host's own folder.
    event.cwd = event.project_dir = event.optional("cwd") or os.getcwd()
    # If the shim names no turn, each call is its own, so repeating a warned call passes.
    event.batch = lambda: event.optional("turn") or os.urandom(8).hex()


def text_of(parts: Iterable[Payload] | None) -> str:
    """A message's words, without those that the host or a plugin added."""
    own = (part for part in parts or () if part.get("type") == "text" and not part.get("synthetic"))
    return "\n".join(part["text"] for part in own)


def write_answer(event: Event, reply: Reply) -> Payload | None:
    refusal = "block" if event.kind == STOP else "deny"
    answer = {
        "decision": refusal if reply.block else "ask" if reply.ask else "",
        "reason": reply.block or reply.ask,
        "changes": reply.changes,
        "context": reply.context,
        "notice": reply.notice,
    }
    return {key: value for key, value in answer.items() if value} or None


def has_command(name: str, event: Event) -> bool:
    return name in (event.payload.get("commands") or ())
