"""`foreach`, and `each_unit` over several steps."""

import pytest

from orchestrator.errors import BadInput
from tests.support.driver import REQUEST_CHANGES, step
from tests.support.flows import NAMES, command, traced
from tests.support.project import cli, code_of, ok

pytestmark = pytest.mark.slow

INPUTS = {"names": NAMES}
UNITS = [{"id": name, "writes": [f"{name}.txt"], "acceptance": "It is there"} for name in "ab"]
GROUP = {
    "draft": step("draft"),
    "code": {
        **step("code", "draft", each_unit=True),
        "skip": {"tests": "No code", "lint": "No code"},
    },
    "review": step("review", "code", each_unit=True),
}


def test_a_command_runs_for_each_item_and_goes_on_from_the_one_that_failed(flow, project):
    script = '[ $(wc -l < "$TRACE") != 2 ] && echo "$ITEM!"'
    each = traced(then=script, foreach="inputs.names", env={"ITEM": "{{ item }}"})
    flow.start({"x": each}, {"names": ["a", "b", "c"]}, inputs=INPUTS)
    assert "at item 2 of 3" in project.status()["failure"]
    project.approve()
    assert cli("run", "--resume", project.status()["run"]).code == 0
    assert (flow.ran, flow.steps["x"]["output"]) == (["xa", "xb", "xb", "xc"], ["a!", "b!", "c!"])


def test_an_agent_takes_each_item_in_turn_and_the_outputs_are_a_list(flow, project):
    rate = step(
        "look", foreach="inputs.names", prompt="Rate {{ item }}.", output={"type": "integer"}
    )
    report = command('echo "$ALL"', "rate", env={"ALL": "{{ steps.rate.output }}"})
    flow.start({"rate": rate, "report": report}, {"names": ["a", "b", "c"]}, inputs=INPUTS)
    for told in ("Rate a.", "This is item 1 of 3.", "Setting rate again begins item 2 of 3."):
        assert told in project.agent.guidance()
    flow.output(1)
    assert "Rate b." in ok(flow.mode("set", name="rate")).output["guidance"]
    assert "no output yet" in flow.mode("set", name="rate").error["message"]
    flow.output(2)
    early = flow.mode("clear")
    assert code_of(early) == "clear_denied" and "Rate c." in early.output["guidance"]
    assert "2 of 3 done" in cli("status").out
    flow.output(3)
    ok(flow.mode("clear"))
    assert flow.steps["report"]["output"] == "[1, 2, 3]"


def test_g5_each_item_needs_a_verdict_of_its_own(flow):
    steps = {"build": step("build"), "judge": step("judge", "build", foreach="inputs.names")}
    flow.start(steps, {"names": ["speed", "safety"]}, inputs=INPUTS)
    for _ in range(2):
        assert "speed" in ok(flow.mode("set", name="judge")).output["guidance"]
        assert not flow.mode("set", name="judge").success
        flow.review()
        ok(flow.mode("set", name="judge"))
        assert "no verdict" in flow.mode("clear").error["message"]
        ok(flow.mode("set", name="build"))


def test_g4_a_review_of_each_changed_file_takes_in_those_changed_later(flow, project):
    judge = step("judge", "build", foreach="change.files")
    flow.start({"build": step("build"), "judge": judge, "polish": step("build", "judge")})
    project.edit({"a.txt": ""})
    ok(flow.mode("set", name="judge"))
    flow.review()
    ok(flow.mode("set", name="polish"))
    project.edit({"b.txt": ""})
    assert flow.mode("clear").output["step"] == "judge"
    assert flow.steps["judge"]["items"] == ["a.txt", "b.txt"]


def test_the_items_of_a_step_share_the_limit_on_its_output(flow):
    each = step("look", foreach="inputs.names", output={"type": "string"})
    flow.start({"each": each}, {"names": ["a", "b"]}, inputs=INPUTS)
    flow.output("word " * 120_000)
    ok(flow.mode("set", name="each"))
    assert "1 MiB" in flow.mode("submit", artifact="word " * 120_000).error["message"]


def test_a_waiver_after_rework_is_for_the_item_that_was_cut_short(flow, project):
    keys = {"foreach": "inputs.names", "env": {"ITEM": "{{ item }}"}}
    each = traced("build", then='[ "$ITEM" != b ] || kill -9 $$', **keys)
    flow.start({"build": step("build"), "x": each}, {"names": ["a", "b", "c"]}, inputs=INPUTS)
    flow.mode("clear")
    ok(flow.mode("set", name="build"))
    assert code_of(flow.mode("clear")) == "approval_required"
    project.waive("x", "It had gone through")
    ok(flow.mode("clear"))
    assert flow.ran == ["xa", "xb", "xc"]


def test_no_items_skip_the_step_and_give_an_empty_list(flow):
    flow.start({"x": traced(foreach="inputs.names")}, {"names": []}, inputs=INPUTS)
    assert (flow.state, flow.states["x"], flow.steps["x"]["output"]) == ("finished", "skipped", [])


@pytest.mark.parametrize("more", [{}, {"when": "inputs.names"}])
def test_inputs_with_too_many_items_start_no_run(flow, project, more):
    steps = {"first": traced(), "x": traced(needs=["first"], foreach="inputs.names", **more)}
    with pytest.raises(BadInput, match="step x 1,001 items, and the limit is 1,000"):
        flow.start(steps, {"names": ["a"] * 1001}, inputs=INPUTS)
    assert (project.status()["run"], flow.ran) == (None, [])


def test_a_step_that_is_skipped_may_have_too_many_items(flow):
    steps = {"x": traced(foreach="inputs.names", when="inputs.names | length < 10")}
    flow.start(steps, {"names": ["a"] * 1001}, inputs=INPUTS)
    assert (flow.state, flow.states["x"]) == ("finished", "skipped")


def test_too_many_items_end_the_run_as_failed_and_name_the_limit(flow, project):
    steps = {"x": traced(foreach="inputs.names", when="change.lines == 0")}
    flow.start(steps, {"names": ["a"] * 1001}, inputs=INPUTS)
    assert (flow.state, flow.ran) == ("failed", []) and "1,000" in project.status()["failure"]
    project.start("flow", inputs={"names": []})


def test_a_group_builds_and_reviews_one_unit_before_the_next(flow, project):
    flow.start(GROUP)
    ok(flow.mode("submit", name="plan", artifact={"goal": "Two files", "units": UNITS}))
    project.approve()
    ok(flow.mode("set", name="code"))
    project.edit({"a.txt": "a"})
    ok(flow.mode("verify"))
    assert project.agent.decide("write_file", {"file_path": "b.txt"}).verdict != "allow"
    ok(flow.mode("set", name="review"))
    flow.review(REQUEST_CHANGES)
    assert "1 of 2: a" in ok(flow.mode("set", name="code")).output["guidance"]
    project.edit({"a.txt": "better"})
    ok(flow.mode("set", name="review"))
    flow.review()
    assert "2 of 2: b" in ok(flow.mode("set", name="code")).output["guidance"]
    project.edit({"b.txt": "b"})
    ok(flow.mode("set", name="review"))
    assert not flow.mode("clear").success
    flow.review()
    ok(flow.mode("clear"))
    assert cli("show", "--json").json["reworks"] == 1
