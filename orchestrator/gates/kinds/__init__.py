"""The built-in kinds of gate: a file for each, or a folder for one with helpers of its own."""
