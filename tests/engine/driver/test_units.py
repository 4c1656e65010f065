"""`parallel: true`: units are built at once, each in a worktree of its own."""

import json
import os
import pty
import re
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from orchestrator.journal import events
from orchestrator.journal.home import state_home
from tests.support import units
from tests.support.driver import MODEGATE, eventually, step, submit
from tests.support.project import cli, code_of, ok
from tests.support.units import WRITE, left_behind, merged, started, unit

pytestmark = pytest.mark.slow
TOOL = 'modegate tool --session "$MODEGATE_SESSION"'
SEALED = {"end": {**step("look", "code"), "gates": ["seal"]}}


def beside(other):
    """It ends only if the other's agent is at work at the same time."""
    return f'touch "$STAGE/$U.began"; await {other}.began; {WRITE}'


def texts(project, *names):
    return [(project.root / name).read_text() for name in names]


def test_units_are_built_at_once_and_merged_into_one_sealed_change(stage, project):
    shared = {"d": unit("d", writes=["notes/*.txt"]), "e": unit("e", writes=["notes/e*.txt"])}
    plan = [unit("a"), unit("b"), unit("c", "a", "b"), *shared.values()]
    units.begin(stage, plan, "true", later=SEALED)
    before = [project.git(*asked) for asked in (["ls-files", "-s"], ["for-each-ref"])]
    done = units.drive(
        stage,
        *("--jobs", "3"),
        a=f"{beside('b')}; await d.cwd",
        b=f"{beside('a')}; await d.cwd",
        c="cat a.txt b.txt > c.txt",
        d="mkdir notes; echo d > notes/e.txt",
        e="echo e >> notes/e.txt",
    )
    assert done.code == 0, done.out + done.err
    assert texts(project, "c.txt", "notes/e.txt") == ["a\nb\n", "d\ne\n"]
    assert sorted(merged(stage)) == list("abcde") and units.most_at_once(stage) == 3
    folders = {(stage.folder / f"{name}.cwd").read_text().strip() for name in "abcde"}
    assert len(folders - {str(project.root)}) == 5
    assert "code: unit c merged" in done.out and "code, unit a: gate check passed" in done.out
    agents = {f"agent:{data['session']}" for data in stage.exits() if data["step"] == "code"}
    assert len(agents) == 5 and agents <= {e.actor for e in project.events("author.noted")}
    assert [project.git(*asked) for asked in (["ls-files", "-s"], ["for-each-ref"])] == before
    assert not left_behind(stage) and cli("verify").code == 0
    project.commit()
    assert cli("verify", "--seal", f".modegate/seals/{stage.id}.json").code == 0


def test_a_unit_that_fails_strays_or_conflicts_is_reworked_and_no_other(stage, project):
    project.write({"both.txt": "old\n"})
    plan = [unit(name) for name in ("good", "fails", "strays", "idle")]
    units.begin(stage, [*plan, unit("late", writes=["late.txt", "both.txt"])], "! grep wrong *.txt")
    done = units.drive(
        stage,
        *("--jobs", "5"),
        fails="if [ $TRY = 1 ]; then echo wrong > fails.txt; else sed -i s/wrong/ok/ fails.txt; fi",
        strays=f"{WRITE}; [ $TRY != 1 ] || {{ echo mine > good.txt; rm calc.py; }}",
        idle=f"[ $TRY = 1 ] || {WRITE}",
        # A person edits the same line in the run's own worktree meanwhile.
        late=f"""if [ $TRY = 1 ]; then {WRITE}; echo late > both.txt
            echo person > '{project.root}/both.txt'; else echo late >> both.txt; fi""",
    )
    assert done.code == 0, done.out + done.err
    assert sorted(started(stage)) == sorted(["good", *["fails", "strays", "idle", "late"] * 2])
    found = texts(project, "good.txt", "fails.txt", "late.txt", "both.txt")
    assert found == ["good\n", "ok\n", "late\n", "person\nlate\n"]
    assert (project.root / "calc.py").exists() and not left_behind(stage)
    again = {e.unit: e.log for e in project.events("agent.started") if e.attempt == 2}
    told = {
        name: Path(state_home(), log).with_suffix(".prompt").read_text()
        for name, log in again.items()
    }
    assert re.search(r"(?m)^\d\d:\d\d:\d\d  check: running$", done.err)
    assert "check failed" in told["fails"] and "none of the files of unit idle" in told["idle"]
    assert "Modegate has put these files back: calc.py, good.txt" in told["strays"]
    assert not re.search("Undo|adopts", told["strays"])
    assert "code, unit fails:   fails.txt:wrong\n" in done.out
    assert "conflicts with what was changed since it began, in both.txt" in told["late"]
    assert cli("verify").code == 0


def test_a_unit_that_gives_up_loses_nothing_and_can_go_on_in_place(stage, project):
    units.begin(stage, [unit("a"), unit("b"), unit("c", "a")], "! grep wrong *.txt", attempts=1)
    done = units.drive(stage, a="await b.cwd; echo wrong > a.txt")
    assert done.code == 1 and "Unit a of step code failed after 1 attempt" in done.out
    assert merged(stage) == ["b"] and not (project.root / "a.txt").exists()
    assert not left_behind(stage) and cli("verify").code == 0

    done = units.drive(stage, "--jobs", "1", a="sed -i s/wrong/ok/ a.txt")
    assert done.code == 0, done.out + done.err
    assert started(stage) == ["a", "b", "a", "c"] and texts(project, "a.txt") == ["ok\n"]
    assert (stage.folder / "c.cwd").read_text().strip() == str(project.root)
    assert cli("verify").code == 0


def test_the_person_and_the_next_agent_are_told_of_work_that_is_kept(stage, project):
    plan = [unit("a"), unit("b"), unit("c", "a"), unit("d")]
    units.begin(stage, plan, "! grep wrong *.txt", attempts=1)
    done = units.drive(stage, a="await d.cwd; echo wrong > a.txt")
    assert "code, unit a: agent started: command, attempt 1" in done.out
    assert "kept for a resume: the work on a." in done.out
    states = {"a": "kept", "b": "merged", "c": "pending", "d": "merged"}
    assert project.status()["steps"][1]["units"] == states
    assert "Units whose work is kept, and not merged yet: a" in cli("status").out

    assert units.drive(stage, a="exit 1").code == 1
    units.drive(stage, a="exit 1")  # this driver has not seen the gate fail
    last = project.events(events.AgentStarted.TYPE)[-1]
    told = Path(state_home(), last.log).with_suffix(".prompt").read_text()
    assert "Go on from them: a.txt" in told and "check failed" in told


def test_the_steps_gates_judge_the_merged_result(stage, project):
    gates = [{"name": "whole", "run": "grep -q mended b.txt", "recheck": False}]
    units.begin(stage, [unit("a"), unit("b")], gates=gates)
    done = units.drive(stage, default=f'if [ "$U" ]; then {WRITE}; else echo mended >> b.txt; fi')
    assert done.code == 0, done.out + done.err
    assert started(stage) == ["a", "b", None] and texts(project, "b.txt") == ["b\nmended\n"]


def test_a_person_can_adopt_what_a_unit_changed_beyond_its_files(stage, project):
    units.begin(stage, [unit("a"), unit("b")], attempts=1)
    a = f"{WRITE}; echo more >> README.md"
    done = units.drive(stage, a=a, b=f"await a.cwd; sleep 0.5; {WRITE}")
    assert done.code == 1 and "Adopt changes to 1 file, in unit a" in done.out
    assert "README.md: not among this unit's files" in done.out
    project.approve()
    assert stage.resume().code == 0
    assert started(stage) == ["a", "b"] and texts(project, "README.md") == ["# Calc\nmore\n"]


def test_nobody_is_offered_to_adopt_changes_that_were_undone(stage, project):
    units.begin(stage, [unit("a"), unit("b")], attempts=2)
    done = units.drive(stage, a=f"[ $TRY = 1 ] || exit 1; {WRITE}; echo more >> README.md")
    assert done.code == 1 and "Adopt" not in done.out and not project.status()["requests"]
    assert re.findall("code, unit a:   (.*)", done.out) == [
        "README.md: not among this unit's files"
    ]
    assert units.drive(stage).code == 0  # this driver reads the old failure from the record
    last = [e for e in project.events(events.AgentStarted.TYPE) if e.unit == "a"][-1]
    told = Path(state_home(), last.log).with_suffix(".prompt").read_text()
    assert "README.md: not among" in told and not re.search("Undo|adopts", told)


def test_agents_and_gates_find_the_units_code_through_an_editable_install(stage, project):
    project.write({".gitignore": ".venv/\nnode_modules/\n", "src/lib.py": "", "web/index.js": "1"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.root / ".venv"])
    [packages] = project.root.glob(".venv/lib/*/site-packages")
    (packages / "lib.pth").write_text(f"{project.root}/src\n")
    (project.root / "node_modules").mkdir()
    (project.root / "node_modules/web").symlink_to("../web")
    check = ".venv/bin/python -c 'import lib; lib.new' && grep -q 2 node_modules/web/index.js"
    named = {**unit("a", writes=["src/lib.py", "web/index.js"]), "tests": ["test_calc.py"]}
    units.begin(stage, [named, unit("b", "a")], check)
    a = f"""echo 'new = 1' > src/lib.py; echo 2 > web/index.js; {check} || exit 7
        echo elsewhere | tee .venv/lib/*/site-packages/lib.pth
        {TOOL} '{{"operation": "verify"}}' > "$STAGE/verified"
        {TOOL} '{{"operation": "diff"}}' > "$STAGE/diff"
        cp '{project.root}/src/lib.py' "$STAGE/meanwhile" """
    done = units.drive(stage, a=a)
    assert done.code == 0, done.out + done.err
    assert json.loads((stage.folder / "verified").read_text())["success"]
    assert "+new = 1" in (stage.folder / "diff").read_text()
    assert (stage.folder / "meanwhile").read_text() == "" and started(stage) == ["a", "b"]
    assert (packages / "lib.pth").read_text() == f"{project.root}/src\n"


def test_g1_each_agent_is_held_to_its_own_files_and_worktree(stage, project):
    units.begin(stage, [unit("a"), unit("b")])
    stage.cast(code=units.scripts(f"await go; {WRITE}"))
    with stage.spawn("--resume", stage.id, "--agent-command", stage.command) as driver:
        eventually(lambda: (stage.folder / "b.cwd").exists())
        a, b = project.events(events.AgentStarted.TYPE)
        agent = project.session(b.session)

        def verdict(folder, name):
            return agent.decide("write_file", {"file_path": f"{folder}/{name}", "content": ""})

        assert verdict(b.root, "b.txt").verdict == "allow"
        assert verdict(b.root, "a.txt").verdict != "allow"
        for elsewhere in (a.root, project.root):
            denied = verdict(elsewhere, "b.txt")
            assert denied.verdict == "deny" and f"your own: {b.root}" in denied.reason
        assert "Open unit, 2 of 2: b." in " ".join(ok(agent.mode("current")).output["notes"])
        assert cli("verify").code == 0
        (stage.folder / "go").touch()
        output = driver.communicate()[0]
    assert driver.returncode == 0, output
    assert "none would be decided differently" in cli("replay").out


@pytest.mark.parametrize("ending", ["ctrl-c", "kill", "kill and abort"])
def test_no_worktree_outlasts_a_stopped_run_and_no_work_is_lost(stage, project, ending):
    units.begin(stage, [unit("a"), unit("b")])
    half = 'if [ $TRY = 1 ]; then echo half > $U.txt; touch "$STAGE/$U.half"; sleep 60'
    stage.cast(code=units.scripts(f"{half}; else echo rest >> $U.txt; fi"))
    with stage.spawn("--resume", stage.id, "--agent-command", stage.command) as driver:
        eventually(lambda: len(list(stage.folder.glob("*.half"))) == 2)
        driver.send_signal(signal.SIGTERM if ending == "ctrl-c" else signal.SIGKILL)
        driver.communicate()
    assert not list(project.root.glob("?.txt"))
    if ending == "ctrl-c":
        assert driver.returncode == 130 and not left_behind(stage)
    if ending == "kill and abort":
        assert cli("abort").code == 0
    else:
        assert stage.resume().code == 0
        assert texts(project, "a.txt", "b.txt") == ["half\nrest\n"] * 2
    eventually(lambda: not left_behind(stage))


def test_the_board_shows_each_unit_and_the_terminals_ctrl_c_keeps_their_work(stage, project):
    units.begin(stage, [unit("left"), unit("right"), unit("last", "left")])
    stage.cast(code=units.scripts(f'{WRITE}; touch "$STAGE/$U.half"; sleep 60'))
    ours, theirs = pty.openpty()
    command = [*MODEGATE, "run", "--resume", stage.id, "--agent-command", stage.command]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)

    def read_until(*patterns):
        screen = b""
        while not all(re.search(pattern, screen) for pattern in patterns):
            assert select.select([ours], [], [], 60)[0], screen
            screen += os.read(ours, 4096)

    environment = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(command, env=environment, process_group=0, **streams) as driver:
        try:
            read_until(rb"0 of 3 units done", rb"    left .*attempt 1", rb"    right .*attempt 1")
            eventually(lambda: len(list(stage.folder.glob("*.half"))) == 2)
            assert "worktrees of their own: left, right" in cli("status").out
            os.killpg(driver.pid, signal.SIGINT)
            read_until(rb"kept for a resume: the work on left, right")
            assert driver.wait(30) == 130 and not left_behind(stage)
        finally:
            driver.kill()
            os.close(ours)
            os.close(theirs)


def test_a_unit_that_changes_a_manifest_works_alone_in_the_runs_worktree(stage, project):
    units.begin(stage, [unit("a"), unit("b", writes=["b.txt", "package.json"]), unit("c")])
    assert units.drive(stage).code == 0
    assert started(stage) == ["a", "c", "b"] and sorted(merged(stage)) == ["a", "c"]
    assert (stage.folder / "b.cwd").read_text().strip() == str(project.root)
    assert cli("verify").code == 0


def test_a_run_in_a_worktree_builds_its_units_beside_it(stage, project):
    units.begin(stage, plan := [unit("a"), unit("b")])
    assert cli("abort").code == 0
    planner = submit("plan", {"goal": "Build it", "units": plan})
    code = units.scripts(a=beside("b"), b=beside("a"))
    done = stage.run("flow", "--worktree", "--json", plan=planner, code=code)
    assert done.code == 0, done.out + done.err
    root = Path(json.loads(done.out.splitlines()[-1])["data"]["root"])
    assert [(root / name).read_text() for name in ("a.txt", "b.txt")] == ["a\n", "b\n"]
    assert list(root.parent.iterdir()) == [root] and not project.git("status", "-s").strip()


def test_a_session_takes_the_units_one_by_one(stage, project):
    units.begin(stage, [unit("a"), unit("b")])
    project.edit({"a.txt": "a"})
    assert code_of(project.agent.mode("clear")) == "step_not_ready"
    project.edit({"b.txt": "b"})
    ok(project.agent.mode("clear"))
