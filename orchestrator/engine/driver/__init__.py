"""The driver: takes a workflow to its end, with a fresh headless agent for each step."""
