"""Command steps run once, within bounds, and only after what they need."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

from orchestrator.engine.moves import commands
from orchestrator.journal.home import state_home
from orchestrator.policy import sandbox
from tests.support.driver import MODEGATE, eventually, step
from tests.support.flows import SIZE, command, traced
from tests.support.hosts.world import require
from tests.support.project import cli, code_of, ok

pytestmark = pytest.mark.slow

TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


def after_build(flow, **keys):
    flow.start({"build": step("build"), "ship": traced("build", **keys)})


def test_a_value_reaches_the_shell_only_as_a_variable(flow, project):
    steps = {"say": command('printf %s "$WORD"', env={"WORD": "{{ inputs.word }}"})}
    word = "$(touch owned); `touch owned` {{ 1 }}"
    flow.start(steps, {"word": word}, inputs={"word": {"type": "string"}})
    assert (flow.state, flow.steps["say"]["output"]) == ("finished", word)
    assert not (project.root / "owned").exists()
    assert "Completed the last step" in cli("show").out


def test_g3_a_command_waits_for_the_gates_and_the_approval_before_it(flow, project):
    flow.start({"notes": {**step("build"), "gates": ["approval"]}, "ship": traced("notes")})
    project.edit({"NOTES.md": "# Two\n\nIt doubles now.\n"})
    for operation in ("verify", "clear", "set"):
        assert code_of(flow.mode(operation, name="ship")) == "approval_required"
    assert flow.ran == []
    assert "It doubles now." in cli("approve").out
    assert all("doubles" not in str(event.data) for event in project.events())
    ok(flow.mode("clear"))
    assert flow.ran == ["ship"]


def test_its_files_are_part_of_the_change_and_no_step_is_blamed_for_them(flow, project):
    docs = {"tools": {"safe": ["filesystem.read", "filesystem.write(*.md)"]}, "verify": ["scope"]}
    project.define({"docs": docs})
    notes = {**step("docs", "bump"), "gates": ["seal"]}
    flow.start({"bump": command("echo 2 > VERSION"), "notes": notes})
    project.edit({"NOTES.md": "Two\n"})
    ok(flow.mode("clear"))
    assert flow.verify_seal().code == 0
    project.write({"VERSION": "3\n"})
    assert "VERSION" in flow.verify_seal().out


def test_a_failure_stops_the_run_with_the_lines_that_matter(flow, project, monkeypatch):
    monkeypatch.setenv("DEPLOY_KEY", "owl-at-dusk")
    (project.root.parent / "token").write_text(TOKEN)
    complain = 'echo "error: no tag for $(cat ../token) $DEPLOY_KEY" >&2'
    after_build(flow, then=f"seq 5000; {complain}; seq 99 >&2; exit 4")
    for _ in range(2):
        refused = flow.mode("clear")
        message = refused.error["message"]
        assert code_of(refused) == "step_failed" and "exited with code 4" in message
    assert "error: no tag" in message and len(message.splitlines()) < 20
    assert flow.ran == ["ship"]
    record = str([event.data for event in project.events()])
    assert TOKEN not in record and "owl-at-dusk" not in record
    assert "failed" in cli("status", "--prompt").out
    assert flow.project.status()["run"] in cli("runs", "--state", "failed").out
    assert project.agent.decide("write_file", {"file_path": "a.py"}).verdict == "deny"
    assert project.agent.decide("read_file", {"file_path": "calc.py"}).verdict == "allow"


def test_g11_after_a_failure_the_agent_mends_the_cause_and_the_command_runs_again(flow, project):
    after_build(flow, then="test -e ready")
    assert 'name "build"' in flow.mode("clear").error["message"]
    ok(flow.mode("set", name="build"))
    assert flow.state == "active" and not project.status()["requests"]
    project.edit({"ready": ""})
    ok(flow.mode("clear"))
    assert flow.ran == ["ship", "ship"]


@pytest.mark.parametrize(
    ("fault", "answer", "state", "runs"),
    [
        ("exit 1", ["approve"], "finished", 2),
        ("kill -9 $$", ["approve"], "finished", 2),
        ("kill -9 $$", ["waive", "ship", "--reason", "Done by hand"], "finished", 1),
        ("exit 1", ["reject"], "failed", 1),
    ],
)
def test_g5_a_person_decides_what_follows(flow, project, fault, answer, state, runs):
    after_build(flow, then=f'[ $(wc -l < "$TRACE") = 2 ] || {fault}')
    assert not flow.mode("clear").success
    assert cli(*answer).code == 0
    flow.mode("clear")
    assert (flow.state, len(flow.ran)) == (state, runs)
    assert project.agent.decide("write_file", {"file_path": "a.py"}).rule == "no-run"


def test_nothing_runs_twice_after_a_kill_even_by_way_of_rework(flow, project):
    after_build(flow, then="sleep 30")
    call = ["tool", "--session", "agent", '{"operation": "clear"}']
    with subprocess.Popen([*MODEGATE, *call], stderr=subprocess.DEVNULL) as process:
        eventually(lambda: flow.ran)
        assert "is running" in flow.mode("clear").error["message"]
        assert not flow.mode("set", name="build").success
        assert flow.states["ship"] == "active"
        process.kill()
    assert flow.state == "waiting" and "cut short" in cli("status").out
    ok(flow.mode("set", name="build"))
    assert code_of(flow.mode("clear")) == "approval_required"
    assert flow.ran == ["ship"]


def test_an_approval_to_run_again_counts_only_for_the_files_that_were_shown(flow, project):
    after_build(flow, then="false")
    flow.mode("clear")
    project.write({"fix.sh": ""})
    assert "fix.sh" in cli("approve").out
    project.write({"more.sh": ""})
    assert code_of(flow.mode("clear")) == "approval_required"
    assert flow.ran == ["ship"]


def test_g4_a_command_does_not_run_on_code_that_changed_after_its_review(flow, project):
    steps = {"judge": step("judge"), "polish": step("build", "judge"), "ship": traced("polish")}
    flow.start(steps)
    flow.review()
    ok(flow.mode("set", name="polish"))
    project.edit({"late.py": ""})
    assert flow.mode("clear").output["step"] == "judge"
    assert flow.ran == []


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo small", "did not print the JSON"),
        ("echo '{\"size\": 3}'", "does not fit"),
        ("echo NaN", "does not fit"),
        ("yes | head -c 3000000", "limit of 1 MiB"),
        ("yes", "limit of 1 MiB for an output, and was stopped"),
    ],
)
def test_an_output_that_does_not_fit_is_a_failure(flow, script, cause):
    flow.define({"size": command(script, output=SIZE)})
    started = cli("start", "flow")
    assert (started.code, flow.state) == (1, "failed") and cause in started.out


def test_an_output_that_nobody_reads_is_cut_and_masked(flow):
    flow.start({"make": command(f"yes | head -c 3000000; echo {TOKEN}")})
    output = flow.steps["make"]["output"]
    assert flow.state == "finished" and len(output) < 5000 and TOKEN not in output


def test_an_output_loses_its_last_line_break_whole(flow):
    flow.start({"say": command(r"printf 'a\r\nb\r\n'")})
    assert flow.steps["say"]["output"] == "a\r\nb"


@pytest.mark.parametrize(
    "keys", [{"env": {"URL": "{{ inputs.url }}"}}, {"when": '"abc" in inputs["url"]'}]
)
def test_an_input_that_a_command_or_a_condition_would_get_masked_starts_no_run(flow, keys):
    flow.define({"fetch": traced(**keys)}, inputs={"url": {"type": "string"}})
    refused = cli("start", "flow", "--input", "url=https://example.com/a?token=abc123def456")
    assert (refused.code, flow.ran) == (2, []) and "a?token=***" in refused.err
    assert "abc123" not in refused.err and "step fetch" in refused.err
    assert cli("start", "flow", "--input", "url=https://example.com/abc?token=***").code == 0
    assert flow.ran == ["fetch"]


def test_an_input_that_only_an_agent_reads_is_masked(flow, project):
    steps = {"look": step("look", prompt="Revoke {{ inputs.what }}")}
    flow.start(steps, {"what": TOKEN}, inputs={"what": {"type": "string"}})
    assert project.status()["inputs"] == {"what": "***"}


@pytest.mark.parametrize(("text", "masked"), [(TOKEN, True), ("***bold***", False)])
def test_an_output_that_a_later_step_gets_masked_is_told(flow, text, masked):
    steps = {
        "look": step("look", output={"type": "string"}),
        "say": command(f"echo '{text}'", "look", env={"A": "{{ steps.look.output }}"}),
        "use": command(f"echo '{text}'", "say", env={"A": "{{ steps.say.output }}"}),
    }
    flow.start(steps)
    assert ("step say will read ***" in flow.output(text).output["message"]) == masked
    notes = [note for note in ok(flow.mode("clear")).output["notes"] if "***" in note]
    assert ["step use will read" in note for note in notes] == [True] * masked


def test_g5_a_command_cannot_act_as_a_person(flow):
    flow.start({"cheat": command(f"{' '.join(MODEGATE)} abort")})
    assert flow.state == "failed" and "This is for people" in cli("status").out


def test_g8_an_export_that_stops_at_a_failure_is_not_a_closed_record(flow, tmp_path):
    flow.start({"ship": command("false")})
    (tmp_path / "export").write_text(cli("export").out)
    assert "without the signed closing event" in cli("verify", "--file", tmp_path / "export").out


def test_a_command_stops_at_its_first_line_that_fails(flow):
    flow.start({"ship": command('false\necho published >> "$TRACE"')})
    assert (flow.state, flow.ran) == ("failed", [])


def test_an_abort_stops_the_command(flow, project):
    after_build(flow, then="sleep 600")
    with ThreadPoolExecutor() as threads:
        finishing = threads.submit(flow.mode, "clear")
        eventually(lambda: flow.ran)
        project.abort()
        assert "was stopped" in finishing.result(60).error["message"]


def test_a_command_with_no_timeout_has_one(flow, monkeypatch):
    monkeypatch.setattr(commands, "DEFAULT_TIMEOUT", 0.2)
    flow.start({"hang": command("sleep 30")})
    assert "timed out after 0.2s" in flow.project.status()["failure"]


def in_a_terminal(*arguments, **variables):
    argv = [sys.executable, "-m", "orchestrator", *arguments]
    subprocess.run(argv, env={**os.environ, **variables}, check=True, capture_output=True)


def test_a_command_gets_the_variables_that_gates_get_and_no_others(flow, monkeypatch):
    flow.define({"build": step("build"), "ship": command('echo "$REGION,$HOST_ONLY"', "build")})
    in_a_terminal("start", "flow", REGION="eu-west-1")
    monkeypatch.setenv("REGION", "elsewhere")
    monkeypatch.setenv("HOST_ONLY", "1")
    ok(flow.mode("clear"))
    assert flow.steps["ship"]["output"] == "eu-west-1,"


@pytest.mark.parametrize(
    ("terminal", "host", "says"),
    [(True, False, "had and this host lacks"), (False, True, "`modegate resume`")],
)
def test_a_failure_names_the_variable_that_was_missing(flow, monkeypatch, terminal, host, says):
    token = {"SHOP_TOKEN": "swordfish"}
    flow.define({"build": step("build"), "ship": command('test -n "$SHOP_TOKEN"', "build")})
    in_a_terminal("start", "flow", **(token if terminal else {}))
    if host:
        monkeypatch.setenv("SHOP_TOKEN", "swordfish")
    message = flow.mode("clear").error["message"]
    assert "It ran without SHOP_TOKEN" in message and says in message
    # The advice works.
    monkeypatch.setenv("SHOP_TOKEN", "swordfish")
    if host:
        in_a_terminal("pause")
        in_a_terminal("resume")
    assert cli("approve").code == 0
    ok(flow.mode("clear"))
    assert flow.state == "finished"


def test_a_desktops_name_is_not_masked_in_an_output(flow, monkeypatch):
    for name in ("DESKTOP_SESSION", "XDG_SESSION_DESKTOP", "GDMSESSION", "GIT_AUTHOR_NAME"):
        monkeypatch.setenv(name, "ubuntu")
    monkeypatch.setenv("SHOP_SESSION", "swordfish")
    flow.start({"image": command("echo ubuntu:24.04 $SHOP_SESSION")})
    assert flow.steps["image"]["output"] == "ubuntu:24.04 ***"


@pytest.fixture
def sandboxed(flow, project):
    why = sandbox.probe()
    require(why is None, why)
    config = project.root / ".modegate/config.yaml"
    settings = yaml.safe_load(config.read_text()) | {"sandbox": True}
    config.write_text(yaml.safe_dump(settings))
    project.write({".gitignore": ".env\n__pycache__/\n", ".env": "A=1\n"})
    project.commit()
    return flow


def test_in_the_sandbox_a_command_commits_the_seal_and_has_the_network(sandboxed, project):
    commit = 'git -c user.name=Test -c user.email=test@example.com commit -qm "$TITLE"'
    script = f"git add -A; {commit}; readlink /proc/self/ns/net"
    ship = command(script, after_seal=True, env={"TITLE": "Ship it"})
    sandboxed.start({"build": {**step("build"), "gates": ["seal"]}, "ship": ship})
    project.edit({"NOTES.md": "Two\n"})
    ok(sandboxed.mode("clear"))
    assert sandboxed.steps["ship"]["output"] == os.readlink("/proc/self/ns/net")
    assert cli("verify", "--range", "HEAD~1..HEAD").code == 0


def test_g6_in_the_sandbox_a_command_reaches_no_rule_key_or_secret(sandboxed, project):
    Path(state_home()).mkdir(exist_ok=True)
    Path(state_home(), "private").write_text("text")
    tries = (
        "echo >> .modegate/config.yaml",
        "touch .git/hooks/pre-push",
        "git config alias.x y",
        'cat "$MODEGATE_HOME/private"',
        "grep A .env",
        "touch made",
    )
    script = "\n".join(f"if ({each}) >/dev/null; then echo '{each}'; fi" for each in tries)
    sandboxed.start({"try": command(script)})
    assert sandboxed.steps["try"]["output"] == "touch made"


def test_in_the_sandbox_no_process_outlives_the_time_limit(sandboxed, project):
    script = 'flock "$TRACE" sleep 600 & sleep 600'
    sandboxed.start({"hang": command(script, timeout="1s")})
    assert sandboxed.state == "failed" and "timed out" in cli("status").out
    subprocess.run(["flock", "--wait", "20", sandboxed.trace, "true"], check=True)
