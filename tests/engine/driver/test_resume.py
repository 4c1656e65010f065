"""Stopping the driver in every way, and carrying on."""

import signal

import psutil
import pytest

from tests.support.driver import eventually, first_then, step, submit
from tests.support.project import PLAN, cli

pytestmark = pytest.mark.slow

TWO = {"a": step("build"), "b": step("build", "a")}
HANG_ONCE = first_then('setsid sleep 60 & touch "$STAGE/up"; sleep 60', "true")


@pytest.fixture
def driver(stage):
    """A driver whose second step's agent is at work."""
    stage.define(TWO)
    stage.cast(b=HANG_ONCE)
    with stage.spawn() as process:
        try:
            eventually((stage.folder / "up").exists)
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_stops_the_agents_and_says_how_to_go_on(stage, driver, number):
    driver.send_signal(number)
    assert f"modegate run --resume {stage.id}" in driver.communicate()[0]
    assert (driver.returncode, stage.survivors()) == (130, [])
    assert stage.exits()[-1]["problem"] == "was stopped with the driver"
    assert "* The agent command was interrupted in b" in cli("show").out
    assert "Refused or failed" not in cli("report").out
    assert stage.resume().code == 0
    assert stage.steps == ["a", "b", "b"]


def test_a_killed_drivers_agents_end_without_waiting_for_a_resume(stage, driver):
    driver.kill()
    eventually(lambda: not stage.survivors())
    assert stage.resume().code == 0
    assert [bool(data["problem"]) for data in stage.exits()] == [False, True, False]


def test_a_resume_ends_agents_whose_supervisor_was_killed_too(stage, driver):
    [supervisor] = psutil.Process(driver.pid).children()
    supervisor.suspend()
    driver.kill()
    supervisor.kill()
    driver.wait()
    assert stage.survivors()
    assert stage.resume().code == 0
    assert stage.survivors() == []


def test_two_drivers_cannot_hold_one_run(stage, driver):
    second = stage.resume()
    assert second.code == 1 and "Another driver" in second.err
    fresh = cli("run", "flow", "--agent-command", "true")
    assert fresh.code == 1 and f"--resume {stage.id}" in fresh.err
    assert stage.steps == ["a", "b"] and stage.survivors()


def test_an_abort_stops_the_driver_and_its_agents(stage, project, driver):
    project.abort()
    assert "aborted" in driver.communicate(timeout=30)[0]
    assert (driver.returncode, stage.survivors()) == (1, [])
    assert stage.resume().code == 1


def test_resuming_a_finished_run_restores_its_seal_and_starts_nothing(stage, project):
    stage.define({"a": {**step("build"), "gates": ["seal"]}})
    assert stage.run(a="touch new.py").code == 0
    seal = project.root / ".modegate" / "seals" / f"{stage.id}.json"
    signed = seal.read_text()
    seal.unlink()
    assert stage.resume().code == 0
    assert (seal.read_text(), stage.steps) == (signed, ["a"])


def test_a_run_that_a_session_began_is_taken_over_where_it_stands(stage, project):
    stage.define({"plan": step("draft"), "code": step("build", "plan")})
    project.start("flow")
    project.agent.mode("submit", name="plan", artifact=PLAN)
    project.approve()
    stage.cast(plan=submit("plan", PLAN))
    assert "has no agent" in stage.resume().err
    assert stage.resume("--agent-command", stage.command).code == 0
    assert stage.steps == ["code"]
