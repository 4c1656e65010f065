"""Faults that Modegate once had, to put back and so show that the journeys find them.

This is the only file of the model that knows Modegate's insides.
"""

FAULTS = {}
