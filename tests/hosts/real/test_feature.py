"""The `feature` workflow from start to seal, on real hosts with a scripted model."""

import json

import pytest

from tests.support.hosts import calculator
from tests.support.hosts.script import delegate

pytestmark = pytest.mark.host


def status(world, repo):
    return json.loads(world.modegate("status", "--json", cwd=repo).stdout)


def plan(world, host, repo):
    world.modegate("start", "feature", "--task", "Add double()", cwd=repo)
    world.play(host, lambda heard: calculator.plan_and_wait(repo), cwd=repo)
    assert not (repo / "early.py").exists()
    assert status(world, repo)["state"] == "waiting"
    assert "Add double()" in world.modegate("approve", cwd=repo).stdout


def assert_sealed(world, repo):
    assert status(world, repo)["state"] == "finished"
    assert (repo / "calc.py").read_text() == calculator.RIGHT
    world.modegate("verify", cwd=repo)
    events = map(json.loads, world.modegate("export", cwd=repo).stdout.splitlines())
    assert any("seal" in event["type"] for event in events)


@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_feature_runs_to_its_seal_with_a_subagent_reviewing(world, repo, host):
    def author(heard):
        yield from calculator.code_until_review(repo)
        heard = yield delegate("OKAPI review the change")
        yield from calculator.finish(heard)

    world.install(host, repo)
    world.model.on("OKAPI", calculator.review)
    plan(world, host, repo)
    world.play(host, author, cwd=repo)
    assert_sealed(world, repo)


def test_claude_code_writes_and_codex_reviews(world, repo):
    world.install("claude-code", repo)
    world.install("codex", repo)
    plan(world, "claude-code", repo)
    world.play("claude-code", lambda heard: calculator.code_until_review(repo), cwd=repo)
    world.play("codex", calculator.review, cwd=repo)
    world.play("claude-code", calculator.finish, cwd=repo)
    assert_sealed(world, repo)
