"""The built-in workflows, with real git, pytest and ruff."""

import pytest

from orchestrator import BadInput, Refused
from tests.support.project import APPROVE, CHANGE, FILES, PLAN, UNIT, code_of, ok

pytestmark = pytest.mark.slow

BROKEN = {"calc.py": CHANGE["calc.py"].replace("2 * a", "3 * a")}
MORE = {"calc.py": CHANGE["calc.py"] + "\n\nLIMIT = 1\n"}


def states(project):
    return {step["name"]: step["state"] for step in project.status()["steps"]}


def test_feature_ends_sealed_and_then_nothing_is_governed(project):
    run = project.reach("finished")
    assert project.status()["state"] == "finished"
    assert set(states(project).values()) == {"done"}
    assert [e.type for e in project.events()[-2:]] == ["run.sealed", "run.closed"]
    assert (project.root / f".modegate/seals/{run}.json").exists()
    assert project.agent.decide("bash", {"command": "git push"}).rule == "no-run"


def test_g2_only_along_edges(project):
    project.start("feature")
    assert code_of(project.agent.mode("set", name="review")) == "transition_denied"
    assert code_of(project.agent.mode("set", name="cod")) == "mode_not_found"
    assert code_of(project.agent.mode("clear")) == "clear_denied"
    assert code_of(project.agent.mode("start", name="bugfix")) == "transition_denied"
    assert project.status()["step"] == "plan"
    assert len(project.events("transition.refused")) == 3


def test_g2_only_to_a_step_that_is_ready(project):
    project.reach("code")
    result = project.agent.mode("set", name="security")
    assert code_of(result) == "step_not_ready"
    assert "needs review" in result.error["message"]
    assert not [e for e in project.events("gate.checked") if e.data["step"] == "code"]


def test_g3_a_failing_test_holds_the_run(project):
    project.reach("code")
    project.edit(CHANGE | BROKEN)
    result = project.agent.mode("set", name="review", tests="passed")
    assert code_of(result) == "verification_failed"
    assert "test_double" in result.error["message"]
    assert project.status()["step"] == "code"


def test_g5_the_plan_waits_for_a_person(project):
    project.start("feature")
    assert code_of(project.agent.mode("set", name="code")) == "verification_failed"
    ok(project.agent.mode("submit", name="plan", artifact=PLAN))
    for _ in range(2):
        assert code_of(project.agent.mode("set", name="code")) == "approval_required"
    assert project.status()["state"] == "waiting"
    assert "calc.py" in "\n".join(project.approve()[0]["lines"])
    assert (project.status()["state"], project.status()["step"]) == ("active", "plan")
    assert ok(project.agent.mode("set", name="code")).output["mode"] == "code"


def test_a_rejection_keeps_the_mode_and_gives_the_reason(project):
    project.start("feature")
    ok(project.agent.mode("submit", name="plan", artifact=PLAN))
    project.reject(reason="Use the existing helper")
    assert "Use the existing helper" in project.agent.mode("set", name="code").error["message"]
    assert "Use the existing helper" in project.agent.guidance()
    assert project.agent.decide("write_file", {"file_path": "calc.py"}).verdict == "deny"
    ok(project.agent.mode("submit", name="plan", artifact=PLAN))
    assert code_of(project.agent.mode("set", name="code")) == "approval_required"


def test_an_approval_is_tied_to_the_plans_content(project):
    project.start("feature")
    ok(project.agent.mode("submit", name="plan", artifact=PLAN))
    project.approve()
    wider = {**PLAN, "units": [{**UNIT, "writes": ["calc.py", "README.md"]}]}
    ok(project.agent.mode("submit", name="plan", artifact=wider))
    assert code_of(project.agent.mode("set", name="code")) == "approval_required"


def test_an_approval_is_used_once(project):
    project.reach("code")
    ok(project.agent.mode("set", name="plan"))
    assert code_of(project.agent.mode("set", name="code")) == "approval_required"


def test_a_refused_artifact_lists_every_problem_and_the_schema(project):
    project.start("feature")
    result = project.agent.mode(
        "submit", name="plan", artifact={"units": [{"id": "a", "wrote": []}]}
    )
    assert code_of(result) == "invalid_artifact"
    assert len(result.error["problems"]) == 3
    assert "goal" in result.error["schema"]["properties"]
    huge = project.agent.mode("submit", name="plan", artifact={**PLAN, "goal": "x" * 2**20})
    assert "1 MiB" in huge.error["message"]
    assert (
        code_of(project.agent.mode("submit", name="verdict", artifact=APPROVE))
        == "invalid_artifact"
    )


def test_g5_neither_an_author_nor_its_parent_reviews(project):
    project.reach("code")
    coder = project.agent.subagent("coder")
    project.edit(CHANGE, coder)
    ok(project.agent.mode("set", name="review"))
    for author in (coder, project.agent):
        assert (
            code_of(author.mode("submit", name="verdict", artifact=APPROVE)) == "invalid_artifact"
        )
    assert code_of(project.agent.mode("set", name="security")) == "verification_failed"
    ok(project.agent.subagent("fresh").mode("submit", name="verdict", artifact=APPROVE))
    ok(project.agent.mode("set", name="security"))


def test_g5_running_a_program_is_authorship_and_reading_is_not(project):
    project.reach("code")
    project.session("runner").decide("bash", {"command": "./generate"})
    project.reviewer.decide("bash", {"command": "git diff | head"})
    assert [event.actor for event in project.events("author.noted")] == ["agent:runner"]


def test_g5_with_no_hook_the_one_who_hands_work_on_is_its_author(project):
    project.reach("code")
    project.write(CHANGE)
    ok(project.agent.mode("set", name="review"))
    assert not project.agent.mode("submit", name="verdict", artifact=APPROVE).success


def test_requested_changes_reach_the_author(project):
    project.reach("review")
    finding = {"id": "f1", "severity": "major", "path": "calc.py", "line": 5, "message": "Rename a"}
    verdict = {"verdict": "request_changes", "summary": "Not yet", "findings": [finding]}
    ok(project.reviewer.mode("submit", name="verdict", artifact=verdict))
    assert code_of(project.agent.mode("set", name="security")) == "verification_failed"
    assert "calc.py:5: Rename a" in ok(project.agent.mode("set", name="code")).output["guidance"]


def test_g4_rework_reopens_what_follows_and_voids_the_review(project):
    project.reach("security")
    ok(project.agent.mode("set", name="code"))
    assert list(states(project).values()) == ["done", "active", "pending", "pending"]
    project.edit(MORE)
    ok(project.agent.mode("set", name="review"))
    assert code_of(project.agent.mode("set", name="security")) == "verification_failed"


def test_g4_evidence_follows_content_and_not_commits(project):
    project.reach("security")
    project.commit()
    project.write(MORE)
    project.write(CHANGE)
    ok(project.agent.mode("clear"))
    tests = [e.data["reused"] for e in project.events("gate.checked") if e.data["gate"] == "tests"]
    assert tests == [False, True]


def test_g4_a_stale_review_reopens_its_step_at_the_finish(project):
    project.reach("security")
    project.write(MORE)
    assert code_of(project.agent.mode("clear")) == "verification_failed"
    assert "calc.py" in "\n".join(project.approve()[0]["lines"])
    assert code_of(project.agent.mode("clear")) == "verification_failed"
    assert list(states(project).values()) == ["done", "done", "active", "pending"]
    ok(project.reviewer.mode("submit", name="verdict", artifact=APPROVE))
    ok(project.agent.mode("set", name="security"))
    ok(project.agent.mode("clear"))


def test_g4_adopting_an_edit_is_not_reviewing_it(project):
    project.reach("review")
    ok(project.reviewer.mode("submit", name="verdict", artifact=APPROVE))
    project.write(MORE)
    assert code_of(project.agent.mode("set", name="security")) == "verification_failed"
    assert len(project.approve()) == 1
    gates = project.agent.mode("set", name="security").output["gates"]
    assert [gate["status"] for gate in gates] == ["passed", "failed"]


def test_g6_a_run_keeps_the_definitions_it_started_with(project):
    project.reach("code")
    project.write({".modegate/config.yaml": "version: 1\ngates: {tests: {skip: Too slow}}\n"})
    project.write({".modegate/modes/code.md": "---\nmode: {default_action: allow}\n---\n"})
    project.edit(CHANGE | BROKEN)
    assert project.agent.decide("bash", {"command": "git push"}).verdict == "deny"
    assert "test_double" in project.agent.mode("verify").error["message"]


def test_a_detour_has_one_exit_and_no_gates_if_nothing_changed(project):
    project.reach("code")
    project.edit(CHANGE | BROKEN)
    ok(project.agent.mode("set", name="debug"))
    assert (project.status()["step"], project.status()["mode"]) == ("code", "debug")
    assert code_of(project.agent.mode("set", name="review")) == "transition_denied"
    assert code_of(project.agent.mode("clear")) == "clear_denied"
    ok(project.agent.mode("set", name="code"))


def test_a_detour_that_changed_something_runs_its_gates(project):
    project.reach("code")
    project.edit(CHANGE | BROKEN)
    ok(project.agent.mode("set", name="debug"))
    reproduction = {"hypothesis": "It triples", "tests": ["test_calc.py::test_double"]}
    ok(project.agent.mode("submit", name="reproduction", artifact=reproduction))
    project.edit({"calc.py": BROKEN["calc.py"].replace("3 * a", "4 * a")})
    assert code_of(project.agent.mode("set", name="code")) == "verification_failed"
    project.edit(CHANGE)
    ok(project.agent.mode("set", name="code"))


def test_branches_go_in_any_order_and_the_join_waits_for_both(project):
    project.reach("code", "parallel")
    project.edit(CHANGE)
    ok(project.agent.mode("set", name="security"))
    assert code_of(project.agent.mode("set", name="seal")) == "step_not_ready"
    ok(project.agent.mode("set", name="review"))
    ok(project.reviewer.mode("submit", name="verdict", artifact=APPROVE))
    ok(project.agent.mode("set", name="seal"))
    ok(project.agent.mode("clear"))


def test_each_unit_opens_one_unit_at_a_time(project):
    steps = {"plan": {}, "code": {"needs": ["plan"], "each_unit": True}}
    project.define(workflows={"units": {"steps": steps}})
    docs = {"id": "docs", "needs": ["double"], "writes": ["README.md"], "acceptance": "Told"}
    project.start("units")
    ok(project.agent.mode("submit", name="plan", artifact={**PLAN, "units": [docs, UNIT]}))
    project.approve()
    ok(project.agent.mode("set", name="code"))
    assert project.agent.decide("write_file", {"file_path": "README.md"}).verdict == "ask"
    project.edit(CHANGE | BROKEN)
    assert code_of(project.agent.mode("verify")) == "verification_failed"
    project.edit(CHANGE)
    assert code_of(project.agent.mode("clear")) == "step_not_ready"
    assert project.agent.decide("write_file", {"file_path": "calc.py"}).verdict == "ask"
    project.edit({"README.md": FILES["README.md"] + "It doubles.\n"})
    ok(project.agent.mode("clear"))


def test_a_person_goes_through_the_same_gates(project):
    project.reach("code")
    project.edit(CHANGE | BROKEN)
    assert code_of(project.set_mode("review")) == "verification_failed"
    project.set_mode("off")
    assert project.status()["state"] == "aborted"


def test_a_waiver_covers_one_gate_in_one_run(project):
    project.reach("code")
    project.edit(CHANGE | BROKEN)
    with pytest.raises(BadInput, match="Did you mean 'tests'"):
        project.waive("test", "Known")
    with pytest.raises(BadInput, match="reason"):
        project.waive("tests", " ")
    project.waive("tests", "Known")
    gates = ok(project.agent.mode("set", name="review")).output["gates"]
    assert {g["gate"]: g["status"] for g in gates} == {
        "scope": "passed",
        "lint": "passed",
        "tests": "waived",
        **dict.fromkeys(("secrets", "sast", "dependencies"), "passed"),
    }
    project.abort()
    project.start("feature")
    assert project.status()["waivers"] == []


def test_a_worktree_has_one_workflow(project):
    project.start("feature")
    with pytest.raises(Refused, match="still open"):
        project.start("bugfix")


def test_a_broken_definition_never_starts_a_run(project):
    project.define(workflows={"bad": {"steps": {"plan": {"neds": []}}}})
    with pytest.raises(BadInput, match=r"bad\.yaml:1:\d+.*needs"):
        project.start("bad")
    assert code_of(project.agent.mode("start", name="bad")) == "invalid_definition"
    assert project.status()["run"] is None
