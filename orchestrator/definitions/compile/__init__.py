"""Turning loaded modes, workflows and the config into the snapshot that a run pins."""
