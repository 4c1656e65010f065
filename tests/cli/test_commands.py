"""The commands as a person or a script sees them: what they print, and their exit codes."""

import json
import re

import pytest

from orchestrator.cli.commands import COMMANDS
from orchestrator.cli.main import command
from tests.support.project import PLAN, UNIT, cli


def tool(**arguments):
    return cli("tool", "--session", "agent", json.dumps(arguments))


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(name):
    assert name in cli("--help").out
    ran = cli(name, "--help")
    assert (ran.code, ran.err) == (0, "")
    assert f"modegate {name}" in ran.out


@pytest.mark.parametrize("name", COMMANDS)
def test_no_bad_value_is_refused_in_the_validators_own_words(name):
    built = command(name)
    for option in (each.opts[0] for each in built.params if each.opts[0].startswith("--")):
        for value in ("x", "-1", "1.5", "9" * 5000):
            try:
                built.make_context(name, [f"{option}={value}"])
            except Exception as error:  # their classes differ between versions of typer
                assert not re.search("Value error|Input should|Unable to", error.format_message())


def test_a_plan_is_shown_approved_and_entered(project):
    project.write({"notes.txt": "mine"})
    assert "notes.txt" in cli("start", "feature", "--task", "Add double").out
    assert tool(operation="set", name="code").code == 1
    assert tool(operation="submit", name="plan", artifact=PLAN).code == 0
    assert (tool(operation="set", name="code").code, cli("mode", "code").code) == (3, 3)
    assert cli("status", "--prompt").out == "[plan] feature:plan waiting\n"
    assert "Waiting for you" in cli("status").out
    assert "done when: It doubles" in cli("approve").out
    assert cli("approve").code == 1
    assert tool(operation="set", name="code").json["output"]["mode"] == "code"
    status = cli("status", "--json").json
    keys = ("workflow", "step", "mode", "state")
    assert [status[key] for key in keys] == ["feature", "code", "code", "active"]
    assert [step["state"] for step in status["steps"]] == ["done", "active", "pending", "pending"]
    assert cli("waive", "lint", "--reason", "Later").code == 0
    assert cli("abort", status["run"][:4]).code == 0
    assert cli("status", "--json").json["state"] == "aborted"
    assert cli("status", "--prompt").out == ""


def test_an_agents_text_cannot_control_the_terminal(project):
    cli("start", "feature", "--task", "a\x1b[2Jb\u202e [bold]c")
    unit = {**UNIT, "acceptance": "fine\r\x1b[Kother"}
    tool(operation="submit", name="plan", artifact={**PLAN, "units": [unit]})
    printed = cli("status").out + cli("approve").out
    assert not {"\x1b", "\r", "\u202e"} & set(printed)
    assert "a\\x1b[2Jb\\u202e [bold]c" in printed


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["stat"], "Did you mean"),
        (["start", "featur"], "feature"),
        (["mode", "plna"], "plan"),
        (["status", "zzz"], "modegate runs"),
        (["waive", "tests"], "--reason"),
        (["export", "--format", "otel"], "'--format': 'otel' is not one of 'jsonl', 'csv'"),
        (["new", "mod", "x"], ": 'mod' is not one of 'mode', 'workflow'"),
        (["runs", "--limit", "ten"], "'--limit': give a whole number."),
        (["run", "quick", "--jobs", "0"], "'--jobs': give 1 or more."),
        (["serve", "--port", "70000"], "'--port': give 65535 or less."),
        (["tool", "--session", "s", "{"], "not JSON"),
        (["tool", "--session", "s", "[]"], "object"),
        (["explain", "--mode", "plan"], "--shell"),
        (["explain", "--mode", "plan", "--shell", "x" * (2**20 + 1)], "1 MiB"),
    ],
)
def test_bad_input_exits_2_and_says_what_to_do(project, arguments, says):
    ran = cli(*arguments)
    assert ran.code == 2
    assert says in ran.err


@pytest.mark.parametrize(
    "arguments",
    [
        ["start", "bugfix"],
        ["mode", "off"],
        ["approve"],
        ["reject"],
        ["abort"],
        ["waive", "x", "--reason=y"],
    ],
)
def test_g5_peoples_commands_refuse_a_governed_session(project, monkeypatch, arguments):
    project.set_mode("plan")
    tool(operation="current")
    monkeypatch.setenv("CODEX_SESSION_ID", "agent")
    ran = cli(*arguments)
    assert (ran.code, "for people" in ran.err) == (1, True)
    assert tool(operation="current").json["output"]["active_mode"] == "plan"


def test_explain_shows_each_effect_with_its_rule_and_place(project):
    explained = cli("explain", "--mode", "plan", "--shell", "cat calc.py > copy", "--json").json
    assert (explained["verdict"], explained["rule"]) == ("deny", "block: filesystem.write")
    effects = {(e["capability"], e["target"], e["verdict"]) for e in explained["effects"]}
    assert effects == {
        ("filesystem.read", "calc.py", "allow"),
        ("filesystem.write", "copy", "deny"),
    }
    shown = cli("explain", "--mode", "code", "--tool", "read_file", "--input", '{"path": ".env"}')
    assert "secrets.view(.env)" in shown.out
    assert "built-in:modes/code.md:" in shown.out
    native = cli("explain", "--mode", "code", "--tool", "Write", "--input", '{"file_path": "a"}')
    assert "code mode allows filesystem.write(a)" in native.out
