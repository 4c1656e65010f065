"""How the MCP server learns who is calling the mode tool (G5).

The hook sees each call before the server does, and leaves a ticket that names the caller. The
ticket is filed under the host's id for the call. If the host does not tell the server that id, the
hook adds a random word to the call's arguments and files the ticket under that. An agent can choose
neither the id nor the word.
"""

from __future__ import annotations

import json
import os

from orchestrator.engine.run.members import Caller
from orchestrator.hosts import memos

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orchestrator.hosts.protocol import Event, Payload

ARGUMENT = "ticket"


def issue(home: str, caller: Caller, event: Event) -> Payload:
    """Leave a ticket. Returns what must be added to the call's arguments, if anything."""
    word = None if event.id_reaches_server else os.urandom(16).hex()
    holder = {name: getattr(caller, name) for name in Caller.__slots__}
    memos.leave(home, memos.TICKETS, _key(word or event.call_id, event.input), holder)
    return {ARGUMENT: word} if word else {}


def redeem(home: str, call_id: object, arguments: Payload) -> Caller | None:
    """A ticket is good once, and only for the operation that the hook saw."""
    key = _key(call_id or arguments.get(ARGUMENT), arguments)
    found = memos.find(home, memos.TICKETS, key, take=True)
    return Caller(**found[1]) if found else None


def _key(word: object, arguments: Payload) -> str:
    return json.dumps([word, arguments.get("operation"), arguments.get("name")])
