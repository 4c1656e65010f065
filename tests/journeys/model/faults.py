"""Faults to put in, most of which Modegate once had, to show that the journeys find them.

This is the only file of the model that knows Modegate's insides. Each value makes a patch.
"""

from dataclasses import replace
from unittest import mock

from orchestrator.audit.seals.matching import match

FAULTS = {
    # A branch verifies because it has a good seal, whatever a later merge did to its files.
    "unseen-undo": lambda: mock.patch(
        "orchestrator.audit.seals.coverage.match",
        lambda *arguments: replace(match(*arguments), uncovered=[]),
    ),
    # A resume forgets the agents of a driver that was killed.
    "lost-agent": lambda: mock.patch("orchestrator.engine.driver.pool.AgentPool.clear_up"),
    # A second Ctrl-C cuts the driver's clearing up short.
    "hasty-exit": lambda: mock.patch("orchestrator.engine.driver.loop.interrupts"),
    # A second reviewer's approval clears the first one's request for changes.
    "dropped-objection": lambda: mock.patch(
        "orchestrator.gates.kinds.verdict._objects", return_value=False
    ),
    # An old failure is excused again after it has passed in the run.
    "revived-excuse": lambda: mock.patch(
        "orchestrator.engine.moves.gate_inputs._EarlierResults._all", []
    ),
    # The gates' commands use an ignored file that no commit will have.
    "ignored-file": lambda: mock.patch(
        "orchestrator.engine.moves.isolation.Isolation._is_spared", return_value=True
    ),
}
