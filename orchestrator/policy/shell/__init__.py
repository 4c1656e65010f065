"""From the text of a shell command to its effects, without running it."""
