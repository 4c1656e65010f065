"""Packs: a run in one signed file, so that it can go on in another clone."""
