"""Modes, workflows and the config: from files to the snapshot that a run pins."""
