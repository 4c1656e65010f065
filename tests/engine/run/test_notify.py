"""`notify`, with real commands. A count is taken at the last notice, so that a repeat shows."""

import json
import re
import shlex
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pytest

from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.notify import delivery
from orchestrator.hosts.setup.command_lines import launcher
from orchestrator.hosts.setup.notifier import check_notifier
from orchestrator.journal.home import state_home
from tests.support.driver import MODES, eventually, step
from tests.support.hosts.payloads import Session
from tests.support.notices import Inbox, chat
from tests.support.project import PLAN, cli, ok

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[3]
TOKEN = "ghp_" + "a1B2c3D4e5" * 4
ASKING = {"ask": {"tools": {"confirm": ["bash"]}}}


@pytest.fixture
def inbox(tmp_path):
    return Inbox(tmp_path / "the inbox")


def define(project, steps, notify, **keys):
    project.define(MODES | ASKING, {"flow": {"steps": steps, **keys}}, {"notify": notify})


def propose(project, goal="Add double"):
    ok(project.agent.mode("submit", name="plan", artifact={**PLAN, "goal": goal}))
    assert not project.agent.mode("clear").success


def notifier_in_doctor():
    checks = cli("doctor", "--json", "--no-try").json["checks"]
    return next(check for check in checks if check["check"] == "notify")


def test_each_wait_and_the_finish_are_told_once(project, inbox):
    define(project, {"draft": {}}, {"run": inbox.command, "url": "http://localhost:9000/"})
    run = project.start("flow", f"Use {TOKEN}")
    propose(project, f"Log in with {TOKEN}")
    assert not project.agent.mode("clear").success  # the same question
    assert cli("pause").code == cli("resume").code == 0
    propose(project, "Another plan")
    project.approve()
    ok(project.agent.mode("clear"))

    first, second, last = notices = inbox.wait_for(3)
    assert [each["event"] for each in notices] == ["waiting", "waiting", "finished"]
    assert len({each["id"] for each in notices}) == 3 and TOKEN not in json.dumps(notices)
    assert (first["link"], first["task"]) == (f"http://localhost:9000/runs/{run}", "Use ***")
    assert (first["project"], first["step"], first["closed"]) == ("the project", "draft", False)
    assert "Goal: Another plan" in second["requests"][0]["lines"]
    assert (last["requests"], last["failure"], last["closed"]) == ([], None, True)
    section = (ROOT / "docs/approvals.md").read_text().partition("## Notifications")[2]
    first_column = " ".join(re.findall(r"^\|([^|]*)", section, re.M))
    assert set(first) <= set(re.findall(r"\w+", first_column))


def test_a_failed_command_is_told_once_though_a_person_then_ends_the_run(project, inbox):
    steps = {"build": {}, "ship": {"needs": ["build"], "run": "echo No disk; exit 4"}}
    define(project, steps, inbox.command)
    project.start("flow")
    assert not project.agent.mode("clear").success
    project.reject(reason="Give up")
    assert project.status()["state"] == "failed"
    define(project, {"build": {}}, inbox.command)
    project.start("flow")
    ok(project.agent.mode("clear"))
    failed, finished = inbox.wait_for(2)
    assert (failed["event"], failed["step"], finished["event"]) == ("failed", "ship", "finished")
    assert "No disk" in failed["failure"] and failed["requests"]


def test_a_driver_tells_for_its_agents_and_when_it_gives_up(stage, project, inbox):
    # It outlasts the agent, whose processes are all killed when it exits.
    slow = f"sleep 0.5; {inbox.command}"
    define(project, {"one": step("ask")}, slow)
    payload = Session("codex", project.root, turn_id="t").payload(
        "PreToolUse", tool_name="Bash", tool_input={"command": "make"}
    )
    call = f"echo {shlex.quote(json.dumps(payload))} | {shlex.join(launcher('codex'))}"
    assert stage.run(one=f"{call}; exit 1").code == 3
    assert cli("abort", "--reason", "Enough").code == 0
    define(project, {"one": step("build", attempts=1)}, slow)
    assert stage.run(one="exit 1").code == 1
    waiting, failed = inbox.wait_for(2)
    assert (waiting["event"], waiting["requests"][0]["kind"]) == ("waiting", "call")
    assert (failed["event"], failed["closed"]) == ("failed", False)
    assert "Step one failed after 1 attempt" in failed["failure"]


def test_the_hook_answers_and_closes_its_pipes_while_the_command_still_runs(project, inbox):
    release = inbox.folder / "release"
    held = f"until [ -e {shlex.quote(str(release))} ]; do sleep 0.05; done; {inbox.command}"
    define(project, {"build": {}}, {"run": held, "timeout": "2m"})
    project.set_mode("ask")
    session, (python, *hook) = Session("codex", project.root, turn_id="t"), launcher("codex")
    for command in ("make a", "make b"):
        payload = session.payload("PreToolUse", tool_name="Bash", tool_input={"command": command})
        ran = subprocess.run(
            [python, "-X", "importtime", *hook],
            input=json.dumps(payload),
            capture_output=True,
            text=True,
        )
        assert "modegate approve" in ran.stdout
        loaded = set(re.findall(r"^import time: +\d.*\| +(\w+)", ran.stderr, re.M))
        assert loaded <= {*sys.stdlib_module_names, "orchestrator"}
    release.touch()
    [notice] = inbox.wait_for(1)
    assert (notice["workflow"], len(notice["requests"])) == (None, 1)


def test_doctor_shows_the_last_failure_without_secrets(project, monkeypatch):
    monkeypatch.setenv("CHAT_TOKEN", "plainwords")

    def finish(notify, failed):
        define(project, {"build": {}}, notify)
        run = project.start("flow")
        ok(project.agent.mode("clear"))
        last = lambda: delivery.last(state_home(), project.root, failed=failed)  # noqa: E731
        eventually(lambda: last() and last().run == run)
        return asdict(next(check_notifier(state_home(), project.root)))

    finish("echo $CHAT_TOKEN at https://chat.invalid/T0/k3y >&2; exit 7", failed=True)
    found = notifier_in_doctor()
    assert found["state"] == "warning"
    assert found["detail"].endswith("it exited with 7: *** at https://chat.invalid/***")
    found = finish({"run": "sleep 600", "timeout": "50ms"}, failed=True)
    assert "timed out after 0.05s" in found["detail"] and "gate" not in found["detail"]
    found = finish("exit 0", failed=False)
    assert found["state"] == "ok" and "timed out" in found["detail"]


def test_g8_nothing_is_told_of_a_transaction_that_is_rolled_back(project):
    told = []
    with Engine(project.root) as engine:
        with pytest.raises(KeyError), engine.store.transaction():
            engine.store.after_commit(lambda: told.append("lost"))
            raise KeyError
        with engine.store.transaction():
            with engine.store.transaction():
                engine.store.after_commit(lambda: told.append(engine.store.in_transaction()))
            assert told == []
    assert told == [False]


def test_g6_an_agent_cannot_edit_the_commands_script_and_no_seal_digests_it(project):
    project.write({"my tools/tell.sh": "true\n"})
    define(project, {"build": {}}, None)
    with Engine(project.root) as engine:
        before = engine.catalog().for_workflow("flow")["file_digests"]
        define(project, {"build": {}}, "sh 'my tools/tell.sh'")
        assert engine.catalog().for_workflow("flow")["file_digests"] == before
    project.start("flow")
    for path, verdict in (("my tools/tell.sh", "deny"), ("my tools/other.sh", "allow")):
        assert project.agent.decide("write_file", {"file_path": path}).verdict == verdict


def test_in_the_chat_example_an_agents_text_mentions_nobody(project, monkeypatch):
    hostile = (
        "@channel <!here> <@U123> @everyone <users/all> &#64;all @\u200bhere "
        "https://evil.example/x "
        "www.evil.example [docs](evil.example) <https://evil.example|docs> mailto:a@evil.example"
    )
    project.write({".modegate/chat.py": (ROOT / "examples/notify/chat.py").read_text()})
    define(project, {"draft": {}}, f"{shlex.quote(sys.executable)} -I .modegate/chat.py")
    with chat() as (address, texts):
        monkeypatch.setenv("CHAT_WEBHOOK", address)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        run = project.start("flow", f"{hostile}\nsecond line")
        propose(project, hostile)
        eventually(lambda: texts)
    *lines, link = texts[0].split("\n")
    assert link == f"http://127.0.0.1:7420/runs/{run}"
    assert lines[0] == "the project: flow waits for a person"
    assert sum("everyone" in line for line in lines) == 2
    assert not re.search(r"[@<>&\[\]]|:\S|\.\S", " ".join(lines))
