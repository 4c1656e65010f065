"""Time spent waiting for people. The totals are tested with each store, in test_stores.py."""

from orchestrator.audit.reading.figures import Waits


def test_requests_that_wait_together_count_once():
    waits = Waits()
    for type, minute in [("requested", 0), ("requested", 1), ("granted", 5), ("granted", 6)]:
        waits.see(f"approval.{type}", f"2026-01-01T09:0{minute}:00Z", {"blocking": 1, "title": "A"})
    assert waits.all() == [("A", 300)]
