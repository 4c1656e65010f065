"""An open run stays with its worktree, whatever becomes of the folder's path."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from orchestrator import Orchestrator
from orchestrator.engine.run.status import prompt_text
from orchestrator.errors import BadInput
from orchestrator.hosts.server.mcp_server import ModeServer
from orchestrator.journal.home import state_home
from tests.hosts.server.test_server import call_mode, through_hook
from tests.support.driver import MODES
from tests.support.gates import git
from tests.support.hosts.payloads import Session, damage_store
from tests.support.project import APPROVE, CHANGE, Project, cli, code_of, ok
from tests.support.released import in_place

pytestmark = pytest.mark.slow

FORBIDDEN = {"file_path": "calc.py", "content": ""}


def rename(old):
    return old.rename(old.with_name("renamed"))


def move_far(old):
    """To where nothing would look for it."""
    new = old.parent / "far" / "away" / "moved"
    new.parent.mkdir(parents=True)
    return old.rename(new)


def copy(old):
    subprocess.run(["cp", "-a", old, old.with_name("copy")], check=True)
    return old.with_name("copy")


def copy_and_delete(old):
    new = copy(old)
    shutil.rmtree(old)
    return new


def leave_link(old):
    new = move_far(old)
    old.symlink_to(new)
    return new


def remove_tags(root):
    (tag,) = (root / ".git").glob("modegate-run-*")
    tag.unlink()


def untag_and_move(old):
    remove_tags(old)
    return move_far(old)


def status_in(folder):
    os.chdir(folder)
    return cli("status", "--json").json


def is_governed(folder, session="new"):
    return Session("claude-code", folder, session).verdict("Write", FORBIDDEN) == "deny"


def moves(run):
    events = cli("export", run).out.splitlines()
    return [line for line in events if '"run.relocated"' in line]


def assert_verifies(run):
    verified = cli("verify", run)
    assert verified.code == 0, verified.out + verified.err


@pytest.fixture
def planning(project, tmp_path):
    """The id of a run in plan mode. This process then leaves, so it gives no hint of a move."""
    project.set_mode("plan")
    run = project.status()["run"]
    os.chdir(tmp_path)
    return run


def test_g11_a_run_seals_after_its_folder_is_renamed(project):
    run = project.reach("code")
    project.root = rename(project.root)
    assert cli("status", "--json").json["run"] == run
    for path, verdict in (("calc.py", "allow"), (".modegate/config.yaml", "deny")):
        write = {"file_path": str(project.root / path), "content": ""}
        assert project.agent.decide("write_file", write).verdict == verdict
    assert project.agent.decide("write_file", {"file_path": "README.md"}).verdict != "allow"
    project.edit(CHANGE)
    ok(project.agent.mode("set", name="review"))
    project.root = project.root.rename(project.root.with_name("again"))
    ok(project.reviewer.mode("submit", name="verdict", artifact=APPROVE))
    ok(project.agent.mode("set", name="security"))
    ok(project.agent.mode("clear"))
    assert not list((project.root / ".git").glob("modegate-run-*"))
    project.commit()
    assert cli("verify", "--seal", f".modegate/seals/{run}.json").code == 0
    assert_verifies(run)
    assert [e.root for e in project.events("run.relocated")][-1:] == [str(project.root)]


@pytest.mark.parametrize(
    ("move", "first"),
    [
        (move_far, "hook"),
        (move_far, "status"),
        (move_far, "status line"),
        (copy_and_delete, "hook"),
        (leave_link, "status"),
        (untag_and_move, "hook"),
    ],
)
def test_g1_whoever_comes_first_finds_the_run_in_its_new_place(project, planning, move, first):
    new = move(project.root)
    if first == "hook":
        assert is_governed(new)
    elif first == "status line":
        assert prompt_text(str(new)) == "[plan]"
    assert status_in(new)["run"] == planning
    assert is_governed(new, "another")
    (moved,) = moves(planning)
    assert str(new) in moved
    assert_verifies(planning)


def test_g1_a_run_follows_a_move_to_another_file_system(project, planning):
    if not os.path.isdir("/dev/shm") or os.stat("/dev/shm").st_dev == project.root.stat().st_dev:
        pytest.skip("There is no second file system.")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as other:
        new = Path(shutil.move(project.root, other))
        assert is_governed(new)
        remove_tags(new)
        assert is_governed(move_far(new), "another")


def test_g1_a_run_follows_the_rename_of_a_folder_above(tmp_path):
    with Project(tmp_path / "above" / "repo") as project:
        project.set_mode("plan")
        rename(tmp_path / "above")
        assert project.agent.decide("write_file", FORBIDDEN).verdict == "deny"
        assert [e.root for e in project.events("run.relocated")] == [f"{tmp_path}/renamed/repo"]


def test_g6_a_host_that_still_names_the_old_path_is_governed_at_the_new(project, planning):
    joined = Session("claude-code", project.root, "joined")
    assert joined.shell("ls") is None
    server = ModeServer(state_home(), str(project.root)).server
    new = rename(project.root)
    for session in (joined, Session("claude-code", project.root, "new")):
        assert session.shell("ls") is None
        assert session.shell("echo > calc.py") == "deny"
        for folder in (new, project.root):
            assert session.verdict("Write", {"file_path": str(folder / "calc.py")}) == "deny"
        current = through_hook(server, session, {"operation": "current"})
        assert current["output"]["active_mode"] == "plan"
    os.chdir(new)
    assert call_mode(server, {"operation": "current"})["output"]["active_mode"] == "plan"


def test_g9_a_copy_neither_shares_nor_steals_the_run(project, planning):
    twin = copy(project.root)
    assert not is_governed(twin)
    new = move_far(project.root)
    assert not is_governed(twin)
    assert status_in(twin)["run"] is None
    assert status_in(new)["run"] == planning
    assert len(moves(planning)) == 1


def test_the_original_takes_its_run_back_from_a_copy_that_stood_in(project, planning):
    twin = copy(project.root)
    new = untag_and_move(project.root)
    assert status_in(twin)["run"] == planning  # nothing showed that the original still existed
    assert is_governed(new)
    assert not is_governed(twin, "another")


def test_g1_deleting_the_git_folder_frees_nobody(project, planning):
    shutil.rmtree(project.root / ".git")
    git(project.root, "init", "-q")
    assert is_governed(project.root)


@pytest.mark.parametrize("move", [rename, move_far, copy_and_delete])
def test_g9_a_new_repository_at_the_old_path_has_runs_of_its_own(project, planning, move):
    new = move(project.root)
    with Project(project.root) as stranger:
        assert not is_governed(stranger.root)
        assert stranger.status()["run"] is None
        assert_verifies(planning)
        stranger.set_mode("explore")
        assert status_in(new)["run"] == planning
        assert stranger.status()["mode"] == "explore"
    assert_verifies(planning)


def test_a_run_comes_back_with_its_folder(project, planning):
    new = move_far(project.root)
    project.root.mkdir()
    assert not is_governed(project.root)
    project.root.rmdir()
    new.rename(project.root)
    assert is_governed(project.root)
    assert not moves(planning)
    new = rename(project.root)
    assert is_governed(new, "second")
    assert is_governed(new.rename(project.root), "third")
    assert len(moves(planning)) == 2
    assert_verifies(planning)


def test_two_folders_that_swap_names_keep_their_runs(project, planning, tmp_path):
    with Project(tmp_path / "other") as other:
        other.set_mode("explore")
    aside = move_far(project.root)
    other.root.rename(project.root)
    aside.rename(other.root)
    assert [status_in(each.root)["mode"] for each in (project, other)] == ["explore", "plan"]


def test_a_linked_worktree_keeps_its_run_and_a_copy_of_it_gets_none(project, tmp_path):
    linked, new = tmp_path / "linked", tmp_path / "far" / "moved"
    project.git("worktree", "add", "-q", str(linked))
    with Orchestrator(linked) as there:
        there.set_mode("plan")
    twin = copy(linked)
    new.parent.mkdir()
    project.git("worktree", "move", str(linked), str(new))
    assert [is_governed(each, each.name) for each in (twin, project.root, new)] == [0, 0, 1]
    main = rename(project.root)
    os.chdir(new)
    assert "git worktree repair" in cli("status").err
    git(main, "worktree", "repair", str(new))
    with Orchestrator(new) as there:
        assert code_of(there.session("agent").mode("verify")) == "approval_required"


def test_a_bare_mode_follows_outside_git(tmp_path):
    (old := tmp_path / "plain").mkdir()
    with Orchestrator(old) as plain:
        plain.set_mode("plan")
    assert not is_governed(copy(old))
    assert is_governed(move_far(old))


def test_the_mode_of_one_session_follows_and_governs_no_other(project):
    ok(project.agent.mode("set", name="plan"))
    new = move_far(project.root)
    assert not is_governed(new)
    assert status_in(new)["session"] == "agent"
    assert is_governed(new, "agent")


def test_g7_a_damaged_journal_still_refuses_in_the_new_place_until_an_abort(project, planning):
    damage_store(project)
    os.chdir(new := move_far(project.root))
    assert is_governed(new)
    assert cli("abort").code == 0
    assert not is_governed(new)


def test_g7_a_run_whose_folder_is_gone_says_so_and_can_be_aborted(project, planning):
    joined = Session("claude-code", project.root, "joined")
    assert joined.shell("ls") is None
    shutil.rmtree(project.root)
    assert "is gone" in joined.call("Bash", {"command": "ls"})["permissionDecisionReason"]
    with pytest.raises(BadInput, match="is gone"):
        project.start("feature")
    listed = cli("runs")
    assert (listed.code, planning in listed.out, "is gone" in listed.err) == (0, True, True)
    aborted = cli("abort", planning)
    assert (aborted.code, "is gone" in aborted.out) == (0, True)
    assert joined.shell("ls") is None
    assert_verifies(planning)


def test_g11_a_driven_run_goes_on_through_renames(project, tmp_path):
    steps = {"one": {"mode": "build", "gates": [{"name": "check", "run": "test -e done"}, "seal"]}}
    project.define(MODES, {"short": {"description": "One step", "steps": steps}})
    run = project.start("short")
    os.chdir(new := copy_and_delete(project.root))
    agent = f"touch done; mv '{new}' '{tmp_path}/last'"
    resumed = cli("run", "--resume", run, "--agent-command", agent)
    assert resumed.code == 0, resumed.out + resumed.err
    assert (tmp_path / "last" / ".modegate" / "seals" / f"{run}.json").exists()
    assert_verifies(run)


def test_g11_a_run_of_the_last_release_follows_once_it_has_been_seen(monkeypatch):
    with in_place("security", monkeypatch) as root:
        run = status_in(root)["run"]
        with Orchestrator(move_far(root)) as moved:
            ok(moved.session("agent").mode("clear"))
        assert len(moves(run)) == 1
        assert_verifies(run)
