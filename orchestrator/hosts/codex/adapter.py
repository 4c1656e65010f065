"""Codex's adapter. Codex cannot ask, and counts any key it does not expect as a failed hook."""

from __future__ import annotations

import json
import os

from orchestrator.hosts.common_format import MODE_TOOL, SHARED_EVENTS, read_fields, write_answer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from orchestrator.hosts.protocol import Event, Payload, Reply

EVENTS = SHARED_EVENTS
DELEGATING = ("spawn_agent", "followup_task", "send_message", "send_input", "resume_agent")
BOOKKEEPING = (
    *("wait_agent", "list_agents", "list_agent_models", "close_agent", "interrupt_agent"),
    *("get_goal", "create_goal", "update_goal", "wait", "sleep", "curr_time"),
    *("list_mcp_resources", "list_mcp_resource_templates"),
)
ASKING = ("request_user_input", "request_user_input_async", "send_message_to_user_async")
# A tool's namespace is joined to its name with nothing between.
NAMESPACES = ("", "collaboration", "multi_agent_v1", "clock", "clock__")
TOOLS = {
    MODE_TOOL: "mode",
    "Bash": "bash",
    "update_plan": "todo",
    **dict.fromkeys(ASKING, "ask_user"),
    **{space + name: "delegate" for space in NAMESPACES for name in DELEGATING},
    **{space + name: "bookkeeping" for space in NAMESPACES for name in BOOKKEEPING},
}
# Codex logs this once a turn's results are all in, just before it calls the model again.
TURN_END = b'"payload":{"type":"token_count"'


def read(event: Event, environ: Mapping[str, str]) -> None:
    read_fields(event, TOOLS)
    event.batch = lambda: f"{event.optional('turn_id')}:{_last_turn_end(event)}"
    if event.tool == "bash":  # its `cwd` is the command's own, which the agent may put anywhere
        event.project_dir, event.any_shell = _session_folder(event), True
    elif event.native == "read_mcp_resource":
        event.tool = f"mcp__{event.input.get('server')}__read_resource"
    elif event.native in ("create_goal", "update_goal"):  # a goal comes back as a prompt
        event.scheduled = [text for text in event.input.values() if isinstance(text, str)]


def _session_folder(event: Event) -> str | None:
    """Where the session began: in the first line of its transcript, or where it starts hooks."""
    try:
        with open(event.optional("transcript_path") or "", "rb") as transcript:
            start = transcript.readline(8192).decode(errors="replace")
        return str(json.JSONDecoder().raw_decode(start.partition('"cwd":')[2].lstrip())[0])
    except (OSError, ValueError):
        pass
    try:
        return os.getcwd()
    except OSError:  # the folder is gone
        return None


def _last_turn_end(event: Event) -> int:
    """Where in the transcript the model's previous turn ended. No hook event reports that."""
    import mmap

    try:
        with (
            open(event.optional("transcript_path") or "", "rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as transcript,
        ):
            return transcript.rfind(TURN_END)
    except (OSError, ValueError):  # With no transcript, a turn ends only at the next prompt.
        return -1


def write(event: Event, reply: Reply) -> Payload | None:
    answer = write_answer(event, reply)
    if answer and reply.changes:
        # Codex applies changed arguments only with `allow`. Unlike Claude Code, it still asks
        # for any approval of its own.
        answer["hookSpecificOutput"]["permissionDecision"] = "allow"
    return answer


def has_command(name: str, event: Event) -> bool:
    return False  # Codex runs its own commands itself, so they never reach the hook.
