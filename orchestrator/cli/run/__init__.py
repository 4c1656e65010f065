"""`modegate run`, and what it prints while the driver works."""
