"""Runs the tools behind the gates, and reads the formats that they report in."""
