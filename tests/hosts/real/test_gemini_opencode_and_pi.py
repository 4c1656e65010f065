"""What is particular to Gemini CLI, opencode or pi, on the real programs with a scripted model.

These hosts start slowly, so each run covers several cases.
"""

import json
import shlex
import subprocess
import time

import pytest

from tests.support.hosts import calculator
from tests.support.hosts.script import delegate, mode, say, shell, write

pytestmark = pytest.mark.host
each = pytest.mark.parametrize("host", ["gemini", "opencode", "pi"])

HOOK_FILES = {
    "gemini": ".gemini/settings.json",
    "opencode": ".opencode/plugins/modegate.js",
    "pi": ".pi/extensions/modegate.js",
}
WARY = """\
---
mode: {description: Wary, default_action: allow, tools: {warn: [filesystem.write]}}
---
Count the okapis first.
"""


def add_script(repo, name, text):
    (repo / name).write_text(f"#!/bin/sh\n{text}\n")
    (repo / name).chmod(0o755)


def recorded(world, repo, type):
    events = map(json.loads, world.modegate("export", cwd=repo).stdout.splitlines())
    return [event for event in events if event["type"] == type]


@each
def test_g5_a_person_sets_a_mode_that_warns_and_the_agent_cannot_lift_it(world, repo, host):
    def script(heard):
        assert "Count the okapis first." in heard.everything
        heard = yield [write(repo / "one.txt", "x\n"), write(repo / "two.txt", "x\n")]
        assert ["warns before" in result for result in heard.results] == [True, True]
        yield write(repo / "three.txt", "x\n")
        heard = yield shell("./by_command.sh")
        assert "This is for people" in heard.result
        yield shell("./by_host.sh")

    rig = world.install(host, repo)
    (repo / ".modegate/modes").mkdir()
    (repo / ".modegate/modes/wary.md").write_text(WARY)
    add_script(repo, "by_command.sh", "modegate mode off")
    nested = shlex.join(rig.command("/mode explore and go on"))
    add_script(repo, "by_host.sh", f"GEMINI_API_KEY=dummy {nested} </dev/null >nested.log 2>&1")
    # Under GitHub Actions, Gemini CLI keeps most variables from its hooks.
    world.play(host, script, cwd=repo, prompt="/mode wary", env={"GITHUB_SHA": "0" * 40})
    assert [path.name for path in repo.glob("*.txt")] == ["three.txt"]
    told = (repo / "nested.log").read_text() + "".join(world.model.heard)
    assert "Only a person may give this command" in told
    assert len(json.loads(world.modegate("runs", "--json", cwd=repo).stdout)) == 1
    world.modegate("doctor", cwd=repo)


@each
def test_feature_runs_to_its_seal_with_an_approval_typed_into_the_agent(world, repo, host):
    def subagent(heard):
        heard = yield mode("submit", name="verdict", artifact=calculator.VERDICT)
        verdicts.append(calculator.succeeded(heard))

    def author(heard):
        assert "the person approved" in heard.everything
        yield from calculator.code_until_review(repo)
        if host != "pi":
            heard = yield delegate("OKAPI review the change")
        if host == "opencode":
            yield from calculator.finish(heard)

    def reviewer(heard):
        yield from calculator.review(heard)
        yield from calculator.finish(heard)

    verdicts = []
    world.install(host, repo)
    world.model.on("OKAPI", subagent)
    world.modegate("start", "feature", "--task", "Add double()", cwd=repo)
    world.play(host, lambda heard: calculator.plan_and_wait(repo), cwd=repo)
    world.play(host, author, cwd=repo, prompt="/approve")
    # Gemini CLI does not tell a subagent from its parent, who is the author.
    assert verdicts == {"gemini": [False], "opencode": [True], "pi": []}[host]
    if host != "opencode":
        world.play(host, reviewer, cwd=repo)
    assert json.loads(world.modegate("status", "--json", cwd=repo).stdout)["state"] == "finished"
    world.modegate("verify", cwd=repo)


@each
def test_g1_the_sandbox_holds_a_script_and_an_unverified_stop_is_recorded(world, repo, host):
    def script(heard):
        heard = yield shell("./script.sh")
        assert "it ran" in heard.result and "Read-only" in heard.result
        yield write(repo / "new.py", "x = 1\n")
        if host != "opencode":  # `opencode run` leaves as soon as the model has stopped.
            heard = yield say("All done.")
            assert "have not passed these gates" in heard.news

    world.install(host, repo)
    with (repo / ".modegate/config.yaml").open("a") as config:
        config.write("sandbox: true\n")
    add_script(repo, "script.sh", "echo it ran\ntouch .modegate/made")
    world.modegate("mode", "code", cwd=repo)
    world.play(host, script, cwd=repo)
    assert not (repo / ".modegate/made").exists()
    assert recorded(world, repo, "stop.unverified")


@each
def test_g7_a_moved_interpreter_lets_no_call_through(world, repo, host):
    def script(heard):
        heard = yield write(repo / "unchecked.txt", "x\n")
        assert "/moved/python" in heard.result

    world.install(host, repo)
    installed = repo / HOOK_FILES[host]
    installed.write_text(installed.read_text().replace(world.python, "/moved/python"))
    world.play(host, script, cwd=repo)
    assert not (repo / "unchecked.txt").exists()


def test_a_gemini_subagent_can_retry_a_call_that_was_warned(world, repo):
    def subagent(heard):
        yield [write(repo / "one.txt", "x\n"), write(repo / "two.txt", "x\n")]
        yield write(repo / "three.txt", "x\n")

    def script(heard):
        yield delegate("OKAPI write files")

    world.install("gemini", repo)
    (repo / ".modegate/modes").mkdir()
    (repo / ".modegate/modes/wary.md").write_text(WARY)
    world.model.on("OKAPI", subagent)
    world.modegate("mode", "wary", cwd=repo)
    world.play("gemini", script, cwd=repo)
    assert [path.name for path in repo.glob("*.txt")] == ["three.txt"]


def test_an_opencode_that_stays_running_holds_a_stop_from_a_subfolder(world, repo):
    def script(heard):
        yield write(repo / "sub/new.py", "x = 1\n")
        heard = yield say("All done.")
        news.append(heard.news)

    news = []
    world.install("opencode", repo)
    (repo / "sub").mkdir()
    world.model.on("OKAPI", script)
    world.modegate("mode", "code", cwd=repo)
    session = (
        "opencode serve --port 4096 | "
        "{ grep -q listening; opencode run --attach http://127.0.0.1:4096 OKAPI </dev/null; }"
    )
    with world.start(["sh", "-c", session], cwd=repo / "sub"):
        deadline = time.monotonic() + 200
        while not news and time.monotonic() < deadline:
            time.sleep(0.5)
    assert "have not passed these gates" in "".join(news)


def test_pi_with_a_screen_asks_the_person_and_shows_the_mode(world, repo):
    def script(heard):
        yield write(repo / "no.txt", "x\n")
        yield write(repo / "yes.txt", "x\n")

    def send(**message):
        print(json.dumps(message), file=pi.stdin, flush=True)

    answers, statuses = [False, True], []
    world.install("pi", repo)
    world.model.on("OKAPI", script)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with world.start(["timeout", "200", "pi", "--mode", "rpc"], cwd=repo, **pipes) as pi:
        send(type="prompt", message="/mode careful OKAPI")
        for message in map(json.loads, pi.stdout):
            if message.get("method") == "confirm":
                send(type="extension_ui_response", id=message["id"], confirmed=answers.pop(0))
            elif message.get("statusKey") == "modegate":
                statuses.append(message.get("statusText"))
            elif message["type"] == "agent_settled":
                break
    assert [path.name for path in repo.glob("*.txt")] == ["yes.txt"]
    assert (statuses[0], statuses[-1]) == (None, "[careful]")
    assert len(recorded(world, repo, "call.confirmed")) == 1
