"""A PostgreSQL store that many machines ship their runs to."""
