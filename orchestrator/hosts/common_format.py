"""The hook format that Claude Code introduced and Codex follows."""

from __future__ import annotations

from orchestrator.hosts.protocol import AFTER_CALL, CALL, PROMPT, SERVER, START, STOP

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from orchestrator.hosts.protocol import Event, Payload, Reply

MODE_TOOL = f"mcp__{SERVER}__mode"
SHARED_EVENTS = {
    "PreToolUse": CALL,
    "SessionStart": START,
    "SubagentStart": START,
    "UserPromptSubmit": PROMPT,
    "Stop": STOP,
}


def read_fields(event: Event, tools: Mapping[str, str]) -> None:
    event.session = event.required("session_id")
    event.cwd = event.required("cwd")
    event.agent = event.optional("agent_id")
    event.agent_type = event.optional("agent_type") if event.agent else None
    event.fresh = event.kind == START and event.optional("source") in ("startup", "clear")
    event.text = event.optional("prompt") or event.optional("last_assistant_message") or ""
    if event.kind in (CALL, AFTER_CALL):
        event.native = event.required("tool_name")
        event.tool = tools.get(event.native, event.native)
        event.input = event.required("tool_input", dict)
        event.call_id = event.optional("tool_use_id")
        event.id_reaches_server = event.call_id is not None


def write_answer(event: Event, reply: Reply) -> Payload | None:
    answer: Payload = {"systemMessage": reply.notice} if reply.notice else {}
    specific: Payload = {"additionalContext": reply.context} if reply.context else {}
    if event.kind != CALL and reply.block:
        answer.update(decision="block", reason=reply.block)
    elif reply.block or reply.ask:
        specific["permissionDecision"] = "deny" if reply.block else "ask"
        specific["permissionDecisionReason"] = reply.block or reply.ask
    if reply.changes:
        specific["updatedInput"] = {**event.input, **reply.changes}
    if specific:
        name = event.payload["hook_event_name"]
        answer["hookSpecificOutput"] = {"hookEventName": name, **specific}
    return answer or None
