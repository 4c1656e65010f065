"""The shape and content of the mode tool's replies."""

import json

import pytest

from orchestrator.engine.tool import operations
from orchestrator.engine.tool.submitting import MAX_BYTES
from tests.support.project import APPROVE, code_of, ok
from tests.support.runs import NO_BASELINES, READS, WRITES, chain, command, plan_of

TOOLS = {"safe": ["filesystem.read"], "confirm": ["filesystem.write(docs/**)"]}
MODES = {
    "look": {"tools": TOOLS, "detours": ["hidden"]},
    "hidden": {**WRITES, "advertised": False},
    "judge": {**READS, "verify": ["verdict"]},
}
FLOW = {"flow": {"steps": chain(a={"mode": "look", "gates": ["plan"]}, b={"mode": "judge"})}}


@pytest.fixture
def agent(project):
    project.define(MODES, FLOW, NO_BASELINES)
    return project.agent


def listed(output, key):
    return [entry["name"] for entry in output[key]]


def test_with_no_mode_on_each_operation_says_so(agent):
    assert ok(agent.mode("current")).output["active_mode"] is None
    assert ok(agent.mode("clear")).output["message"] == "No mode was on."
    for operation, code in [("submit", "invalid_artifact"), ("verify", "verification_failed")]:
        assert code_of(agent.mode(operation)) == code
    for name in (None, " ", 7):
        assert code_of(agent.mode("set", name=name)) == "missing_name"
    assert agent.mode("fly").output == {}
    assert code_of(agent.mode("load", name="nothing")) == "not_mounted"
    assert code_of(agent.subagent("sub").mode("start", name="flow")) == "transition_denied"


def test_a_mode_that_waits_to_be_entered_is_not_on(project):
    project.define({"asks": {"gate_policy": "confirm"}})
    assert code_of(project.agent.mode("set", name="asks")) == "approval_required"
    assert ok(project.agent.mode("current")).output["active_mode"] is None
    assert code_of(project.agent.mode("verify")) == "verification_failed"
    assert project.agent.decide("bash", {"command": "git push"}).rule == "no-mode"
    assert "Guidance of asks" not in project.agent.guidance()


def test_a_warning_has_amplifiers_shape(project):
    project.define({"wary": {"gate_policy": "warn"}}, config={})
    warned = project.agent.mode("set", name="wary")
    assert (warned.success, warned.error) == (False, None)
    assert (warned.output["status"], warned.output["denied_mode"]) == ("denied", "wary")
    assert project.status()["requests"] == []


def test_the_list_has_advertised_modes_and_workflows_only_while_one_can_start(agent):
    for active in (None, "look"):
        output = ok(agent.mode("list")).output
        assert output["active_mode"] == active and "flow" in listed(output, "workflows")
        assert "look" in listed(output, "modes") and "hidden" not in listed(output, "modes")
        ok(agent.mode("set", name="look"))
    ok(agent.mode("start", name="flow"))
    assert "workflows" not in ok(agent.mode("list")).output


def test_an_unknown_mode_is_answered_with_the_advertised_ones(agent):
    available = agent.mode("set", name="nonsense").error["available_modes"]
    assert "look" in available and "hidden" not in available
    assert code_of(agent.mode("start", name="nonsense")) == "mode_not_found"


def test_entering_and_leaving_a_bare_mode(project, agent):
    output = ok(agent.mode("set", name=" look ")).output
    assert (output["workflow"], output["step"], output["default_action"]) == (None, None, "block")
    assert output["safe_tools"] == ["filesystem.read"]
    assert output["restricted_tools"] == {"confirm": ["filesystem.write(docs/**)"]}
    assert output["guidance"] in agent.guidance()
    assert project.events("transition.fired") == []
    assert ok(agent.mode("verify")).output["message"].startswith("There are no gates here.")
    assert ok(agent.mode("clear")).output == {
        "status": "cleared",
        "previous_mode": "look",
        "message": "No mode is active now.",
        "run": output["run"],
    }


def test_a_workflow_from_its_start_to_its_finish(project, agent):
    run = ok(agent.mode("start", name="flow")).output["run"]
    assert project.status()["task"] == ""
    assert [event.session for event in project.events("session.joined")] == ["agent"]
    again = agent.mode("start", name="flow")
    assert code_of(again) == "transition_denied" and f"Run {run} " in again.error["message"]
    ok(agent.mode("set", name="hidden"))
    current = agent.mode("current").output
    assert (current["workflow"], current["step"], current["plan"]) == ("flow", "a", None)
    assert "gates" not in ok(agent.mode("set", name="a")).output
    ok(agent.mode("submit", artifact=json.dumps(plan_of("x.md"))))
    assert ok(agent.mode("verify")).output["message"].startswith("Every gate passes.")
    assert [gate["gate"] for gate in ok(agent.mode("set", name="b")).output["gates"]] == ["plan"]
    by_subagent = ok(project.reviewer.subagent("sub").mode("submit", artifact=APPROVE))
    assert by_subagent.output["message"] == "It is recorded. Finish your part, and end your turn."
    assert ok(agent.mode("clear")).output["message"] == f"Run {run} is finished."


def test_only_a_request_for_changes_points_back_and_to_the_latest_step(project):
    steps = chain(a={"mode": "hidden"}, b={"mode": "hidden"}, c={"mode": "judge"})
    project.define(MODES, {"flow": {"steps": steps}})
    project.start("flow")
    for name in "bc":
        ok(project.agent.mode("set", name=name))
    finding = {"id": "f", "severity": "major", "path": "calc.py", "line": 1, "message": "Wrong"}
    changes = {"verdict": "request_changes", "summary": "No", "findings": [finding]}
    said = [
        ok(project.reviewer.mode("submit", artifact=verdict)).output["message"]
        for verdict in (APPROVE, changes)
    ]
    assert said[0].endswith("finishes the run.") and said[1].endswith('"set", name "b".')


def test_an_artifact_needs_its_name_only_where_a_mode_takes_several(project):
    project.define(
        {"none": {"verify": [command("check")]}, "both": {"verify": ["plan", "verdict"]}}
    )
    project.set_mode("none")
    assert "none mode takes no artifact." in project.agent.mode("submit").error["message"]
    project.set_mode("both")
    for name in (None, "answer"):
        refused = project.agent.mode("submit", name=name, artifact=plan_of("x.md"))
        assert refused.error["message"] == "both mode takes: plan, verdict"
    assert ok(project.agent.mode("submit", name="verdict", artifact=APPROVE)).output["digest"]


def test_a_skipped_gate_takes_an_artifact_unjudged_in_a_bare_mode_and_none_in_a_workflow(project):
    config = {"gates": {"plan": {"skip": "Not here"}}}
    project.define({"draft": {"verify": ["plan"]}}, {"flow": {"steps": {"draft": {}}}}, config)
    circular = {"goal": "Loop", "units": [{"id": "u", "needs": ["u"], "acceptance": "Never"}]}
    project.set_mode("draft")
    ok(project.agent.mode("submit", artifact=circular))
    project.start("flow")
    assert "takes no artifact" in project.agent.mode("submit", artifact=circular).error["message"]


def test_a_refused_artifact_says_what_is_wrong_with_it(project, agent):
    def problems(artifact):
        return agent.mode("submit", artifact=artifact).error["problems"]

    project.start("flow")
    assert problems({"goal": {1}})[0].startswith("It is not plain JSON")
    assert problems("[" + " " * (MAX_BYTES - 2) + "]")[0].startswith("artifact: ")
    assert problems(" " * (MAX_BYTES + 1)) == ["It is over the limit of 1 MiB. Make it shorter."]
    assert problems({"goal": "G", "units": [{"id": "u"}]}) == ["units.0.acceptance: Field required"]
    assert problems({"goal": "G", "units": [{"id": "u"}] * 101})[100:] == ["and 1 more"]
    assert len(project.events("artifact.refused")) == 5


def test_g7_a_crash_is_a_reply_with_its_cause(agent, monkeypatch):
    monkeypatch.setattr(operations, "way_on", lambda run: 1 / 0)
    ok(agent.mode("set", name="look"))
    crashed = agent.mode("current")
    assert code_of(crashed) == "internal_error" and "ZeroDivisionError" in crashed.error["message"]


def test_g2_a_subagent_cannot_put_its_parent_in_a_mode(project, agent):
    assert code_of(agent.subagent("sub").mode("set", name="judge")) == "transition_denied"
    assert project.status()["run"] is None
