"""Runs as people read them: one run's overview and timeline, and figures across many runs."""
