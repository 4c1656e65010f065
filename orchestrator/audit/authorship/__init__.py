"""From code to its run: which runs wrote a line, or a commit."""
