"""Two of the example workflows on real hosts, with a scripted model."""

import json
from types import SimpleNamespace

import pytest

from tests.support.flows import copy_examples
from tests.support.gates import git
from tests.support.hosts.calculator import ADD, succeeded
from tests.support.hosts.script import mode, shell, write
from tests.support.remote import Remote

pytestmark = pytest.mark.host


@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_an_agent_starts_a_release_and_publishes_it_after_the_approval(world, repo, host):
    def until_the_approval(heard):
        heard = yield mode("start", name="release", inputs={"bump": "minor"})
        assert succeeded(heard) and "Add version 1.3.0 to CHANGELOG.md" in heard.result
        yield write(repo / "CHANGELOG.md", "## 1.3.0\n\nIt doubles.\n")
        heard = yield shell("git tag v1.3.0")
        assert "drafting mode does not allow" in heard.result
        heard = yield mode("clear")
        assert "approval_required" in heard.result

    def afterwards(heard):
        assert "Add version 1.3.0" in heard.everything
        heard = yield mode("clear")
        assert succeeded(heard), heard.result

    (repo / "VERSION").write_text("1.2.3\n")
    git(repo, "config", "user.name", "Releaser")
    git(repo, "config", "user.email", "releaser@example.com")
    world.install(host, repo)
    copy_examples(repo)
    remote = Remote(SimpleNamespace(root=repo))
    world.play(host, until_the_approval, cwd=repo)
    assert git(remote.path, "tag").split() == []
    assert "| It doubles." in world.modegate("approve", cwd=repo).stdout
    world.play(host, afterwards, cwd=repo)
    assert git(remote.path, "tag").split() == ["v1.3.0"]
    assert "finished" in world.modegate("verify", cwd=repo).stdout


def test_a_branch_review_runs_unattended_with_only_the_reviewers_that_it_needs(world, repo):
    def giving(value, told=""):
        def script(heard):
            assert told in heard.news
            heard = yield mode("submit", name="output", artifact={"value": value})
            assert succeeded(heard), heard.result

        return script

    def fix(heard):
        assert '<data>["add has no docstring"]</data>' in heard.news
        yield shell(f'cat > calc.py <<\'END\'\n"""Sums."""\n\n\n{ADD}END')

    scripts = {
        "classify": giving(["docs"]),
        "docs": giving(["add is undocumented"], "List the docs"),
        "merge": giving(["add has no docstring"], "add is undocumented"),
        "fix": fix,
    }
    for step, script in scripts.items():
        world.model.on(f'You are doing step "{step}"', script)
    world.install("claude-code", repo)
    copy_examples(repo)
    world.modegate("run", "branch-review", "--agent", "claude-code", cwd=repo)
    status = json.loads(world.modegate("status", "--json", cwd=repo).stdout)
    assert [step["name"] for step in status["steps"] if step["state"] == "done"] == list(scripts)
    assert status["state"] == "finished" and "Sums." in (repo / "calc.py").read_text()
    world.modegate("verify", cwd=repo)
