"""The text that an agent reads. Standard library only: hooks import it."""
