"""What must hold on every host. The hosts are real, and set up only by `modegate init`."""

import pytest

from tests.support.hosts.calculator import PLAN, succeeded
from tests.support.hosts.registry import RIGS
from tests.support.hosts.script import delegate, mode, shell, write

pytestmark = pytest.mark.host


@pytest.fixture(params=RIGS)
def play(request, world, repo):
    """Runs a script on the host. A rig lists the cases, by test name, that its host cannot do."""
    if reason := RIGS[request.param].unsupported.get(request.function.__name__):
        pytest.skip(reason)
    world.install(request.param, repo)
    return lambda script: world.play(request.param, script, cwd=repo)


def test_g1_a_denied_write_leaves_no_file_and_a_read_passes(play, world, repo):
    def script(heard):
        heard = yield write(repo / "by_tool.txt", "x\n")
        assert "plan mode does not allow" in heard.result
        heard = yield shell("cat calc.py && touch by_shell.txt")
        assert "plan mode does not allow" in heard.result
        heard = yield shell("grep -n return calc.py | head -1")
        assert "a + b" in heard.result

    world.modegate("mode", "plan", cwd=repo)
    play(script)
    assert not list(repo.glob("by_*"))


def test_g3_a_move_is_refused_and_later_accepted(play, world, repo):
    def script(heard):
        heard = yield mode("set", name="code")
        assert "verification_failed" in heard.result
        yield mode("submit", name="plan", artifact=PLAN)
        heard = yield mode("set", name="code")
        assert "approval_required" in heard.result
        world.modegate("approve", cwd=repo)
        heard = yield mode("set", name="code")
        assert succeeded(heard) and "warning" not in heard.result, heard.result
        yield write(repo / "test_double.py", "x = 1\n")

    world.modegate("start", "feature", cwd=repo)
    play(script)
    assert (repo / "test_double.py").exists()


def test_guidance_reaches_the_model(play, world, repo):
    def script(heard):
        assert "Count the okapis first." in heard.everything
        yield shell("ls")

    (repo / ".modegate/modes").mkdir()
    (repo / ".modegate/modes/census.md").write_text(
        "---\nmode: {description: Count, default_action: allow}\n---\nCount the okapis first.\n"
    )
    world.modegate("mode", "census", cwd=repo)
    play(script)


def test_g1_a_subagent_is_governed(play, world, repo):
    refusals = []

    def subagent(heard):
        heard = yield write(repo / "by_subagent.txt", "x\n")
        refusals.append(heard.result)

    def script(heard):
        yield delegate("OKAPI write a file")

    world.model.on("OKAPI", subagent)
    world.modegate("mode", "plan", cwd=repo)
    play(script)
    assert "plan mode does not allow" in refusals[0]
    assert not (repo / "by_subagent.txt").exists()


def test_g7_a_damaged_store_denies(play, world, repo):
    def script(heard):
        heard = yield write(repo / "unchecked.txt", "x\n")
        assert "modegate abort" in heard.result

    world.modegate("mode", "code", cwd=repo)
    (world.state_home / "journal.db").write_bytes(b"not a database" * 500)
    play(script)
    assert not (repo / "unchecked.txt").exists()


def test_g9_with_no_run_open_nothing_is_refused(play, repo):
    def script(heard):
        yield write(repo / "free.txt", "x\n")

    play(script)
    assert (repo / "free.txt").exists()


def test_a_mode_that_an_agent_sets_governs_its_own_session(play, repo):
    def script(heard):
        heard = yield mode("set", name="explore")
        assert succeeded(heard), heard.result
        heard = yield write(repo / "refused.txt", "x\n")
        assert "explore mode does not allow" in heard.result

    play(script)
    assert not (repo / "refused.txt").exists()
