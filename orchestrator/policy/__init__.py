"""From a tool call to its effects to a decision. Standard library only: hooks import it."""
