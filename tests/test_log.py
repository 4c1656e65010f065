"""The diagnostic log: its context, its two forms, and the traceback of every internal error."""

import json
from pathlib import Path

import pytest

from orchestrator import log
from orchestrator.engine.calls import guard
from orchestrator.engine.run import status
from orchestrator.engine.tool import operations
from orchestrator.gates.kinds.command import CommandGate
from tests.support.project import cli, ok


@pytest.fixture
def run(project):
    steps = {"build": {"mode": "work", "gates": [{"name": "types", "run": "true"}]}}
    project.define({"work": {"default_action": "allow"}}, {"flow": {"steps": steps}})
    return project.start("flow")


def crash(*_, **__):
    raise ZeroDivisionError("DB_PASSWORD=" + "hunter" + "22")


def lines(capsys):
    return [json.loads(line) for line in capsys.readouterr().err.splitlines()]


@pytest.mark.parametrize("value", ["", "0"])
def test_it_is_silent_unless_asked(project, run, capsys, monkeypatch, value):
    monkeypatch.setenv("MODEGATE_DEBUG", value)
    project.agent.decide("read_file", {"file_path": "calc.py"})
    ok(project.agent.mode("clear"))
    assert capsys.readouterr().err == ""
    assert not Path(log.errors_path()).exists()


def test_lines_carry_the_run_the_step_and_the_gate(project, run, capsys, monkeypatch):
    monkeypatch.setenv("MODEGATE_DEBUG", "json")
    project.agent.decide("read_file", {"file_path": "calc.py"})
    ok(project.agent.mode("clear"))
    assert [(e["event"], e["run"], e["step"], e.get("gate")) for e in lines(capsys)] == [
        ("call decided", run, "build", None),
        ("move permitted", run, "build", None),
        ("gate checked", run, "build", "types"),
        ("move tried", run, "build", None),
    ]


@pytest.mark.parametrize("form", ["1", "json", ""])
@pytest.mark.parametrize(
    ("owner", "name", "act"),
    [
        (guard, "judge", lambda agent: agent.decide("read_file")),
        (operations, "verify", lambda agent: agent.mode("verify")),
        (CommandGate, "check", lambda agent: agent.mode("verify")),
    ],
)
def test_g7_a_crash_leaves_its_masked_traceback(
    project, run, capsys, monkeypatch, form, owner, name, act
):
    monkeypatch.setenv("MODEGATE_DEBUG", form)
    monkeypatch.setattr(owner, name, crash)
    act(project.agent)
    printed, kept = capsys.readouterr().err, Path(log.errors_path()).read_text()
    assert bool(printed) == bool(form)
    for text in filter(None, (printed, kept)):
        assert all(part in text for part in ("Traceback", "in crash", run, "build"))
        assert "hunter22" not in text
    if form == "json":
        assert json.loads(kept)["step"] == "build"


def test_a_command_that_crashes_says_where_the_traceback_is(project, monkeypatch):
    monkeypatch.setattr(status, "prompt_text", crash)
    ran = cli("status", "--prompt")
    assert (ran.code, "Traceback" in ran.err) == (1, False)
    assert log.errors_path() in ran.err.replace("\n", "")
    assert "in crash" in Path(log.errors_path()).read_text()


def test_the_file_of_errors_stays_bounded(monkeypatch):
    monkeypatch.setattr(log, "MAX_FILE", 10)
    for number in range(3):
        log.internal_error(ValueError(f"number {number}"))
    kept = [Path(log.errors_path() + suffix).read_text() for suffix in (".1", "")]
    assert [text.count("number") for text in kept] == [1, 1]
