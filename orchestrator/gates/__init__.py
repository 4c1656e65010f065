"""The checks that a transition waits for: one file per kind."""
