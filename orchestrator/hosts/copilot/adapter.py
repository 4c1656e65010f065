"""Copilot CLI's adapter, for the payloads that it sends to hooks with Claude Code's event names.

It never asks the person: a payload has no id for its call, so nothing would show what was allowed.
"""

from __future__ import annotations

import os

from orchestrator.hosts import subagent_sessions
from orchestrator.hosts.copilot import TRAITS
from orchestrator.hosts.protocol import CALL, PROMPT, START, STOP
from orchestrator.policy.tool_names import CLAUDE_CODE_NAMES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from orchestrator.hosts.protocol import Event, Payload, Reply

EVENTS = {"PreToolUse": CALL, "SessionStart": START, "UserPromptSubmit": PROMPT, "Stop": STOP}
BOOKKEEPING = (
    *("read_bash", "stop_bash", "list_bash", "read_agent", "list_agents", "report_intent"),
    *("fetch_copilot_cli_documentation", "task_complete", "exit_plan_mode"),
)
# These query the session's own database, in which the agent keeps its list of tasks.
DATABASES = ("sql", "session_store_sql")
REACHES_FILES = ("attach", "vacuum", "load_extension", "readfile", "writefile")
TOOLS = {
    **CLAUDE_CODE_NAMES,
    "skill": "load_skill",
    "write_agent": "delegate",
    "lsp": "LSP",
    "tool_search_tool": "tool_search",
    **dict.fromkeys(DATABASES, "todo"),
    **dict.fromkeys(BOOKKEEPING, "bookkeeping"),
}
HOOK_FILE = "hooks/modegate.json"  # in the project's .github, or in the user's folder
DONE = "Modegate has already handled the person's message. Tell them its answer, and do no more: "


def read(event: Event, environ: Mapping[str, str]) -> None:
    own_id = event.required("session_id")
    if parent := event.optional("parent_agent_id"):
        subagent_sessions.note_child(own_id, parent, event.optional("agent_type"))
    subagent_sessions.identify(event, own_id)
    event.cwd = event.required("cwd")
    event.project_dir = environ.get(TRAITS.project_variable)
    event.fresh = event.kind == START and event.optional("source") in ("new", "startup")
    event.text = event.optional("prompt") or ""
    if event.kind == CALL:
        _read_call(event)
    elif event.kind == STOP and event.agent:
        event.kind = ""  # only the session's own stop is checked


def _read_call(event: Event) -> None:
    event.native = event.required("tool_name")
    server, _, tool = event.native.rpartition("-")
    event.tool = TOOLS.get(event.native) or (f"mcp__{server}__{tool}" if server else event.native)
    given = event.payload.get("tool_input")
    is_patch = event.native == "Edit" and isinstance(given, str)
    event.input = {"patch": given} if is_patch else event.required("tool_input", dict)
    event.batch = lambda: os.urandom(8).hex()  # no payload names the turn
    # `Edit` stands for three tools, of which one applies patches and one also views files.
    if event.native == "Edit" and not {"old_str", "command"} & event.input.keys():
        event.tool = "apply_patch"
    elif event.native == "Edit" and event.input.keys() <= {"command", "path", "view_range"}:
        event.tool = "read_file" if event.input.get("command") == "view" else "apply_patch"
    elif event.native in DATABASES and any(w in str(given).lower() for w in REACHES_FILES):
        event.tool = event.native


def write(event: Event, reply: Reply) -> Payload | None:
    if event.kind == CALL and reply.block:
        denial = {"permissionDecision": "deny", "permissionDecisionReason": reply.block}
        # Copilot CLI obeys both shapes, and a host that was mistaken for it obeys the second.
        return {**denial, "hookSpecificOutput": {"hookEventName": "PreToolUse", **denial}}
    if event.kind == CALL:
        return {"modifiedArgs": {**event.input, **reply.changes}} if reply.changes else None
    if event.kind == STOP:
        return {"decision": "block", "reason": reply.block} if reply.block else None
    # A hook can neither keep a prompt from the model nor write to the screen.
    context = DONE + reply.block if reply.block else reply.context
    return {"additionalContext": context} if context else None


def has_command(name: str, event: Event) -> bool:
    return False  # Copilot CLI runs its own commands, so they never reach the hook.


def is_sender(payload: Payload) -> bool:
    """Claude Code may add a timestamp one day, and its calls must still get its own answers."""
    return not {"tool_use_id", "permission_mode"} & payload.keys()


def has_own_hook(event: Event, environ: Mapping[str, str]) -> bool:
    project = environ.get(TRAITS.project_variable) or event.optional("cwd") or os.curdir
    folders = (os.path.join(project, ".github"), user_folder(environ))
    return any(os.path.isfile(os.path.join(folder, HOOK_FILE)) for folder in folders)


def user_folder(environ: Mapping[str, str]) -> str:
    return environ.get("COPILOT_HOME") or os.path.expanduser("~/.copilot")
