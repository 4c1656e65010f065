"""The built-in kinds of gate, one to a file."""
