"""Which gates meet a workflow's `require:`."""

import pytest

from tests.support.definitions import workflow
from tests.support.project import cli

COMMAND = {"uses": "command", "run": "true"}


def requiring(name, gate):
    return {"steps": {"explore": {"gates": [gate]}}, "require": [name]}


@pytest.mark.parametrize(
    ("gate", "config"),
    [
        ({"name": "approval", **COMMAND}, None),
        ("approval", {"gates": {"approval": COMMAND}}),
        ({"name": "sign-off", "uses": "approval"}, {"gates": {"approval": COMMAND}}),
    ],
    ids=["in the step", "in the config", "in the config, under another name"],
)
def test_g6_a_command_called_approval_does_not_meet_require(project, gate, config):
    project.define(workflows={"w": requiring("approval", gate)}, config=config)
    for ran in (cli("check"), cli("start", "w", "--task", "Look around")):
        assert ran.code != 0
        assert "w.yaml:1:" in ran.out + ran.err
        assert "error: a run could finish without 'approval': explore" in ran.out + ran.err
    assert cli("runs", "--json").json == []


def test_g6_the_config_cannot_turn_a_built_in_workflows_approval_into_a_command(project):
    project.define(config={"gates": {"approval": COMMAND}})
    ran = cli("start", "feature", "--task", "Add double")
    assert ran.code != 0
    assert "the gate called 'approval' has `uses: command`, so it does not count" in ran.err


@pytest.mark.parametrize(
    ("name", "gate", "kind"),
    [
        ("approval", "approval", "approval"),
        ("types", {"name": "types", **COMMAND}, "command"),
        ("tests", {"name": "unit", "uses": "tests"}, "tests"),
        ("unit", {"name": "unit", "uses": "tests"}, "tests"),
    ],
)
def test_a_gate_meets_require_by_its_kind_or_by_a_name_that_no_kind_has(folder, name, gate, kind):
    folder.write({"workflows/w.yaml": workflow(**requiring(name, gate))})
    assert folder.problems() == []
    [pinned] = folder.catalog.for_workflow("w")["workflow"]["steps"]["explore"]["gates"]
    assert pinned["kind"] == kind
