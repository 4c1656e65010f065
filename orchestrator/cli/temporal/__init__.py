"""The commands and flags that need the `temporal` extra."""
