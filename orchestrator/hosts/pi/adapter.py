"""pi's adapter, for the events that our extension passes on. pi has no subagents of its own."""

from __future__ import annotations

import os

from orchestrator.hosts import shim_format
from orchestrator.hosts.protocol import AFTER_CALL, CALL, PROMPT, SERVER, START, STOP

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from orchestrator.hosts.protocol import Event, Payload

EVENTS = {
    "tool_call": CALL,
    "tool_confirmed": AFTER_CALL,  # our extension sends this when the person says yes
    "session_start": START,
    "session_compact": START,
    "input": PROMPT,
    "before_agent_start": PROMPT,
    "agent_before_settle": STOP,
}
FILE_TOOLS = {
    "read": "read_file",
    "write": "write_file",
    "edit": "edit_file",
    "grep": "grep",
    "find": "glob",
    "ls": "list_directory",
}
TOOLS = {f"mcp__{SERVER}__mode": "mode", "powershell": "bash", **FILE_TOOLS}
ODD_SPACES = dict.fromkeys((0xA0, *range(0x2000, 0x200B), 0x202F, 0x205F, 0x3000), " ")

write = shim_format.write_answer
has_command = shim_format.has_command


def read(event: Event, environ: Mapping[str, str]) -> None:
    shim_format.read_fields(event)
    details = event.required("event", dict)
    event.session = event.required("session_id")
    event.fresh = event.kind == START and details.get("reason") in ("startup", "new")
    event.text = details.get("prompt") or shim_format.text_of(event.payload.get("content"))
    if event.kind in (CALL, AFTER_CALL):
        _read_call(event, details)


def _read_call(event: Event, details: Payload) -> None:
    event.native = event.required("toolName", within=details)
    event.tool = TOOLS.get(event.native, event.native)
    event.input = event.required("input", dict, within=details)
    event.call_id = details.get("toolCallId")
    event.can_ask = event.payload.get("can_ask") is True
    if event.native == "powershell":
        # We can analyse only bash. A call with no `command` counts as able to do anything.
        event.input = {"script": event.input.get("command")}
    elif event.native in FILE_TOOLS and event.input.get("path"):
        path = _resolve(event.required("path", within=event.input), event.cwd)
        event.input = {**event.input, "path": path}


def _resolve(path: str, cwd: str) -> str:
    """The file that pi means by this path."""
    path = path.translate(ODD_SPACES).removeprefix("@")
    if path.startswith("file://"):
        from urllib.parse import urlparse
        from urllib.request import url2pathname

        path = url2pathname(urlparse(path).path)
    elif path.partition("/")[0] == "~":
        path = os.path.expanduser(path)
    return os.path.normpath(os.path.join(cwd, path))
