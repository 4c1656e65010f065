"""Waits, and damaged events. The totals are tested with each store, in test_stores.py."""

from orchestrator.audit.reading.figures import Waits
from orchestrator.journal.events import read_event
from tests.audit import runs
from tests.support.project import cli


def test_requests_that_wait_together_count_once():
    waits, data = Waits(), {"blocking": 1, "title": "A"}
    for type, minute in [("requested", 0), ("requested", 1), ("granted", 5), ("granted", 6)]:
        waits.see(read_event(1, f"approval.{type}", f"2026-01-01T09:0{minute}:00Z", "", data, ""))
    assert waits.all() == [("A", 300)]


def test_events_that_lost_their_fields_are_still_counted(quick):
    run = runs.waived(quick)
    first, *rest = runs.exported(run)
    runs.rewrite(run, [first, *({**line, "data": {}} for line in rest)])
    figures = cli("runs", "--figures", "--json").json
    assert figures["waivers"] == [{"gate": "None", "waivers": 1}]
    assert figures["gates"] == figures["reworks"] == figures["waits"] == []
