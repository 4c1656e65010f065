"""Putting Modegate into a host's settings, proving that it works, and taking it out."""
