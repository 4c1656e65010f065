"""The fingerprint and the gates as an agent meets them, in runs of the real engine."""

import pytest

from tests.support.gates import Repo
from tests.support.project import APPROVE, CHANGE, FILES, PLAN, PYTEST, UNIT, cli, code_of, ok

pytestmark = pytest.mark.slow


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


def test_g3_neither_the_makefile_nor_the_config_can_narrow_the_tests(project):
    makefile = f"test:\n\t{PYTEST} --junitxml=$(REPORT)"
    project.write({"Makefile": makefile})
    tests = {"run": "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 make test REPORT={report}"}
    project.define(config={"gates": {"tests": tests}})
    project.reach("code")
    project.edit({**CHANGE, "calc.py": CHANGE["calc.py"].replace("a + b", "a - b")})
    project.write({"Makefile": f"{makefile} -k double"})
    project.write({".modegate/config.yaml": "gates: {tests: {skip: Slow}}\n"})
    message = project.agent.mode("set", name="review").error["message"]
    assert "test_calc.py::test_add no longer runs" in message
    assert "Makefile: not in the approved plan" in message
    assert ".modegate/config.yaml: protected" in message


def test_g1_a_program_cannot_write_a_later_units_files(project):
    steps = {"plan": {}, "code": {"needs": ["plan"], "each_unit": True}}
    project.define(workflows={"units": {"steps": steps}})
    docs = {"id": "docs", "needs": ["double"], "writes": ["README.md"], "acceptance": "Told"}
    project.start("units")
    ok(project.agent.mode("submit", name="plan", artifact={**PLAN, "units": [UNIT, docs]}))
    project.approve()
    ok(project.agent.mode("set", name="code"))
    project.write({**CHANGE, "README.md": "Too early\n"})
    assert "README.md: not in the" in project.agent.mode("verify").error["message"]
    project.write({"README.md": FILES["README.md"]})
    assert "Unit double passed" in ok(project.agent.mode("verify")).output["message"]


def test_g1_what_a_script_wrote_while_planning_is_seen_on_leaving(project):
    project.start("feature")
    blank = {**PLAN, "units": [{**UNIT, "acceptance": " "}]}
    assert (
        "acceptance" in project.agent.mode("submit", name="plan", artifact=blank).error["message"]
    )
    ok(project.agent.mode("submit", name="plan", artifact=PLAN))
    project.approve()
    project.write(CHANGE)
    project.commit()
    message = project.agent.mode("set", name="code").error["message"]
    assert "2 files changed during this read-only step" in message


def test_the_command_line_shows_progress_apart_from_the_result(project):
    ok(start(project))
    project.write({"calc.py": "edited = 2\n"})
    ran = cli("tool", "--session", "agent", '{"operation": "verify"}')
    assert "check: running" in ran.err
    assert not ran.json["success"]
