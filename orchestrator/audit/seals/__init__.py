"""Checking a seal against a commit, with no journal."""
