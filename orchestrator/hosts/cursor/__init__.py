"""Cursor. It is written from Cursor's documented hooks, and no test runs Cursor itself."""

from orchestrator.hosts.protocol import Traits

TRAITS = Traits(
    session_key="conversation_id",
    project_variable="CURSOR_PROJECT_DIR",
)
