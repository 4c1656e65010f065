"""The `dependencies` gate, and what only it needs."""
