"""GitHub Copilot CLI."""

from orchestrator.hosts.protocol import Traits

TRAITS = Traits(
    project_variable="COPILOT_PROJECT_DIR",
    anonymous_shell=("COPILOT_AGENT_SESSION_ID", "Copilot CLI"),
)
