"""A round of gates: what they are given, when baselines are taken, and what a refusal says."""

import pytest

from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.members import Caller
from orchestrator.engine.tool.operations import call_mode_tool
from tests.support.project import FILES, code_of, ok
from tests.support.runs import READS, WRITES, chain, command, plan_of

PLUGIN = """\
from orchestrator.gates.protocol import CannotCheck, Gate, Request, Result

class Size(Gate):
    slow = True

    def baseline(self, context):
        (context.root / "cache.tmp").touch()
        return {"size": len((context.root / "calc.py").read_text())}

    def check(self, context):
        return Result("passed", str(context.baseline))

class NoBaseline(Size):
    def baseline(self, context):
        raise CannotCheck("the tool is missing")

class Editing(Size):
    def baseline(self, context):
        (context.root / "calc.py").write_text("edited")
        return {}

class Units(Gate):
    def check(self, context):
        units = [unit.id for unit in context.plan.units] if context.plan else None
        return Result("passed", f"{units} bare={context.bare}")

class NotJson(Gate):
    def check(self, context):
        return Result("passed", "fine", facts={"set": {1}})

class Overrulable(Gate):
    def check(self, context):
        return Result("failed", "no", request=Request("anyway", "Go on anyway"))

class SlowPerson(Gate):
    slow = needs_person = True

    def check(self, context):
        return context.ask(Request("ship", "Ship it"))
"""
KINDS = ("Size", "NoBaseline", "Editing", "Units", "NotJson", "Overrulable", "SlowPerson")
MODES = {"work": WRITES, "look": READS, "asks": {"gate_policy": "confirm"}}
BAD = command("bad", "echo 'error: wrong'; false")


@pytest.fixture(autouse=True)
def plugin(install):
    install(PLUGIN, **{name.lower(): f"{{}}:{name}" for name in KINDS})


def step(mode, *gates, **keys):
    return {"mode": mode, "gates": list(gates), **keys}


def begin(project, **steps):
    project.define(MODES, {"flow": {"steps": chain(**steps)}})
    return project.start("flow")


def go(project, *names):
    return [ok(project.agent.mode("set", name=name)) for name in names][-1]


def summaries(result):
    return [gate["summary"] for gate in ok(result).output["gates"]]


def baselines(project):
    return [(event.gate, event.baseline) for event in project.events("baseline.taken")]


def test_a_baseline_is_taken_once_on_the_way_into_the_first_writing_step(project):
    again = {"name": "again", "uses": "size"}
    begin(project, a=step("look"), b=step("look"), c=step("work"), d=step("work", "size", again))
    go(project, "b")
    project.write({"calc.py": "1"})  # by the person, while nothing could write
    assert not project.agent.mode("set", name="c").success
    project.approve()
    assert baselines(project) == []
    go(project, "c")
    project.write({"calc.py": "12"})
    go(project, "d")
    before = {"size": len(FILES["calc.py"])}  # G10: the person's edit is part of the change
    assert baselines(project) == [("size", before)]
    assert summaries(project.agent.mode("verify")) == [str(before)] * 2
    assert [event.reused for event in project.events("gate.checked")][-2:] == [False, True]


@pytest.mark.parametrize("by_agent", [False, True])
def test_a_run_that_begins_by_writing_takes_its_baselines_at_once(project, by_agent):
    steps = chain(a=step("work", "size", "nobaseline", command("plain")), b=step("work"))
    project.define(MODES, {"flow": {"steps": steps}})
    if by_agent:
        go(project, "look")
        ok(project.agent.mode("start", name="flow"))
    else:
        project.start("flow")
    taken = [("size", {"size": 32}), ("nobaseline", None)]
    assert baselines(project) == taken
    assert project.events("baseline.taken")[1].problem == "the tool is missing"
    assert [event.paths for event in project.events("leftovers.noted")] == [["cache.tmp"]]
    go(project, "b")
    assert baselines(project) == taken


@pytest.mark.parametrize("edited", [False, True])
def test_g4_a_void_baseline_is_tried_again_only_on_the_files_that_the_run_began_with(
    project, edited
):
    original = (project.root / "calc.py").read_text()
    begin(project, a=step("work"), b=step("work", "editing"))
    assert baselines(project) == []
    project.write({"calc.py": "by the agent" if edited else original})
    project.agent.mode("set", name="b")
    assert ((project.root / "calc.py").read_text() == "edited") is not edited


def test_no_baseline_is_taken_for_a_refused_move_or_a_waived_gate(project):
    begin(project, a=step("look", "approval"), b=step("work", "size"))
    assert code_of(project.agent.mode("set", name="b")) == "approval_required"
    project.waive("size", "Too slow")
    project.approve()
    go(project, "b")
    assert baselines(project) == []


def test_slow_work_is_announced_unless_it_is_reused(project):
    begin(project, a=step("look"), b=step("work", "size", "units"))
    heard, caller = [], Caller("agent", str(project.root))
    with Engine(project.root, progress=heard.append) as engine:
        for operation in ("set", "verify", "verify"):
            call_mode_tool(engine, caller, {"operation": operation, "name": "b"})
    assert heard == ["size: taking a baseline", "size: running"]


def test_a_gate_sees_the_units_opened_so_far_of_the_latest_plan(project):
    begin(project, a=step("look", "plan"), b=step("work", "units", each_unit=True), c=step("look"))
    for plan in (plan_of("old.md"), plan_of("x.md", "y.md", "z.md")):
        ok(project.agent.mode("submit", artifact=plan))
    go(project, "b")
    by_subagent = project.agent.subagent("sub").mode("verify")
    assert ok(by_subagent).output["message"] == "This unit passes."
    assert summaries(by_subagent) == summaries(project.agent.mode("verify"))
    assert summaries(by_subagent) == ["['x.md'] bare=False"]
    early = project.agent.mode("set", name="c")
    assert code_of(early) == "step_not_ready"
    assert "Unit y.md passed. Unit z.md (3 of 3) is now open" in early.error["message"]
    assert summaries(go(project, "c")) == ["['x.md', 'y.md', 'z.md'] bare=False"]


def test_going_back_finishes_no_unit_and_adopts_no_plan(project):
    begin(project, a=step("look", "plan"), b=step("work", "plan", each_unit=True))
    ok(project.agent.mode("submit", artifact=plan_of("x.md", "y.md")))
    go(project, "b")
    ok(project.agent.mode("submit", artifact=plan_of("z.md", goal="Other")))
    go(project, "a")
    assert project.events("unit.finished") == []
    assert project.agent.mode("current").output["plan"]["goal"] == "Add double"


def test_g4_outside_git_no_pass_is_reused(project, tmp_path):
    project.define({"work": {**WRITES, "verify": [command("check")]}})
    (project.root / ".git").rename(tmp_path / "moved")
    go(project, "work")
    for _ in range(2):
        assert summaries(project.agent.mode("verify"))
    assert [event.reused for event in project.events("gate.checked")] == [False, False]


def test_g5_a_persons_approval_is_not_reused_in_a_later_visit(project):
    begin(project, a=step("look", "slowperson"), b=step("look"))
    assert code_of(project.agent.mode("verify")) == "approval_required"
    assert project.status()["state"] == "waiting"
    project.approve()
    go(project, "b", "a")
    assert code_of(project.agent.mode("set", name="b")) == "approval_required"


def test_g7_facts_that_cannot_be_recorded_are_the_gates_error(project):
    begin(project, a=step("work", "notjson"))
    message = project.agent.mode("clear").error["message"]
    assert message.startswith("notjson could not check: The gate crashed: TypeError")
    assert message.endswith("`modegate waive GATE --reason ...`.")


@pytest.mark.parametrize("operation", ["verify", "clear"])
def test_a_request_beside_a_failure_does_not_make_the_run_wait(project, operation):
    begin(project, a=step("work", "overrulable", "approval"))
    assert code_of(project.agent.mode(operation)) == "verification_failed"
    asked = [(e.gate, e.blocking, e.overrules) for e in project.events("approval.requested")]
    assert asked == [("overrulable", False, True), ("approval", False, False)]
    project.agent.mode(operation)
    assert len(project.events("approval.requested")) == 2


@pytest.mark.parametrize(
    ("first", "second", "advice"),
    [
        ("work", "look", 'If the code must change, go back: operation "set", name "a".'),
        ("work", "work", "The run has not moved. Put this right, then make the request again."),
        ("look", "look", "The run has not moved. Put this right, then make the request again."),
    ],
)
def test_a_failure_points_back_only_where_the_code_cannot_be_changed(
    project, first, second, advice
):
    begin(project, a=step(first, command("early")), b=step(second, command("good"), BAD))
    go(project, "b")
    refused = project.agent.mode("clear")
    headline, detail, last = refused.error["message"].splitlines()
    assert headline.startswith("bad failed: ") and (detail, last) == ("  error: wrong", advice)
    assert [gate["gate"] for gate in refused.output["gates"]] == ["good", "bad"]
    assert "status" not in refused.output


def test_g4_a_failed_recheck_names_its_step_and_reopens_nothing(project):
    begin(project, a=step("work", command("clean", "test ! -e x.md")), b=step("work"))
    go(project, "b")
    project.write({"x.md": ""})
    assert project.agent.mode("clear").error["message"].startswith("clean (step a) failed: ")
    assert project.status()["step"] == "b"


def test_g4_results_on_files_that_changed_meanwhile_are_not_recorded(project):
    begin(project, a=step("work", command("edits", "echo '#' >> calc.py")))
    for operation in ("verify", "clear"):
        assert "nothing: calc.py." in project.agent.mode(operation).error["message"]
    assert project.events("gate.checked") == []


def test_g5_a_person_is_asked_about_a_move_only_once_its_gates_pass(project):
    begin(project, a=step("work", command("ready", "test -e x.md"), "approval"), b=step("asks"))
    assert code_of(project.agent.mode("set", name="b")) == "verification_failed"
    assert [request["kind"] for request in project.status()["requests"]] == ["gate"]
    project.write({"x.md": ""})
    waiting = project.agent.mode("set", name="b")
    assert waiting.error["message"].startswith("This change of mode has gate_policy: confirm.")
    assert "; Enter asks mode. Ask them" in waiting.error["message"]
    assert waiting.output["status"] == "denied"
    assert [asked["kind"] for _ in range(2) for asked in project.approve()] == ["gate", "move"]
    go(project, "b")


def test_a_mode_that_may_not_be_cleared_runs_no_gate_before_a_person_agrees(project):
    project.define({"held": {"allow_clear": False, "verify": [BAD]}})
    go(project, "held")
    assert code_of(project.agent.mode("clear")) == "clear_denied"
    assert (project.status()["state"], project.events("gate.checked")) == ("waiting", [])
    project.reject(reason="Stay")
    refused = project.agent.mode("clear")
    assert code_of(refused) == "clear_denied" and "Stay" in refused.error["message"]


@pytest.mark.parametrize(
    ("mode", "edited", "mover", "authors"),
    [
        ("work", True, "agent", ["agent:agent"]),
        ("work", False, "agent", []),
        ("look", True, "agent", []),
        ("work", True, "person", []),
    ],
)
def test_g5_only_an_agent_that_could_write_is_taken_for_an_unseen_author(
    project, mode, edited, mover, authors
):
    begin(project, a=step(mode), b=step("look"))
    project.write({"x.md": ""} if edited else {})
    if mode == "look":
        assert not project.agent.mode("verify").success
        project.approve()  # the person adopts the edit
    ok(project.set_mode("b") if mover == "person" else project.agent.mode("set", name="b"))
    assert [event.actor for event in project.events("author.noted")] == authors


def test_g5_where_an_author_was_seen_the_one_who_moves_on_is_not_another(project):
    begin(project, a=step("work"), b=step("look"))
    project.edit({"x.md": ""})
    ok(project.reviewer.mode("set", name="b"))
    assert [event.actor for event in project.events("author.noted")] == ["agent:agent"]
