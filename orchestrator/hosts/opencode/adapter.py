"""opencode's adapter, for the events that our plugin passes on. A plugin cannot ask the person."""

from __future__ import annotations

import os

from orchestrator.hosts import shim_format, subagent_sessions
from orchestrator.hosts.protocol import CALL, PROMPT, SERVER, START, STOP

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from orchestrator.hosts.protocol import Event, Payload

EVENTS = {
    "tool.execute.before": CALL,
    "session.created": START,
    "session.resumed": START,  # our plugin sends this on first seeing an older session
    "experimental.chat.system.transform": START,
    "chat.message": PROMPT,
    "session.idle": STOP,
}
TOOLS = {
    f"{SERVER}_mode": "mode",
    "read": "read_file",
    "write": "write_file",
    **dict.fromkeys(("edit", "multiedit"), "edit_file"),
    **dict.fromkeys(("apply_patch", "patch"), "apply_patch"),
    **dict.fromkeys(("bash", "shell"), "bash"),
    "list": "list_directory",
    "lsp": "LSP",
    "webfetch": "web_fetch",
    **dict.fromkeys(("websearch", "codesearch"), "web_search"),
    "task": "delegate",
    "skill": "load_skill",
    "question": "ask_user",
    **dict.fromkeys(("todoread", "todowrite"), "todo"),
    **dict.fromkeys(("invalid", "plan_enter", "plan_exit", "StructuredOutput"), "bookkeeping"),
}

write = shim_format.write_answer
has_command = shim_format.has_command


def read(event: Event, environ: Mapping[str, str]) -> None:
    shim_format.read_fields(event)
    about = event.payload.get("input") or event.required("event", dict).get("properties") or {}
    own_id = event.required("sessionID", within=about)
    info = about.get("info") or {}
    if parent := info.get("parentID"):
        subagent_sessions.note_child(own_id, parent, info.get("agent"))
    subagent_sessions.identify(event, own_id)
    event.fresh = event.payload["hook_event_name"] == "session.created" and not event.agent
    event.can_hold = event.payload.get("can_hold") is not False
    if event.kind == CALL:
        _read_call(event, about)
    else:
        event.text = shim_format.text_of((event.payload.get("output") or {}).get("parts"))


def _read_call(event: Event, about: Payload) -> None:
    event.native = event.required("tool", within=about)
    event.tool = TOOLS.get(event.native) or _mcp_name(event) or event.native
    event.input = event.required("args", dict, within=event.required("output", dict))
    event.call_id = about.get("callID")
    if event.tool == "bash" and event.input.get("workdir"):
        folder = event.required("workdir", within=event.input)
        event.cwd = os.path.normpath(os.path.join(event.cwd, folder))
    elif event.tool == "delegate":
        subagent_sessions.require_own_subagent(event, "task_id")


def _mcp_name(event: Event) -> str | None:
    """The name by which rules know an MCP tool on every host. opencode says SERVER_TOOL."""
    servers = event.payload.get("servers") or [event.native.partition("_")[0]]
    for server in sorted(servers, key=len, reverse=True):
        prefix = "".join(c if c.isascii() and (c.isalnum() or c == "-") else "_" for c in server)
        if event.native.startswith(f"{prefix}_"):
            return f"mcp__{prefix}__{event.native[len(prefix) + 1 :]}"
    return None
