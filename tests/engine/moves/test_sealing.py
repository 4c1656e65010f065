"""When a run is sealed, and what its seal admits to."""

import base64
import json
import os

import pytest

from orchestrator.journal.home import state_home
from tests.support.project import ok
from tests.support.runs import WRITES, chain, command, plan_of


def begin(project, *gates):
    steps = {"work": {"gates": list(gates)}}
    project.define({"work": WRITES}, {"flow": {"steps": steps}})
    return project.start("flow")


def finish(project):
    envelope = json.loads(
        (project.root / ok(project.agent.mode("clear")).output["seal"]).read_text()
    )
    return json.loads(base64.b64decode(envelope["payload"]))["predicate"]


def test_a_seal_names_what_was_skipped_waived_and_removed(project):
    gates = ["lint", command("bad", "false"), "seal"]
    steps = chain(draft={"mode": "work", "gates": ["plan"]}, work={"gates": gates})
    config = {"gates": {"lint": {"skip": "Not here"}}}
    project.define({"work": WRITES}, {"flow": {"steps": steps}}, config)
    run = project.start("flow")
    plan = plan_of("README.md")
    plan["units"][0]["removes_tests"] = ["test_calc.py::test_add"]
    ok(project.agent.mode("submit", artifact=plan))
    ok(project.agent.mode("set", name="work"))
    project.waive("bad", "Broken")
    sealed = finish(project)
    assert sealed["skips"] == [{"step": "work", "gate": "lint", "reason": "Not here"}]
    assert [(w["gate"], w["reason"]) for w in sealed["waivers"]] == [("bad", "Broken")]
    assert sealed["removes_tests"] == ["test_calc.py::test_add"]
    assert not os.path.exists(os.path.join(state_home(), "scratch", run))


def test_a_seal_lets_the_users_own_work_be_committed_or_not_and_never_a_gates_output(project):
    leaves = "echo 1 > report.txt; ln -s calc.py link.txt"
    steps = {"work": {"gates": [command("leaves", leaves), "seal"]}}
    project.define({"work": WRITES}, {"flow": {"steps": steps}})
    project.write({"own.txt": "The user's"})
    project.start("flow")
    project.write({"calc.py": "The agent's"})
    sealed = finish(project)
    assert sorted(sealed["changes"]) == ["calc.py", "own.txt"]
    assert sealed["alternatives"] == {"own.txt": [""]}


@pytest.mark.parametrize("waived", [False, True])
def test_there_is_no_seal_without_its_gate(project, waived):
    begin(project, "seal" if waived else command("other"))
    if waived:
        project.waive("seal", "No key")
    assert not {"seal", "seal_note"} & ok(project.agent.mode("clear")).output.keys()
    assert project.events("run.sealed") == []


def test_a_seal_that_cannot_be_written_is_still_on_the_record(project):
    project.write({".modegate/seals": "A file in the folder's place"})
    begin(project, "seal")
    assert "modegate export" in ok(project.agent.mode("clear")).output["seal_note"]
    assert len(project.events("run.sealed")) == 1
