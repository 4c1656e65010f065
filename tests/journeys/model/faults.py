"""Faults that Modegate once had, to put back and so show that the journeys find them.

This is the only file of the model that knows Modegate's insides. Each value makes a patch.
"""

from unittest import mock

FAULTS = {
    # A second reviewer's approval clears the first one's request for changes.
    "dropped-objection": lambda: mock.patch(
        "orchestrator.gates.kinds.verdict._objects", return_value=False
    ),
}
