"""The commands that read, verify, share and archive runs."""
