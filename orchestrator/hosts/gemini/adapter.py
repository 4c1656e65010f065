"""Gemini CLI's adapter.

It never asks the person: a headless session would wait for ever, and no payload says whether a
session is headless. No payload marks a subagent either, so a subagent counts as its parent.
"""

from __future__ import annotations

import os

from orchestrator.errors import BadInput
from orchestrator.hosts.protocol import CALL, PROMPT, SERVER, START, STOP

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from orchestrator.hosts.protocol import Event, Payload, Reply

EVENTS = {"BeforeTool": CALL, "SessionStart": START, "BeforeAgent": PROMPT, "AfterAgent": STOP}
BOOKKEEPING = (
    *("complete_task", "enter_plan_mode", "exit_plan_mode", "get_internal_docs", "update_topic"),
    *("list_background_processes", "read_background_output"),
)
TRACKER = ("add_dependency", "create_task", "get_task", "list_tasks", "update_task", "visualize")
TOOLS = {
    f"mcp_{SERVER}_mode": "mode",
    "replace": "edit_file",
    "read_many_files": "read_file",
    "run_shell_command": "bash",
    "grep_search": "grep",
    "google_web_search": "web_search",
    "invoke_agent": "delegate",
    "activate_skill": "load_skill",
    "write_todos": "todo",
    **{f"tracker_{name}": "todo" for name in TRACKER},
    **dict.fromkeys(BOOKKEEPING, "bookkeeping"),
}
FILE_TOOLS = ("read_file", "write_file", "replace")
# A headless session puts what the start hooks said in front of the person's prompt.
CONTEXT_START, CONTEXT_END = "<hook_context>", "</hook_context>"
MODEL_MESSAGE = b'"type":"gemini"'


def read(event: Event, environ: Mapping[str, str]) -> None:
    event.session = event.required("session_id")
    event.cwd = event.project_dir = event.required("cwd")
    event.fresh = event.kind == START and event.optional("source") in ("startup", "clear")
    if event.kind == CALL:
        _read_call(event)
    elif event.kind == STOP:
        event.text = event.optional("prompt_response") or ""
    elif event.kind == PROMPT:
        event.text = event.optional("prompt") or ""
        if event.text.startswith(CONTEXT_START):
            event.text = event.text.partition(CONTEXT_END)[2]


def _read_call(event: Event) -> None:
    event.native = event.required("tool_name")
    event.tool = TOOLS.get(event.native) or _mcp_name(event) or event.native
    event.input = dict(event.required("tool_input", dict))
    event.input.pop("wait_for_previous", None)  # It orders the calls, and is no part of one.
    event.batch = lambda: _model_turn(event)
    if event.native in FILE_TOOLS and "file_path" in event.input:
        event.input["paths"] = _possible_paths(
            event, event.required("file_path", within=event.input)
        )
        del event.input["file_path"]
    elif event.native == "read_many_files":
        event.input["paths"] = event.input.get("include")
    elif event.tool == "bash" and event.input.get("dir_path"):
        folder = event.required("dir_path", within=event.input)
        event.cwd = os.path.normpath(os.path.join(event.cwd, folder))


def _mcp_name(event: Event) -> str | None:
    """The name by which rules know an MCP tool on every host."""
    if not event.native.startswith("mcp_"):
        return None
    server, _, tool = event.native.removeprefix("mcp_").partition("_")
    context = event.payload.get("mcp_context") or {}
    return f"mcp__{context.get('server_name', server)}__{context.get('tool_name', tool)}"


def _possible_paths(event: Event, given: str) -> list[str]:
    """Every file that the host may mean by this path: it drops a stray `@`, and decodes `%2e`."""
    if given.startswith("@") and not os.path.exists(os.path.join(event.cwd, given.split("/")[0])):
        given = given[1:].lstrip("/")
    paths = [os.path.normpath(os.path.join(event.cwd, given))]
    searched = event.native == "replace" and event.input.get("old_string") != ""
    if searched and not os.path.isabs(given) and not os.path.exists(paths[0]):
        raise BadInput(
            f"There is no {given} in {event.cwd}, and Gemini CLI would edit any file of that name. "
            "Give the file's full path."
        )
    if "%" in given:
        from urllib.parse import unquote

        while (decoded := os.path.normpath(unquote(paths[-1]))) != paths[-1]:
            paths.append(decoded)
    return paths


def _model_turn(event: Event) -> str:
    """The id of the model's latest message, from the newest log: the session's or a subagent's."""
    import glob
    import json
    import mmap

    transcript = event.optional("transcript_path") or ""
    folder = os.path.join(os.path.dirname(transcript), event.session)
    logs = [transcript, *glob.glob(os.path.join(glob.escape(folder), "*.jsonl"))]
    try:
        with (
            open(max(logs, key=os.path.getmtime), "rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as log,
        ):
            log.seek(log.rfind(b"\n", 0, log.rfind(MODEL_MESSAGE)) + 1)
            return str(json.loads(log.readline())["id"])
    except (OSError, ValueError, KeyError):  # With no log, each call counts as a new turn.
        return os.urandom(8).hex()


def write(event: Event, reply: Reply) -> Payload | None:
    answer: Payload = {"systemMessage": reply.notice} if reply.notice else {}
    # A start's context is added to the prompt, where the host reads any `@path` and asks no hook.
    context = reply.context.replace("@", "\\@") if event.kind == START else reply.context
    specific: Payload = {"additionalContext": context} if context else {}
    if reply.block:
        answer.update(decision="block" if event.kind == STOP else "deny", reason=reply.block)
    if reply.changes:
        specific["tool_input"] = {**event.payload["tool_input"], **reply.changes}
    if specific:
        name = event.payload["hook_event_name"]
        answer["hookSpecificOutput"] = {"hookEventName": name, **specific}
    return answer or None


def has_command(name: str, event: Event) -> bool:
    return False  # Gemini CLI runs the commands that it knows, so only others reach the hook.
