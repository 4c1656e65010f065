"""The `reproduction` gate, and what only it needs."""
