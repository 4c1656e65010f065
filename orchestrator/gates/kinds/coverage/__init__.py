"""The `coverage` gate, and what only it needs."""
