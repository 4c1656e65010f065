"""Codex."""

from orchestrator.hosts.protocol import Traits

TRAITS = Traits(
    shell_marks={"CODEX_TOOL_CALL_ID": ""},
    meta_call_key="callId",
    meta_session_key="sessionId",
    meta_thread_key="threadId",
)
