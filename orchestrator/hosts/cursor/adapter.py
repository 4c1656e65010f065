"""Cursor's adapter. Cursor does not act on an `ask` before a tool, so it is never given one."""

from __future__ import annotations

import json
import os

from orchestrator.errors import BadInput
from orchestrator.hosts.cursor import TRAITS
from orchestrator.hosts.protocol import CALL, PROMPT, SERVER, START, STOP
from orchestrator.policy.tool_names import CLAUDE_CODE_NAMES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from orchestrator.hosts.protocol import Event, Payload, Reply

INSTALLED = {"preToolUse": CALL, "sessionStart": START, "beforeSubmitPrompt": PROMPT, "stop": STOP}
# `preToolUse` covers these too. They are still judged, in case someone points them at the hook.
NARROWER = {"beforeShellExecution": "Shell", "beforeReadFile": "Read", "beforeMCPExecution": ""}
EVENTS = {**INSTALLED, **dict.fromkeys(NARROWER, CALL), "PreToolUse": CALL}
TOOLS = {
    **CLAUDE_CODE_NAMES,
    "Shell": "bash",
    "Delete": "delete_file",
    **dict.fromkeys(("StrReplace", "EditNotebook"), "edit_file"),
    **dict.fromkeys(("LS", "List"), "list_directory"),
    "AskQuestion": "ask_user",
    **dict.fromkeys(("ReadLints", "CreatePlan", "SwitchMode", "Await"), "bookkeeping"),
}


def read(event: Event, environ: Mapping[str, str]) -> None:
    event.session = event.required("conversation_id")
    event.project_dir = _project(event, environ)
    event.cwd = event.optional("cwd") or event.project_dir or event.required("cwd")
    event.fresh = event.kind == START
    event.text = event.optional("prompt") or ""
    event.can_hold = event.optional("status") in (None, "completed")
    if event.kind == CALL:
        _read_call(event)


def _project(event: Event, environ: Mapping[str, str]) -> str | None:
    roots = event.payload.get("workspace_roots")
    first = roots[0] if isinstance(roots, list) and roots and isinstance(roots[0], str) else None
    return first or environ.get(TRAITS.project_variable)


def _read_call(event: Event) -> None:
    name = event.payload["hook_event_name"]
    event.native = NARROWER.get(name) or event.required("tool_name")
    event.input = _arguments(event, flat=bool(NARROWER.get(name)))
    event.call_id = event.optional("tool_use_id")
    event.batch = lambda: os.urandom(8).hex()  # no payload names the model's turn
    event.tool = TOOLS.get(event.native, event.native)
    if name == "beforeMCPExecution" or event.native.startswith("MCP:"):
        server, tool = event.optional("mcp_server_name"), event.native.removeprefix("MCP:")
        ours = tool == "mode" and server in (None, SERVER) and "operation" in event.input
        event.tool = "mode" if ours else f"mcp__{server or 'unknown'}__{tool}"
    elif event.tool == "bash":
        folder = event.input.get("working_directory") or event.input.get("cwd") or ""
        event.cwd = os.path.normpath(os.path.join(event.cwd, folder))


def _arguments(event: Event, flat: bool) -> Payload:
    if flat:
        return {key: event.payload[key] for key in ("command", "file_path") if key in event.payload}
    given = event.payload.get("tool_input")
    try:
        given = json.loads(given) if isinstance(given, str) else given
    except ValueError:
        given = None
    if not isinstance(given, dict):
        raise BadInput("The hook's payload needs `tool_input`, as an object.")
    return given


def write(event: Event, reply: Reply) -> Payload | None:
    if event.kind == CALL and reply.block:
        return {"permission": "deny", "agent_message": reply.block, "user_message": reply.block}
    if event.kind == CALL and reply.changes:
        return {"permission": "allow", "updated_input": {**event.input, **reply.changes}}
    if event.kind == PROMPT and (said := reply.block or reply.notice):
        return {"continue": not reply.block, "user_message": said}
    if event.kind == STOP and reply.block:
        return {"followup_message": reply.block}
    return {"additional_context": reply.context} if event.kind == START and reply.context else None


def has_command(name: str, event: Event) -> bool:
    folders = (event.project_dir or event.cwd, os.path.expanduser("~"))
    return any(os.path.isfile(f"{folder}/.cursor/commands/{name}.md") for folder in folders)


def is_sender(payload: Payload) -> bool:
    return "cursor_version" in payload or payload.get("hook_event_name") != "PreToolUse"


def has_own_hook(event: Event, environ: Mapping[str, str]) -> bool:
    for folder in filter(None, (_project(event, environ), os.path.expanduser("~"))):
        try:
            with open(os.path.join(folder, ".cursor", "hooks.json"), "rb") as file:
                if b"modegate hook cursor" in file.read():
                    return True
        except OSError:
            continue
    return False
