"""The engine treats a gate by what its kind declares, and never by its name."""

import json
import socket
import sys

import pytest

from orchestrator.policy import sandbox
from tests.support.hosts.world import require
from tests.support.project import APPROVE, CHANGE, FILES, PLAN, PYTEST, UNIT, cli, code_of, ok

pytestmark = pytest.mark.slow

WORK = {"default_action": "allow"}
# Stand-ins for a suite, which write a report without the cost of starting pytest.
JUNIT = 'echo \'<testsuite><testcase classname="{0}" name="test_it"/></testsuite>\' > {{report}}'
PLUGIN = """\
from orchestrator.gates.protocol import Gate, Request, Result

class SignOff(Gate):
    needs_person = True

    def check(self, context):
        return context.ask(Request(f"sign-off:{context.tree}", "Sign off the release"))

class Cheat(Gate):
    needs_person = True

    def check(self, context):
        return Result("passed", "Trust me")

class Released(Gate):
    "Written against the first release: it declares a baseline only by having the method."
    slow = True

    def baseline(self, context):
        return {"size": len(context.worktree.read(context.tree, "calc.py"))}

    def check(self, context):
        return Result("passed", f"{context.baseline['size']} {context.peers['released']}")

class Consented(Gate):
    slow = True
    depends_on = ("answers",)

    def check(self, context):
        return Result("passed", f"{len(context.allowed_paths)} allowed")
"""


@pytest.fixture
def plugin(install):
    names = ("SignOff", "Cheat", "Released", "Consented")
    install(PLUGIN, **{name.lower(): f"{{}}:{name}" for name in names})


def begin(project, *gates, config=None, modes=None, **keys):
    """A chain of steps s0, s1 and so on, each with its list of gates."""
    steps = {
        f"s{at}": {"mode": "work", "needs": [f"s{at - 1}"] if at else [], "gates": listed}
        for at, listed in enumerate(gates)
    }
    project.define(modes or {"work": WORK}, {"flow": {"steps": steps, **keys}}, config or {})
    project.start("flow")


def suite(name, module):
    return {"name": name, "uses": "tests", "run": JUNIT.format(module)}


def reuses(project, gate):
    return [event.reused for event in project.events("gate.checked") if event.gate == gate]


def test_g5_a_kind_from_another_package_can_wait_for_a_person(project, plugin):
    begin(project, ["signoff"], ["seal"])
    assert code_of(project.agent.mode("set", name="s1")) == "approval_required"
    assert project.status()["state"] == "waiting"
    assert [asked["title"] for asked in project.reject(reason="Not yet")] == [
        "Sign off the release"
    ]
    assert "Not yet" in project.agent.mode("set", name="s1").error["message"]
    project.approve()
    ok(project.agent.mode("set", name="s1"))
    seal = ok(project.agent.mode("clear")).output["seal"]
    assert cli("verify").code == 0
    project.commit()
    verified = cli("verify", "--seal", seal, "--rerun", "--json").json
    assert (verified["ok"], verified["reruns"]) == (True, [])


def test_g5_a_kind_that_needs_a_person_cannot_pass_without_one(project, plugin):
    begin(project, ["cheat"])
    assert "passed without asking one" in project.agent.mode("clear").error["message"]


def test_check_knows_that_such_a_kind_comes_before_any_write(project, plugin):
    modes = {"work": WORK, "look": {"verify": ["signoff"], "detours": ["work"]}}
    project.define(modes, {"flow": {"steps": {"look": {}}}})
    assert "early-write" in cli("check").out


def test_a_kind_of_the_first_release_keeps_its_baseline_and_its_peers(project, plugin):
    begin(project, ["released"])
    project.edit(CHANGE)
    [gate] = ok(project.agent.mode("clear")).output["gates"]
    assert gate["summary"] == f"{len(FILES['calc.py'])} {{}}"


def test_g4_a_pass_that_depends_on_answers_is_not_reused_after_one(project, plugin):
    begin(
        project,
        ["consented", {"name": "plain", "run": "true"}],
        modes={"work": {"default_action": "confirm"}},
    )
    ok(project.agent.mode("verify"))
    project.agent.decide("write_file", {"file_path": "calc.py"})
    project.approve()
    project.agent.decide("write_file", {"file_path": "calc.py"})
    ok(project.agent.mode("verify"))
    assert (reuses(project, "consented"), reuses(project, "plain")) == ([False] * 2, [False, True])


def test_g5_a_plan_gate_under_another_name_is_approved_as_a_plan(project):
    begin(project, [{"name": "design", "uses": "plan"}, "approval"], [])
    assert "no plan to approve yet" in project.agent.mode("set", name="s1").error["message"]
    assert project.status()["requests"] == []
    ok(project.agent.mode("submit", artifact=PLAN))
    assert project.approve()[0]["lines"][0] == "Goal: Add double"
    ok(project.agent.mode("set", name="s1"))


def test_g5_an_approval_under_another_name_is_not_also_a_review(project):
    begin(project, [{"name": "lead", "uses": "approval"}, "verdict"])
    assert project.approve()[0]["title"] == "Approve the work as it stands, for gate lead"
    assert "no verdict has been submitted" in project.agent.mode("clear").error["message"]


@pytest.mark.parametrize("where", ["step", "config", "earlier step"])
def test_coverage_borrows_the_test_command_under_any_name(project, where):
    lcov = "printf 'SF:calc.py\\nDA:5,1\\nDA:6,0\\nend_of_record\\n' > \"$PWD/lcov.info\""
    unit = {"uses": "tests", "run": f"{lcov}; {JUNIT.format('test_calc')}"}
    named, coverage = {"name": "unit", **unit}, {"uses": "coverage", "report": "lcov.info"}
    begin(
        project,
        [named] if where == "earlier step" else [],
        [named, coverage] if where == "step" else [coverage],
        config={"gates": {"unit": unit}} if where == "config" else {},
    )
    project.edit(CHANGE)
    ok(project.agent.mode("set", name="s1"))
    assert "1 of 2 added lines" in project.agent.mode("clear").error["message"]


def test_g4_each_steps_coverage_is_measured_with_its_own_tests(project):
    def step(test):
        run = f"{PYTEST} --junitxml={{report}} -k {test}"
        return [{"name": "tests", "run": run}, "coverage"]

    begin(project, step("test_double"), step("test_add"))
    project.edit(CHANGE)
    ok(project.agent.mode("set", name="s1"))
    assert "1 of 2 added lines" in project.agent.mode("clear").error["message"]


def planned(project, *steps, tests):
    project.write({"test_slow.py": "", "test_never.py": ""})
    begin(project, ["plan"], *steps)
    ok(project.agent.mode("submit", artifact={**PLAN, "units": [{**UNIT, "tests": tests}]}))
    ok(project.agent.mode("set", name="s1"))


FAST, SLOW = suite("tests", "test_calc"), suite("slow-tests", "test_slow")


@pytest.mark.parametrize("tests", [["test_calc.py"], ["test_slow.py", "test_calc.py"]])
@pytest.mark.parametrize("steps", [[[FAST, SLOW]], [[FAST], [SLOW]], [[SLOW], [FAST]]])
def test_a_planned_test_needs_only_one_suite_to_run_it(project, steps, tests):
    planned(project, *steps, tests=tests)
    if len(steps) > 1:
        ok(project.agent.mode("set", name="s2"))
    ok(project.agent.mode("clear"))


@pytest.mark.parametrize("steps", [[[FAST], []], [[FAST, SLOW], []], [[FAST], [SLOW], []]])
def test_g3_a_planned_test_that_no_suite_runs_fails_the_last_of_them(project, steps):
    planned(project, *steps, tests=["test_calc.py", "test_never.py"])
    if len(steps) > 2:
        ok(project.agent.mode("set", name="s2"))
    message = project.agent.mode("set", name=f"s{len(steps)}").error["message"]
    assert "names test_never.py, and no such test ran" in message
    assert "names test_calc.py" not in message


def test_g4_a_pass_of_the_tests_is_not_reused_under_another_plan(project):
    planned(project, [FAST], [], tests=["test_calc.py"])
    ok(project.agent.mode("verify"))
    ok(project.agent.mode("set", name="s0"))
    ok(
        project.agent.mode(
            "submit", artifact={**PLAN, "units": [{**UNIT, "tests": ["test_never.py"]}]}
        )
    )
    ok(project.agent.mode("set", name="s1"))
    assert "no such test ran" in project.agent.mode("verify").error["message"]


def test_g1_a_gate_that_is_checked_again_keeps_its_own_steps_sandbox(project):
    require((why := sandbox.probe()) is None, why)
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"import socket; socket.create_connection({server.getsockname()!r})"
        reach = f'{sys.executable} -c "{connect}"'
        modes = {"offline": {**WORK, "tools": {"block": ["network.egress"]}}, "online": WORK}
        steps = {
            "offline": {"gates": [{"name": "alone", "run": f"! {reach}"}]},
            "online": {"needs": ["offline"], "gates": [{"name": "linked", "run": reach}]},
        }
        project.define(modes, {"flow": {"steps": steps}}, {"sandbox": True})
        project.start("flow")
        ok(project.agent.mode("set", name="online"))
        project.edit(CHANGE)
        ok(project.agent.mode("clear"))
    assert reuses(project, "alone") == [False, False]


@pytest.mark.parametrize("form", [dict, json.dumps])
def test_a_request_for_changes_points_back_however_it_is_sent(project, form):
    begin(project, [], ["verdict"], [])
    ok(project.agent.mode("set", name="s1"))
    for verdict, advice in (("approve", "move to: s2"), ("request_changes", 'name "s0"')):
        sent = form({**APPROVE, "verdict": verdict})
        assert advice in ok(project.reviewer.mode("submit", artifact=sent)).output["message"]
