"""Opening and closing a run, and finding the one that governs a caller."""

import os
import shutil
from pathlib import Path

import pytest

from orchestrator import Orchestrator
from orchestrator.engine.run import markers, members, recovery
from orchestrator.engine.run.closing import close
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.members import Caller
from orchestrator.engine.run.opening import MAX_TASK, Opening
from orchestrator.engine.run.pinned_gates import detour_gates, gate_names, obstacles
from orchestrator.errors import BadInput, Refused, StoreDamaged, StoreError
from orchestrator.journal import events
from orchestrator.journal.home import state_home
from orchestrator.policy import sandbox
from orchestrator.worktree.tree import Worktree
from tests.support.project import ok
from tests.support.runs import PERSON, WRITES, command, in_memory


@pytest.fixture
def engine(project):
    with Engine(project.root) as engine:
        yield engine


def opening(engine, **options):
    snapshot = engine.catalog().for_mode("explore")
    return Opening(engine, snapshot, PERSON, "api", mode="explore", **options)


def test_an_engine_needs_a_folder(tmp_path):
    with pytest.raises(BadInput, match="is not a folder"):
        Engine(tmp_path / "absent")


def test_a_run_is_kept_in_the_state_folder_that_was_given(project, tmp_path):
    with Orchestrator(project.root, home=tmp_path / "elsewhere") as other:
        other.set_mode("explore")
        assert other.status()["mode"] == "explore"
    assert project.status()["run"] is None
    assert not os.path.exists(state_home())


def test_a_run_notes_the_commit_and_the_files_that_were_already_changed(project, engine):
    project.write({"calc.py": "changed\n"})
    started = opening(engine, task="TOKEN=hunter22hunter22 \ud800").open().started
    assert (started.commit, started.dirty) == (project.git("rev-parse", "HEAD"), ["calc.py"])
    assert "hunter22" not in started.task and started.task.endswith("?")


def test_a_task_has_a_limit(engine):
    opening(engine, task=" " * MAX_TASK)
    with pytest.raises(BadInput, match="Put it in a file"):
        opening(engine, task=" " * (MAX_TASK + 1))


def test_a_run_does_not_start_without_the_sandbox_that_it_asks_for(project, engine, monkeypatch):
    monkeypatch.setattr(sandbox, "probe", lambda: "There is no sandbox here.")
    opening(engine)
    project.define(config={"sandbox": True})
    with pytest.raises(Refused, match="no sandbox here"):
        opening(engine)


@pytest.mark.parametrize("session", [None, "agent"])
def test_of_two_runs_that_open_at_once_the_second_is_refused_and_leaves_nothing(engine, session):
    owner = session and Caller(session, str(engine.root))
    first, second = opening(engine, owner=owner), opening(engine, owner=owner)
    first.open()
    with pytest.raises(Refused, match=rf"Run {first.id} \(a bare mode\) is still open"):
        second.open()
    assert list(markers.all_marked(engine.home)) == [first.id]
    assert not engine.scratch(second.id).exists()


def test_a_replaced_run_is_finished_and_governs_no_more(engine):
    first = opening(engine).open()
    second = opening(engine, replaces=[first.id]).open()
    assert engine.store.run(first.id).state == "finished"
    assert list(markers.all_marked(engine.home)) == [second.id]
    assert not engine.scratch(first.id).exists()


def test_g7_no_run_opens_over_a_lost_one(engine):
    markers.mark(engine.home, "lost", str(engine.root))
    for attempt in (opening(engine).open, engine.open_rows):
        with pytest.raises(StoreDamaged, match="run lost is open here"):
            attempt()


def test_a_marker_that_outlived_its_run_is_removed(project, engine):
    run = opening(engine).open()
    project.abort()
    markers.mark(engine.home, run.id, str(engine.root))
    assert engine.member(Caller("agent", str(engine.root))) is None
    assert markers.all_marked(engine.home) == {}


def test_a_closed_run_takes_no_more_events_and_is_not_closed_twice(project, engine):
    run = opening(engine).open()
    project.abort()
    with pytest.raises(Refused, match="already aborted"), engine.ledger.writing(run.id):
        pass
    for name in (run.id, "unknown"):
        with pytest.raises(Refused, match="already closed"), engine.store.transaction():
            close(engine.store, name, "finished", PERSON, "", "api")
    assert engine.find().id == engine.find(run.id[:6]).id == run.id


def test_g8_what_was_not_committed_is_not_remembered(engine):
    run, noted = opening(engine).open().id, events.AuthorNoted(step="explore")
    with pytest.raises(ZeroDivisionError), engine.ledger.writing(run) as entry:
        entry.add("agent:first", noted)
        raise ZeroDivisionError
    assert engine.ledger.load(run).authors == set()
    with pytest.raises(ZeroDivisionError), engine.store.transaction():
        with engine.ledger.writing(run) as entry:
            entry.add("agent:second", noted)
        raise ZeroDivisionError
    assert engine.ledger.load(run).authors == set()


def test_g7_a_run_with_no_events_is_damage(engine):
    opening(engine).open()
    with pytest.raises(StoreDamaged, match="no first event"):
        engine.ledger.load("unknown")


def test_g5_a_session_cannot_be_named_like_anothers_subagent():
    actors = [Caller("a", ".", agent="b"), Caller("a/b", "."), Caller("a%2Fb", ".")]
    assert len({caller.actor for caller in actors}) == 3
    assert actors[0].lineage == ["agent:a", "agent:a/b"]


def test_a_session_joins_once_by_its_project_wherever_it_stands(project, engine, tmp_path):
    run = opening(engine).open()
    caller = Caller("agent", str(tmp_path), agent="sub", project_dir=str(project.root))
    assert engine.member(caller).row.id == engine.member(caller).row.id == run.id
    assert [event.actor for event in project.events("session.joined")] == ["agent:agent"]
    assert "agent" in markers.all_marked(engine.home)[run.id]


def test_a_sessions_own_mode_gives_way_to_its_worktrees_run_and_to_no_others(
    project, engine, tmp_path
):
    ok(project.agent.mode("set", name="explore"))
    (elsewhere := tmp_path / "elsewhere").mkdir()
    with Orchestrator(elsewhere) as other:
        other.set_mode("ask")
    assert engine.member(Caller("agent", str(elsewhere))).mode == "explore"
    ok(project.reviewer.mode("start", name="feature"))
    assert engine.member(Caller("agent", str(elsewhere))).mode == "plan"


def test_g1_a_session_that_is_new_to_a_restored_journal_restores_every_marker(project, engine):
    ok(project.agent.mode("set", name="explore"))
    before = markers.all_marked(engine.home)
    shutil.rmtree(markers.marker_folder(engine.home))
    assert members.member_of(engine.store, Caller("new", str(project.root))) is None
    assert markers.all_marked(engine.home) == before


def test_g7_recovery_releases_this_worktree_and_no_other(engine, tmp_path):
    other = tmp_path / "other"
    for run, key in [("here", engine.root), ("here", "s1"), ("own", "s2"), ("other", other)]:
        markers.mark(engine.home, run, str(key))
    markers.mark(engine.home, "other", "s3")
    said = recovery.recover(engine, "It was lost", PERSON, "cli")
    assert "here" in said and "own" in said and "damaged journal is kept" not in said
    assert list(markers.all_marked(engine.home)) == ["other"]
    record = engine.ledger.load(engine.find().id)
    assert (record.outcome, record.task) == ("aborted", "It was lost")


def test_g7_with_nothing_to_release_the_journals_error_stands(engine):
    with pytest.raises(StoreError, match=r"^The disk is full\.$"):
        recovery.release(engine, StoreError("The disk is full."))


@pytest.mark.parametrize("closed_since", [False, True])
def test_g7_a_release_is_recorded_once_before_the_next_run_opens(engine, closed_since):
    run = opening(engine).open()
    recovery.release(engine, StoreError("The disk is full."))
    with engine.store.transaction():
        members.restore_markers(engine.store)
        if closed_since:
            close(engine.store, run.id, "aborted", PERSON, "", "cli")
    assert markers.all_marked(engine.home) == {}
    opening(engine).open()
    assert engine.store.run(run.id).state == "aborted"
    assert not markers.is_released(engine.home, run.id)
    assert not engine.scratch(run.id).exists()


def test_a_workflow_pins_its_detours_gates_and_no_skipped_one(tmp_path):
    modes = {
        "work": {"detours": ["aside"], "verify": [command("both"), "lint"]},
        "aside": {"verify": [command("both"), command("extra")]},
    }
    run = in_memory(tmp_path, modes, {"work": {}}, config="gates: {lint: {skip: Not here}}")
    assert (gate_names(run), detour_gates(run)) == ({"both", "extra"}, {"extra"})


def test_a_bare_mode_goes_without_a_seal_but_never_without_an_authors_command(project):
    modes = {"work": {**WRITES, "verify": ["seal", "scope", command("own", "no-such-program")]}}
    bare, flow = in_memory(project.root, modes), in_memory(project.root, modes, {"work": {}})
    found = obstacles(bare.snapshot, project.root)
    assert found["seal"] == "Only a workflow is sealed." and not {"own", "scope"} & set(found)
    assert "seal" not in obstacles(flow.snapshot, project.root)
    outside = obstacles(bare.snapshot, Path(project.root).parent)
    assert "no git repository" in outside["scope"] and "own" not in outside


def test_g7_a_run_whose_files_cannot_be_read_does_not_start_without_them(engine, monkeypatch):
    monkeypatch.setattr(Worktree, "dirty", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        opening(engine, id="r1")
    assert not engine.scratch("r1").exists()


def test_g8_events_are_not_kept_if_the_hooks_position_cannot_be(engine, monkeypatch):
    run = opening(engine).open().id
    monkeypatch.setattr(engine.store, "save_position", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError), engine.ledger.writing(run) as entry:
        entry.add("agent:first", events.AuthorNoted(step="explore"))
    assert engine.ledger.load(run).authors == set()
