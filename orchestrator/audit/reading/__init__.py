"""Runs as a lead reads them: one run's story and timeline, and figures across many."""
