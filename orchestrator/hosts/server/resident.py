"""Resident mode: the host sends hook events to the running server, and starts no process."""

import json
import os
from typing import Any

from orchestrator.errors import BadInput
from orchestrator.hosts import adapter_for, memos, traits_of
from orchestrator.hosts.common_format import write_answer
from orchestrator.hosts.hook import REFUSE, respond
from orchestrator.hosts.protocol import AFTER_BATCH, AFTER_CALL, CALL, Event, Reply
from orchestrator.journal.home import state_home

TOOL = "hook"  # The server does not list it, and hosts let a model call only what is listed.
KINDS = (CALL, AFTER_CALL, AFTER_BATCH)  # Never a prompt, since that can act for a person.


def answer(arguments: dict[str, Any], meta: dict[str, Any]) -> str:
    payload = dict(arguments)
    host = str(payload.pop("host", ""))
    if adapter_for(host).EVENTS.get(payload.get("hook_event_name", "")) not in KINDS:
        raise BadInput("Only events about tool calls can be sent to the server.")
    status, said = respond(host, _as_hook_input(host, payload, meta), os.environ)
    if status == REFUSE:
        return json.dumps(write_answer(Event(host, CALL, payload), Reply(block=said)))
    return "" if status else said


def _as_hook_input(host: str, payload: dict[str, Any], meta: dict[str, Any]) -> bytes:
    if (text := payload.get("tool_input")) and isinstance(text, str):  # sent as JSON text
        payload["tool_input"] = json.loads(text)
    key = traits_of(host).meta_thread_key
    if key and (thread := meta.get(key)) and thread != payload.get("session_id"):  # a subagent
        known = memos.find(state_home(), memos.SUBAGENTS, thread)
        payload.update(agent_id=thread, agent_type=known and known[1])
    return json.dumps(payload).encode()
