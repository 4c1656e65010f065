"""How the MCP server learns who is calling the mode tool (G5).

The hook sees the caller first, and leaves a ticket for that one call. It is filed under the host's
id for the call or, where the server is not told that id, under a random word that the hook adds
to the arguments. An agent chooses neither.
"""

from __future__ import annotations

import json
import os

from orchestrator.engine.run.members import Caller
from orchestrator.hosts import traces

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orchestrator.hosts.protocol import Event, Payload

ARGUMENT = "ticket"


def issue(home: str, caller: Caller, event: Event) -> Payload:
    """Returns the changes that the call's arguments need."""
    word = None if event.id_reaches_server else os.urandom(16).hex()
    holder = {name: getattr(caller, name) for name in Caller.__slots__}
    traces.leave(home, traces.TICKETS, _key(word or event.call_id, event.input), holder)
    return {ARGUMENT: word} if word else {}


def redeem(home: str, call_id: object, arguments: Payload) -> Caller | None:
    """A ticket is good once, and only for the operation that the hook saw."""
    key = _key(call_id or arguments.get(ARGUMENT), arguments)
    found = traces.find(home, traces.TICKETS, key, take=True)
    return Caller(**found[1]) if found else None


def _key(word: object, arguments: Payload) -> str:
    return json.dumps([word, arguments.get("operation"), arguments.get("name")])
