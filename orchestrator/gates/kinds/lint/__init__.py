"""The `lint` gate, and what only it needs."""
