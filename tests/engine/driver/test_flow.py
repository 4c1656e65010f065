"""Conditions, loops and command steps under `modegate run`."""

import json

import pytest

from tests.support.driver import REQUEST_CHANGES, eventually, first_then, step, submit
from tests.support.flows import NAMES, SIZE, command
from tests.support.project import APPROVE, cli

pytestmark = pytest.mark.slow


def test_outputs_choose_the_path_and_reach_later_prompts_as_data(stage):
    steps = {
        "triage": step("look", output=SIZE, prompt="Size up {{ inputs.ticket }}"),
        "design": step("look", "triage", when='steps.triage.output.size == "large"'),
        "list": command('echo \'["one thing", "two"]\'', "design", output=NAMES),
        "build": step("build", "list", foreach="steps.list.output", prompt="Make {{ item }}"),
    }
    stage.define(steps, inputs={"ticket": {"type": "string"}})
    triage = first_then("true", submit("output", {"size": "small"}))
    ran = stage.run("flow", "--input", "ticket=a b", triage=triage, build="touch $N")
    assert ran.code == 0, ran.out
    assert stage.steps == ["triage", "triage", "build", "build"]
    assert "design: skipped" in ran.out
    assert stage.prompt("triage").count("Size up <data>a b</data>") == 1
    assert "has no output" in stage.prompt("triage", 2)
    assert "Make <data>one thing</data>" in stage.prompt("build")
    assert "Make two" in stage.prompt("build", 2)


def test_g4_a_late_edit_opens_the_review_that_was_skipped(stage):
    judge = step("judge", "build", when='changed("auth.py")')
    stage.define({"build": step("build"), "judge": judge, "polish": step("build", "judge")})
    ran = stage.run(polish="touch auth.py", judge=submit("verdict", APPROVE))
    assert (ran.code, stage.steps) == (0, ["build", "polish", "judge"]), ran.out


def test_g4_a_review_is_renewed_after_a_command_changed_the_code(stage):
    stage.define({"judge": step("judge"), "bump": command("echo x >> VERSION", "judge")})
    ran = stage.run(judge=submit("verdict", APPROVE))
    assert (ran.code, stage.steps) == (0, ["judge", "judge"]), ran.out
    assert (stage.project.root / "VERSION").read_text() == "x\n"


def test_a_gate_that_a_command_breaks_sends_the_run_back(stage):
    build = step("build", check="test ! -e made -o -e mended")
    stage.define({"build": build, "make": command("touch made", "build")})
    ran = stage.run(build=first_then("true", "touch mended"))
    assert (ran.code, stage.steps) == (0, ["build", "build"]), ran.out


def test_a_group_has_fresh_agents_for_each_unit(stage):
    units = [{"id": name, "writes": [f"{name}.txt"], "acceptance": "It is there"} for name in "ab"]
    build, judge = step("build", "draft", each_unit=True), step("judge", "build", each_unit=True)
    stage.define({"draft": step("draft"), "build": build, "judge": judge})
    verdict = first_then(submit("verdict", REQUEST_CHANGES), submit("verdict", APPROVE))
    plan = submit("plan", {"goal": "Two files", "units": units})
    ran = stage.run(draft=plan, build="echo $N > a.txt", judge=verdict)
    assert ran.code == 3, ran.out
    stage.project.approve()
    assert stage.resume().code == 0
    assert stage.steps == ["draft", *["build", "judge"] * 3]
    assert [e["unit"] for e in stage.exits()[1:]] == list("aaaabb")


def test_a_failed_command_is_not_run_again_by_a_resume(stage):
    ship = command("echo x >> ../ships; test -e ready || { echo not ready; exit 1; }", "build")
    stage.define({"build": step("build"), "ship": ship})
    for ran in (stage.run(build=first_then("true", "touch ready")), stage.resume()):
        assert ran.code == 1 and "not ready" in ran.out
    assert (stage.project.root.parent / "ships").read_text() == "x\n"
    assert cli("mode", "build").code == 0
    assert stage.resume().code == 0
    assert "not ready" in stage.prompt("build", 2)


def test_with_an_end_as_failed_a_failed_command_sends_the_run_back_by_itself(stage):
    steps = {"build": step("build"), "try": command("echo still red; false", "build")}
    stage.define(steps, max_rework=1, on_max_rework="fail")
    ran = stage.run(build="touch $N")
    assert (ran.code, stage.steps) == (1, ["build", "build"]) and "has ended as failed" in ran.out
    assert "still red" in stage.prompt("build", 2) and "max_rework" in ran.out


def test_after_a_kill_a_person_decides(stage):
    trace = stage.folder / "ships"
    stage.define(
        {"ship": command(f"echo x >> '{trace}'; sleep 30"), "tell": command("true", "ship")}
    )
    with stage.spawn("flow") as driver:
        eventually(trace.exists)
        driver.kill()
    eventually(lambda: not stage.survivors())
    resumed = stage.resume()
    assert resumed.code == 3 and "cut short" in resumed.out
    stage.project.waive("ship", "It had shipped")
    assert (stage.resume().code, trace.read_text()) == (0, "x\n")


def test_a_run_that_ends_as_failed_says_why_and_offers_no_resume(stage):
    steps = {"build": step("build"), "try": step("look", "build", check="echo still red; false")}
    stage.define(steps, max_rework=1, on_max_rework="fail")
    ran = stage.run("flow", "--json", build="touch $N")
    ended = json.loads(ran.out.splitlines()[-1])["data"]
    assert (ran.code, ended["state"], ended["resume"]) == (1, "failed", None)
    assert "still red" in ended["message"] and stage.steps == ["build", "try"] * 2


def test_g11_a_command_that_the_last_step_makes_due_needs_no_person(stage):
    generate = command("echo x >> made", "build", when='changed("*.proto")')
    stage.define({"build": step("build"), "generate": generate, "last": step("build", "generate")})
    ran = stage.run(last="touch a.proto")
    assert (ran.code, cli("verify").code) == (0, 0), ran.out
    assert (stage.project.root / "made").read_text() == "x\n"
