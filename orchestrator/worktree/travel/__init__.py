"""Git's part in taking a run to another clone."""
