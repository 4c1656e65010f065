"""Hook events that a host sends to the running MCP server, so that no process has to start."""

import json
import os
from typing import Any

from orchestrator.errors import BadInput
from orchestrator.hosts import traces
from orchestrator.hosts.common_format import write_answer
from orchestrator.hosts.hook import REFUSE, respond
from orchestrator.hosts.protocol import CALL, HEARD, RAN, Event, Reply, adapter_for
from orchestrator.journal.home import state_home

TOOL = "hook"  # The server does not list it, and hosts let a model call only what is listed.
KINDS = (CALL, RAN, HEARD)  # A prompt speaks for a person, so it never comes this way.


def answer(arguments: dict[str, Any], meta: dict[str, Any]) -> str:
    payload = dict(arguments)
    host = str(payload.pop("host", ""))
    if adapter_for(host).EVENTS.get(payload.get("hook_event_name", "")) not in KINDS:
        raise BadInput("Only events about tool calls can be sent to the server.")
    status, said = respond(host, _as_hook_input(payload, meta), os.environ)
    if status == REFUSE:
        return json.dumps(write_answer(Event(host, CALL, payload), Reply(block=said)))
    return "" if status else said


def _as_hook_input(payload: dict[str, Any], meta: dict[str, Any]) -> bytes:
    if (text := payload.get("tool_input")) and isinstance(text, str):  # as Claude Code sends it
        payload["tool_input"] = json.loads(text)
    if (thread := meta.get("threadId")) and thread != payload.get("session_id"):  # Codex
        known = traces.find(state_home(), traces.SUBAGENTS, thread)
        payload.update(agent_id=thread, agent_type=known and known[1])
    return json.dumps(payload).encode()
