"""An agent that misbehaves ends in a clear failure, and the run can be resumed."""

from pathlib import Path

import pytest

from orchestrator.engine.driver.process import LOG_HEAD, LOG_TAIL
from orchestrator.journal.home import state_home
from tests.support.driver import REQUEST_CHANGES, step, submit
from tests.support.project import cli

pytestmark = pytest.mark.slow


def log_of(data):
    return Path(state_home(), data["log"])


@pytest.mark.parametrize(
    ("script", "timeout", "said"),
    [
        ("sleep 60", "1s", "timed out after 1s"),
        ("trap '' TERM; setsid sleep 60 & exec > /dev/null 2>&1; sleep 60", "1s", "timed out"),
        ("touch new.py; echo 'Out of credit' >&2; exit 7", "1m", "code 7.\n  Out of credit"),
        ("kill -SEGV $$", "1m", "killed by signal 11"),
        ("yes", "1m", "printing over 64 MiB"),
        ("true", "1m", "changed no file"),
    ],
    ids=["hangs", "hangs-out-of-sight", "crashes", "is-killed", "floods", "does-nothing"],
)
def test_a_bad_agent_fails_clearly_and_the_run_resumes(stage, project, script, timeout, said):
    stage.define({"a": {**step("build", attempts=2, timeout=timeout), "gates": ["scope"]}})
    ran = stage.run(a=script)
    assert (ran.code, stage.steps) == (1, ["a", "a"])
    assert "Step a failed after 2 attempts" in ran.out and said in ran.out
    assert f"modegate run --resume {stage.id}" in ran.out
    assert stage.survivors() == []
    assert project.status()["state"] == "active"
    assert stage.resume("--agent-command", "touch new.py").code == 0


def test_a_long_log_keeps_its_start_and_its_end_after_the_run_closes(stage):
    stage.define({"a": step("build")})
    assert stage.run(a="echo FIRST; yes | head -c 20000000; echo LAST").code == 0
    text = log_of(stage.exits()[0]).read_text()
    assert text.startswith("FIRST\n") and text.endswith("LAST\n")
    assert f"[{20_000_011 - LOG_HEAD - LOG_TAIL} bytes left out]" in text
    assert len(text) < LOG_HEAD + LOG_TAIL + 100


def test_a_log_within_the_limit_is_whole(stage):
    stage.define({"a": step("build")})
    assert stage.run(a="seq 700000").code == 0
    assert log_of(stage.exits()[0]).read_text().split() == [str(n + 1) for n in range(700_000)]


def test_a_command_that_cannot_run_is_not_retried(stage):
    stage.define({"a": step("build")})
    ran = cli("run", "flow", "--agent-command", "no-such-agent")
    assert (ran.code, len(stage.exits())) == (1, 1)
    assert "could not be run" in ran.out and "no-such-agent" in ran.out


def test_what_an_agent_leaves_running_ends_with_it(stage):
    stage.define({"a": step("build")})
    assert stage.run(a="sleep 60 & setsid sleep 60 &").code == 0
    assert stage.survivors() == []


def test_an_agents_output_cannot_restyle_the_terminal(stage):
    stage.define({"a": step("build", attempts=1)})
    ran = stage.run(a=r"printf '\033[2Jerror \377\n'; exit 1")
    assert "error" in ran.out and "\x1b" not in ran.out


def test_a_failure_lets_a_sibling_finish_and_a_resume_does_not_repeat_it(stage):
    stage.define({"bad": step("look", attempts=1), "good": step("look")})
    assert stage.run(bad='[ "$N" = 2 ]', good="sleep 0.5").code == 1
    assert stage.resume().code == 0
    assert sorted(stage.steps) == ["bad", "bad", "good"]


def test_a_refused_artifact_is_explained_by_its_problems(stage):
    stage.define({"a": step("judge", attempts=2)})
    ran = stage.run(a="echo Reviewing; " + submit("verdict", {"verdict": "maybe"}))
    progress, _, reason = ran.out.partition("Step a failed")
    assert "a: verdict refused: verdict: Input should be" in progress
    for text in (reason, stage.prompt("a", 2)):
        assert "code 1.\n  Reviewing\nIts verdict was not accepted:\n  verdict: Input" in text


def test_a_refusal_that_the_agent_mended_is_not_given_as_the_reason(stage):
    stage.define({"a": step("judge", attempts=1)})
    ran = stage.run(a=f"{submit('verdict', {})}; {submit('verdict', REQUEST_CHANGES)}; exit 7")
    assert "code 7" in ran.out and "not accepted" not in ran.out
