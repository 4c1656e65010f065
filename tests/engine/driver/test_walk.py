"""The order in which steps run, and what their agents are given."""

import json

import pytest

from orchestrator.journal import events
from tests.support.driver import REQUEST_CHANGES, first_then, step, submit, writing
from tests.support.project import APPROVE, CHANGE, PLAN, cli

pytestmark = pytest.mark.slow

DIAMOND = {
    "top": step("build"),
    "left": step("look", "top"),
    "right": step("look", "top"),
    "join": step("build", "left", "right"),
}


def timeline(stage):
    kinds = {events.AgentStarted.TYPE: "+", events.AgentExited.TYPE: "-"}
    return [kinds[e.type] + e.data["step"] for e in stage.project.events() if e.type in kinds]


def test_feature_goes_through_a_failed_gate_and_a_review_to_its_seal(stage, project):
    wrong = {**CHANGE, "calc.py": CHANGE["calc.py"].replace("2 * a", "3 * a")}
    waiting = stage.run(
        "feature",
        plan=submit("plan", PLAN),
        code=first_then(writing(wrong), f'{writing(CHANGE)}; echo "# Attempt $N" >> calc.py'),
        review=first_then(submit("verdict", REQUEST_CHANGES), submit("verdict", APPROVE)),
    )
    assert waiting.code == 3, waiting.out
    assert "Goal: Add double" in waiting.out
    assert f"modegate run --resume {stage.id}" in waiting.out
    assert "checked only by the gates" in waiting.err
    assert stage.resume().code == 3
    project.approve()
    done = stage.resume()
    assert done.code == 0, done.out
    assert stage.steps == ["plan", "code", "code", "review", "code", "review", "security"]
    assert "Add double" in stage.prompt("plan") and "modegate tool" in stage.prompt("plan")
    assert "It doubles" in stage.prompt("code") and "Active mode: code" in stage.prompt("code")
    assert "tests failed" in stage.prompt("code", 2) and "test_double" in stage.prompt("code", 2)
    assert "+    return 2 * a" in stage.prompt("review")
    assert "sent the run back\n\nverdict failed" in stage.prompt("code", 3)
    assert "Say what it is" in stage.prompt("code", 3)
    assert f"Seal: .modegate/seals/{stage.id}.json" in done.out
    assert cli("verify").code == 0


def test_a_diamonds_branches_overlap_and_its_join_waits_for_both(stage):
    stage.define(DIAMOND)
    # Each branch ends only once it has seen the other running.
    ran = stage.run(
        left='touch "$STAGE/left"; await right',
        right='touch "$STAGE/right"; await left; sleep 0.3',
    )
    assert ran.code == 0, ran.out
    order = timeline(stage)
    assert order[:4] == ["+top", "-top", "+left", "+right"]
    assert order[6:] == ["+join", "-join"]


def test_jobs_bounds_the_agents_at_work(stage):
    stage.define(DIAMOND)
    assert stage.run("flow", "--jobs", "1", left="sleep 0.3").code == 0
    assert timeline(stage)[2:6] == ["+left", "-left", "+right", "-right"]


def test_a_writing_step_goes_alone(stage):
    steps = {"a": step("look"), "b": step("build"), "c": step("build"), "d": step("look")}
    stage.define(steps)
    assert stage.run(a="sleep 0.2", d="sleep 0.2", b="touch b", c="touch c").code == 0
    assert timeline(stage)[4:] == ["+b", "-b", "+c", "-c"]


def test_a_step_that_delegates_to_a_writer_goes_alone(stage, project):
    lead = {"tools": {"safe": ["delegate"]}, "delegates": {"worker": "build"}}
    project.define({"lead": lead})
    stage.define({"a": step("lead"), "b": step("look")})
    assert stage.run(a="sleep 0.3").code == 0
    assert timeline(stage) == ["+a", "-a", "+b", "-b"]


def test_units_go_in_dependency_order_each_with_its_own_attempts(stage, project):
    units = [
        {"id": "second", "needs": ["first"], "writes": ["b.md"], "acceptance": "b is there"},
        {"id": "first", "writes": ["a.md"], "acceptance": "a is there"},
    ]
    build = {**step("build", "plan", each_unit=True, attempts=2), "gates": ["scope"]}
    stage.define({"plan": step("draft"), "code": build})
    code = "case $N in 2) echo a > a.md;; 4) echo b > b.md;; esac"
    assert stage.run(plan=submit("plan", {"goal": "Docs", "units": units}), code=code).code == 3
    project.approve()
    done = stage.resume()
    assert done.code == 0, done.out
    built = [(data["unit"], data["attempt"]) for data in stage.exits()[1:]]
    assert built == [("first", 1), ("first", 2), ("second", 1), ("second", 2)]
    assert "Build only unit second" in stage.prompt("code", 3)
    assert "none of the files of unit second" in stage.prompt("code", 4)


def test_an_agent_has_its_own_session_and_cannot_move_or_approve(stage, project):
    stage.define({"a": step("build"), "b": step("look", "a")})
    move = """modegate tool --session "$MODEGATE_SESSION" '{"operation": "set", "name": "b"}'"""
    note = 'echo "$MODEGATE_RUN $MODEGATE_SESSION $PWD" >> "$STAGE/seen"'
    ran = stage.run(a=f'{note}; ({move}; modegate abort) > "$STAGE/told" 2>&1; true', b=note)
    assert ran.code == 0, ran.out
    told = (stage.folder / "told").read_text()
    assert "The driver moves the run" in told and "This is for people" in told
    first, second = (
        line.split(" ", 2) for line in (stage.folder / "seen").read_text().splitlines()
    )
    assert (first[0], first[2]) == (stage.id, str(project.root))
    assert first[1] != second[1]
    authors = [event.actor for event in project.events(events.AuthorNoted.TYPE)]
    assert authors == [f"agent:{first[1]}"]


def test_g5_a_program_cannot_review_the_step_that_it_wrote(stage, project):
    stage.define({"a": {**step("build", attempts=1), "gates": ["verdict"]}})
    ran = stage.run(a=f"touch new; {submit('verdict', APPROVE)}")
    assert ran.code == 1
    [refusal] = project.events(events.ArtifactRefused.TYPE)
    assert "is an author" in refusal.data["problems"][0]


def test_a_diff_cannot_close_its_fence_and_is_bounded(stage):
    stage.define({"a": step("build"), "b": step("look", "a")})
    assert stage.run(a="echo '````' > a.md; seq 100000 > b.txt").code == 0
    prompt = stage.prompt("b")
    assert "`````diff" in prompt and "more characters are left out" in prompt
    assert len(prompt) < 70_000


def test_json_is_the_records_events_and_then_the_ending(stage, project):
    stage.define(DIAMOND)
    ran = stage.run("flow", "--json", top="echo noise")
    *told, last = map(json.loads, ran.out.splitlines())
    assert told == [event.to_json() for event in project.events()]
    assert last["type"] == "driver.ended"
    assert (last["data"]["state"], last["data"]["agents"]) == ("finished", 4)
