"""The `secrets` gate, and what only it needs."""
