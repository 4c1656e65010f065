"""The fingerprint and the gates as an agent meets them, in runs of the real engine."""

import pytest

from tests.support.gates import Repo
from tests.support.project import APPROVE, code_of, ok


def start(project, run="true"):
    """A run at its review, of one edit to calc.py. `run` is a gate of both steps."""
    check = {"name": "check", "run": run}
    modes = {
        "work": {"default_action": "allow", "verify": ["scope"]},
        "look": {"verify": ["verdict"]},
    }
    steps = {"work": {"gates": [check]}, "look": {"needs": ["work"], "gates": [check]}}
    project.define(modes=modes, workflows={"quick": {"steps": steps}})
    project.start("quick", "Edit")
    project.edit({"calc.py": "edited = 1\n"})
    return project.agent.mode("set", name="look")


def review(project):
    ok(project.reviewer.mode("submit", name="verdict", artifact=APPROVE))


@pytest.mark.parametrize("path", ["calc.py", "lib/x.py", "hidden/x.py"])
def test_g4_after_a_concealed_edit_the_review_no_longer_counts(project, tmp_path, path):
    project.git("submodule", "add", "-q", str(Repo(tmp_path, {"x.py": "x = 1\n"}).root), "lib")
    ok(start(project))
    review(project)
    project.git("update-index", "--assume-unchanged", "calc.py")
    project.write({".git/info/exclude": "hidden/\n", path: "edited = 2\n"})
    result = project.agent.mode("clear")
    assert code_of(result) == "verification_failed"
    assert f"changed: {path}" in result.error["message"]


def test_g4_after_a_commit_of_the_same_content_the_review_still_counts(project):
    ok(start(project, "mkdir -p out; date +%N > out/report.xml; date +%N > .coverage"))
    review(project)
    project.commit()
    ok(project.agent.mode("clear"))


@pytest.mark.parametrize("path", ["calc.py", "README.md", "new.py"])
def test_g4_an_edit_made_while_a_gate_runs_stops_the_transition(project, path):
    result = start(project, f"echo more >> {path}")
    assert code_of(result) == "verification_failed"
    assert path in result.error["message"]
    assert project.status()["step"] == "work"


def test_g5_the_author_is_refused_and_a_person_can_review_instead(project):
    ok(start(project))
    own = project.agent.mode("submit", name="verdict", artifact=APPROVE)
    assert code_of(own) == "invalid_artifact"
    assert code_of(project.agent.mode("clear")) == "verification_failed"
    project.approve()
    ok(project.agent.mode("clear"))


def test_g4_adopting_an_edit_does_not_renew_the_review(project):
    project.reach("review")
    review(project)
    project.write({"README.md": "The user's words\n"})
    assert code_of(project.agent.mode("set", name="security")) == "verification_failed"
    project.approve()
    assert "stale" in project.agent.mode("set", name="security").error["message"]


def test_a_person_adopts_their_own_edit(project):
    project.reach("code")
    project.write({"README.md": "The user's words\n"})
    assert "README.md: not in the approved plan" in project.agent.mode("verify").error["message"]
    project.approve()
    ok(project.agent.mode("verify"))
