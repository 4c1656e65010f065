"""The `mode` tool: the agent's only way to move a run."""
