"""Running the commands that gates are given."""
