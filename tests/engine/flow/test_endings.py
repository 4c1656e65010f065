"""`after_seal`, `on_reject`, and a run that ends as failed."""

import pytest

from tests.support.driver import step
from tests.support.flows import SIZE, command
from tests.support.project import cli, code_of, ok

SEALED = {**step("build"), "gates": ["seal"]}
COMMIT = (
    'test -s "$MODEGATE_SEAL" && git add -A && git -c user.name=t -c user.email=t@t commit -qm x'
)
STUDY = {**step("look", output={"type": "string"}), "gates": ["approval"]}


def test_g10_a_command_after_the_seal_commits_it(flow, project):
    run = flow.start({"build": SEALED, "ship": command(COMMIT, "build", after_seal=True)})
    project.edit({"a.txt": "a"})
    assert ok(flow.mode("clear")).output["status"] == "cleared"
    assert project.git("status", "--porcelain").strip() == ""
    assert cli("verify", "--seal", f".modegate/seals/{run}.json", "--require", "flow").code == 0


def test_g10_a_command_after_the_seal_cannot_change_the_content(flow, project):
    flow.start({"build": SEALED, "ship": command("echo b > a.txt", "build", after_seal=True)})
    assert "changed files that were sealed" in flow.mode("clear").error["message"]
    project.waive("ship", "Never mind")
    assert "changed after the seal" in flow.mode("clear").error["message"]
    (project.root / "a.txt").unlink()
    ok(flow.mode("clear"))


def test_g11_an_agent_that_edits_after_the_seal_goes_back_for_a_new_one(flow, project):
    flow.start({"build": SEALED, "ship": step("build", "build", after_seal=True)})
    assert "sealed" in ok(flow.mode("set", name="ship")).output["guidance"]
    project.edit({"late.txt": ""})
    assert "late.txt" in flow.mode("clear").error["message"]
    ok(flow.mode("set", name="build"))
    assert flow.mode("clear").output["step"] == "ship"
    ok(flow.mode("clear"))
    assert len(project.events("run.sealed")) == 2 and flow.verify_seal().code == 0


def test_g5_an_approver_sees_the_output_and_approves_no_other(flow, project):
    flow.start({"study": STUDY})
    flow.output("Upgrade nothing.\nIt all works.")
    assert "| It all works." in cli("approve").out
    flow.output("Upgrade everything.")
    assert code_of(flow.mode("clear")) == "approval_required"
    assert "Upgrade everything." in str(project.approve())
    ok(flow.mode("clear"))


def test_a_step_that_only_approves_shows_the_output_of_the_one_before_it(flow):
    agree = {**step("look", "size"), "gates": ["approval"]}
    flow.start({"size": command('echo \'{"size": "large"}\'', output=SIZE), "agree": agree})
    assert "| size: large" in cli("approve").out


@pytest.mark.parametrize(("on_reject", "state"), [("rework", "active"), ("abort", "aborted")])
def test_a_rejection_ends_the_run_only_if_the_step_says_so(flow, on_reject, state):
    flow.start({"study": {**STUDY, "on_reject": on_reject}})
    flow.output("Rewrite it all")
    assert ("has ended" in cli("reject", "--reason", "No").out) == (state == "aborted")
    assert flow.state == state


def test_a_run_that_has_used_its_reworks_can_end_as_failed(flow):
    steps = {"build": step("build"), "try": step("look", "build", check="false")}
    flow.start(steps, max_rework=1, on_max_rework="fail")
    for name in ("try", "build", "try"):
        ok(flow.mode("set", name=name))
    assert code_of(flow.mode("set", name="build")) == "step_failed"
    assert (flow.state, flow.states["try"]) == ("failed", "failed")
    assert "Run failed" in cli("show").out
