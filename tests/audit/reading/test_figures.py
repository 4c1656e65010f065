"""Waits, and damaged events. The totals are tested with each store, in test_stores.py."""

from orchestrator.audit.reading.figures import Waits
from orchestrator.journal.events import read_event
from tests.audit import runs
from tests.support.project import cli


def waited(*happenings):
    waits = Waits()
    for seq, (minute, type, data) in enumerate(happenings, 1):
        data = {"blocking": True, "title": "A", **data}
        waits.see(read_event(seq, type, f"2026-01-01T09:0{minute}:00Z", "", data, ""))
    return waits.all()


def test_requests_that_wait_together_count_once_until_the_last_is_answered():
    asked = [(0, "approval.requested", {"gate": "a"}), (1, "approval.requested", {"gate": "b"})]
    answered = [(5, "approval.granted", {"request": 1}), (6, "approval.granted", {"request": 2})]
    assert waited(*asked, *answered) == [("A", 360)]


def test_a_wait_outlasts_what_happens_to_other_gates_and_steps():
    assert waited(
        (0, "approval.requested", {"step": "plan", "gate": "approval"}),
        (1, "gate.waived", {"gate": "lint"}),
        (2, "transition.fired", {"from": "docs", "reopened": []}),
        (3, "approval.requested", {"step": "plan", "gate": "approval"}),
        (9, "gate.waived", {"gate": "approval"}),
    ) == [("A", 540)]


def test_a_held_call_is_a_denial_only_if_it_is_rejected(quick):
    runs.held(quick)
    for answer, denials in (("approve", 1), ("reject", 2)):
        quick.agent.decide("bash", {"command": f"acme {answer}"})
        quick.approve() if answer == "approve" else quick.reject(reason="No")
        rules = cli("runs", "--figures", "--json").json["rules"]
        assert cli("runs", "--json").json[0]["denials"] == len(rules) == denials
    assert rules[1] == {"mode": "build", "rule": "confirm: shell.execute", "denials": 1}


def test_events_that_lost_their_fields_are_still_counted(quick):
    run = runs.waived(quick)
    first, *rest = runs.exported(run)
    runs.rewrite(run, [first, *({**line, "data": {}} for line in rest)])
    figures = cli("runs", "--figures", "--json").json
    assert figures["waivers"] == [{"gate": "None", "waivers": 1}]
    assert figures["gates"] == figures["reworks"] == figures["waits"] == []


def test_waits_that_differ_in_a_number_are_summed(quick):
    run = runs.waiting(quick)
    *before, asked = runs.exported(run)
    titles = ("Raise max_cost of s3 to $4.25", "Raise max_cost of s3 to $1,000")
    answer = {**asked, "seq": 0, "type": "approval.granted", "data": {"request": asked["seq"]}}
    first, second = ({**asked, "data": {**asked["data"], "title": title}} for title in titles)
    runs.rewrite(run, runs.rechained([*before, first, answer, {**second, "seq": 0}]))
    [row] = cli("runs", "--figures", "--json").json["waits"]
    assert (row["for"], row["waits"]) == ("Raise max_cost of s3 to N", 2)
