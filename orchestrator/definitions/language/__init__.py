"""Expressions, templates, and the inputs and outputs that they read."""
