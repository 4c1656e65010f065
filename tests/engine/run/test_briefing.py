"""What an agent is told about its run: what to act on, and where it can go."""

import pytest

from orchestrator.engine.run import briefing, offers
from tests.support.project import APPROVE
from tests.support.runs import READS, WRITES, chain, command, in_memory, plan_of

MODES = {"look": READS, "work": {**WRITES, "detours": ["aside"]}, "aside": WRITES}
STEPS = chain(
    a={"mode": "look", "gates": ["plan"]},
    b={"mode": "work", "each_unit": True},
    c={"mode": "look", "gates": ["verdict"]},
    d={"mode": "look"},
)


@pytest.fixture
def run(tmp_path):
    return in_memory(tmp_path, MODES, STEPS)


def notes(run):
    return briefing.notes(run, run.place)


def changes(*lines):
    found = [
        {"id": f"f{at}", "severity": "major", "path": "x.py", "line": line, "message": "Wrong"}
        for at, line in enumerate(lines)
    ]
    return {"verdict": "request_changes", "summary": "Not yet", "findings": found}


def test_rejections_and_waits_are_noted_and_grants_are_not(run):
    assert notes(run) == []
    run.answer(run.ask("one"), False, "Too big"), run.answer(run.ask("two"), False)
    run.answer(run.ask("three"), True)
    run.ask("four", gate="g"), run.ask("five", gate="h", blocking=False)
    assert notes(run) == [
        "A person rejected 'Allow one': Too big",
        "A person rejected 'Allow two': no reason was given",
        "Waiting for a person: Allow four",
    ]


def test_the_plan_is_noted_with_the_files_that_are_writable_now(run):
    run.submit("plan", plan_of("x.py", "y.py"))
    goal, unit = notes(run.go("b"))
    assert goal == "Approved plan: Add double"
    assert unit.startswith("Open unit, 1 of 2: x.py. Only its files are writable: x.py. ")
    run.finish_unit()
    assert notes(run.go("c"))[1].startswith("Its files: x.py, y.py. ")


def test_a_plan_that_names_no_file_is_noted_too(run):
    run.submit("plan", {"goal": "Think", "units": [{"id": "u", "acceptance": "Done"}]})
    assert notes(run.go("b"))[0] == "Approved plan: Think"


def test_a_reviews_findings_are_noted_until_its_step_ends(run):
    run.go("b", "c").submit("verdict", APPROVE)
    run.submit("verdict", changes(7, None))
    assert notes(run.go("b")) == [
        "The review asked for changes: Not yet",
        "f0 (major) x.py:7: Wrong",
        "f1 (major) x.py: Wrong",
    ]
    assert notes(run.go("c", "d")) == []


@pytest.mark.parametrize(("count", "last"), [(12, "f11 (major) x.py:1: Wrong"), (13, "and 1 more")])
def test_findings_past_a_dozen_are_counted(run, count, last):
    run.go("b", "c").submit("verdict", changes(*[1] * count))
    assert (len(notes(run)), notes(run)[-1]) == (count + 1, last)


def test_only_this_modes_gates_are_noted_as_left_out(tmp_path):
    modes = {"a": {"verify": [command("here"), command("absent")]}, "b": {}}
    run = in_memory(tmp_path, modes, started={"left_out": {"absent": "why", "other": "why"}})
    assert notes(run) == ["Left out, as this project has not set them up: absent."]
    assert notes(run.go("b")) == []


def test_guidance_names_the_workflow_and_the_step_that_a_detour_left(run):
    text = briefing.guidance(run.go("b", "aside"), "b/aside", "aside", subagent=False, driven=False)
    assert "flow" in text and "The task" in text and "b/aside" not in text


def test_a_bare_mode_offers_only_advertised_modes_that_exist(tmp_path):
    modes = {"a": {"allowed_transitions": ["gone", "b", "c"]}, "b": {}, "c": {"advertised": False}}
    run = in_memory(tmp_path, modes)
    assert offers.way_on(run) == "From here you can move to: b."
    assert offers.way_on(run.go("b")).startswith("Carry on in this mode")


def test_a_run_with_no_mode_yet_offers_nothing(tmp_path):
    run = in_memory(tmp_path, MODES, at="")
    assert (run.path, run.mode(), offers.next_moves(run)) == ([], None, [])
