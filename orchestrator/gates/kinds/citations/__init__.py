"""The `citations` gate, and what only it needs."""
