"""Deciding an agent's tool calls."""
