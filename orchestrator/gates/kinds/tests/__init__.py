"""The `tests` gate, and what only it needs."""
