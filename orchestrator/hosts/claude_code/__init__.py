"""Claude Code."""

from orchestrator.hosts.protocol import Traits

TRAITS = Traits(
    project_variable="CLAUDE_PROJECT_DIR",
    shell_marks={"AI_AGENT": "_agent"},
    borrowed_by={"cursor": "conversation_id", "copilot": "timestamp"},
    meta_call_key="claudecode/toolUseId",
)
