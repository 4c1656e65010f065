"""A run: its state, the table of its moves, whom it governs, and how it opens and closes."""
