"""A detour is entered without gates, so it must not be a way around any."""

import pytest

from tests.support.project import PLAN, UNIT, code_of, ok
from tests.support.stops import stop

WIDER = {**PLAN, "units": [{**UNIT, "writes": ["calc.py", "README.md"]}]}
README = ("write_file", {"file_path": "README.md"})


@pytest.fixture
def building(project):
    """In a step that follows an approved plan, and has a detour."""
    tools = {"safe": ["filesystem.write($plan)"]}
    project.define(
        modes={
            "code": {"tools": tools, "detours": ["aside"], "verify": ["scope"]},
            "aside": {"tools": tools},
        },
        workflows={"short": {"steps": {"plan": {}, "code": {"needs": ["plan"]}}}},
    )
    project.reach("code", "short")
    return project


def test_g5_a_plan_from_a_detour_needs_approval_though_no_file_changed(project):
    project.define(
        modes={"code": {"tools": {"safe": ["filesystem.write($plan)"]}, "detours": ["plan"]}},
        workflows={"short": {"steps": {"code": {}}}},
    )
    project.start("short")
    ok(project.agent.mode("set", name="plan"))
    ok(project.agent.mode("submit", name="plan", artifact=PLAN))
    assert code_of(project.agent.mode("set", name="code")) == "approval_required"
    project.approve()
    ok(project.agent.mode("set", name="code"))
    assert project.agent.decide(*README).verdict == "deny"
    # The next detour does not find the last one's plan, or its approval.
    ok(project.agent.mode("set", name="plan"))
    ok(project.agent.mode("set", name="code"))
    ok(project.agent.mode("set", name="plan"))
    ok(project.agent.mode("submit", name="plan", artifact=WIDER))
    assert code_of(project.agent.mode("set", name="code")) == "approval_required"


def test_a_detour_keeps_to_the_plans_files(building):
    ok(building.agent.mode("set", name="aside"))
    assert building.agent.decide(*README).verdict == "deny"
    assert building.agent.decide("write_file", {"file_path": "calc.py"}).verdict == "allow"


def test_stopping_in_a_detour_does_not_hide_the_steps_unverified_changes(building):
    building.edit({"calc.py": "A = 1\n"})
    ok(building.agent.mode("set", name="aside"))
    assert 'scope. Go back with operation "set", name "code"' in stop(building)
    assert stop(building) is None
    assert len(building.events("stop.unverified")) == 1


@pytest.mark.parametrize("before", [False, True])
def test_g1_a_detour_vouches_for_its_own_changes_alone(project, before):
    project.define(
        modes={"look": {"detours": ["fix"], "verify": ["unchanged"]}, "fix": {}},
        workflows={"short": {"steps": {"look": {}}}},
    )
    project.start("short")
    if before:
        project.write({"calc.py": "A = 1\n"})
    ok(project.agent.mode("set", name="fix"))
    project.write({"README.md": "Fixed\n"})
    ok(project.agent.mode("set", name="look"))
    assert project.agent.mode("clear").success is not before


def test_g2_starting_a_workflow_is_no_way_out_of_a_detour(project):
    project.define(
        modes={"main": {"detours": ["aside"]}, "aside": {}, "free": {}},
        workflows={"escape": {"steps": {"free": {}}}},
    )
    for name in ("main", "aside"):
        ok(project.agent.mode("set", name=name))
    assert code_of(project.agent.mode("start", name="escape")) == "transition_denied"
