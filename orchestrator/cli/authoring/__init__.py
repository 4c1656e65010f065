"""The commands for people who write modes and workflows."""
