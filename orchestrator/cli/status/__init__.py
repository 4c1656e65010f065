"""`modegate status`."""
