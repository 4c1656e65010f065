import fcntl
import json
import os
import shlex
import signal
import subprocess
import sys
import time

import pytest

from orchestrator.gates.commands import process
from orchestrator.gates.commands.process import MAX_OUTPUT, Runner, excerpt
from orchestrator.gates.protocol import CannotCheck

PYTHON = f"{shlex.quote(sys.executable)} -IS"
SHOW = f"{PYTHON} -c 'import sys, json; print(json.dumps(sys.argv[1:]))'"
NAMES = ["a b.py", "$(touch ran).py", "`touch ran`", 'it\'s "x".py', "*", "a;b\nc", "{report}"]
# Holds a lock for as long as it lives, so a test can tell that it has ended.
HOLDER = """\
import fcntl, os, sys, time
if sys.argv[1] == "daemon":
    os.setsid()
lock = open("lock", "w")
fcntl.flock(lock, fcntl.LOCK_EX)
open("ready", "w").close()
time.sleep(60)
"""


def holder(folder, kind):
    (folder / "holder.py").write_text(HOLDER)
    return f"{PYTHON} holder.py {kind} & until [ -e ready ]; do sleep 0.02; done"


def is_held(folder):
    with open(folder / "lock") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def soon(condition):
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def arguments(folder, text, **placeholders):
    done = Runner(folder).run(f"{SHOW} {text}", timeout=30, placeholders=placeholders)
    return json.loads(done.output)


def test_a_command_reports_its_code_and_both_streams(tmp_path):
    runner = Runner(tmp_path, env={"A": "1", "B": "1"})
    done = runner.run("cat; echo $A$B; echo err >&2; exit 3", timeout=30, env={"B": "2"})
    assert (done.exit_code, done.output) == (3, "12\nerr\n")
    assert runner.run("kill -9 $$", timeout=30).exit_code == 137


def test_file_names_are_arguments_and_never_shell_text(tmp_path):
    names = [*NAMES, *NAMES, "-x", "@options"]
    assert arguments(tmp_path, "{changed}", changed=names, report="r") == [
        *names[:-2],
        "./-x",
        "./@options",
    ]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("text", ["--to={report}", '"--to={report}"', "--to='{report}'"])
def test_a_placeholder_may_be_quoted(tmp_path, text):
    assert arguments(tmp_path, text, report="$(x) 'y") == ["--to=$(x) 'y"]


def test_other_braces_stay_as_written(tmp_path):
    text = r"'{print $1}' {other} ${report} \{report} {changed} \' {report} # it's {report}"
    found = arguments(tmp_path, text, report="a b", changed=[])
    assert found == ["{print $1}", "{other}", "{report}", "'", "a b"]


def test_a_name_that_a_second_shell_would_run_is_refused(tmp_path):
    with pytest.raises(CannotCheck, match="take the quotes off"):
        Runner(tmp_path).run("sh -c 'echo {changed}'", timeout=30, placeholders={"changed": NAMES})
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("kind", ["child", "daemon"])
def test_nothing_outlives_a_command(tmp_path, kind):
    assert Runner(tmp_path).run(holder(tmp_path, kind), timeout=30).exit_code == 0
    assert not is_held(tmp_path)


def test_a_daemon_that_cannot_be_ended_does_not_hold_the_gate(tmp_path, monkeypatch):
    *python, script = process.SUPERVISOR
    as_on_macos = (
        "import ctypes, runpy, sys; sys.platform = 'darwin'; "
        f"runpy.run_path({script!r}, run_name='__main__')"
    )
    monkeypatch.setattr(process, "SUPERVISOR", (*python, "-c", as_on_macos))
    done = Runner(tmp_path).run(f"{holder(tmp_path, 'daemon')}; echo $!", timeout=30)
    assert is_held(tmp_path)
    os.kill(int(done.output), signal.SIGKILL)


@pytest.mark.parametrize("kind", ["child", "daemon"])
def test_a_timeout_ends_every_process(tmp_path, kind):
    command = f"trap '' TERM; {holder(tmp_path, kind)}; echo stuck here; sleep 60"
    with pytest.raises(CannotCheck, match=r"(?s)timed out after 2s.*stuck here"):
        Runner(tmp_path).run(command, timeout=2)
    assert not is_held(tmp_path)


def test_killing_modegate_ends_the_command(tmp_path):
    code = "import sys; from orchestrator.gates.commands.process import *; "
    code += "Runner(Path('.')).run(sys.argv[1], timeout=60)"
    argv = [sys.executable, "-c", code, f"{holder(tmp_path, 'daemon')}; sleep 60"]
    with subprocess.Popen(argv, cwd=tmp_path) as engine:
        assert soon((tmp_path / "ready").exists)
        engine.kill()
    assert soon(lambda: not is_held(tmp_path))


def test_a_deadline_caps_the_timeout_and_progress_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(process, "_HEARTBEAT", 0.05)
    told = []
    runner = Runner(tmp_path, deadline=time.monotonic() + 0.5, progress=told.append)
    with pytest.raises(CannotCheck, match="run the gates again"):
        runner.run("sleep 60", timeout=60)
    assert "`sleep 60` is still running" in told[0]


def test_a_missing_program_is_an_error(tmp_path):
    with pytest.raises(CannotCheck, match=r"(?s)could not run.*not found"):
        Runner(tmp_path).run("no-such-program-here", timeout=30)


def test_standard_output_can_go_to_a_file(tmp_path):
    runner, file = Runner(tmp_path), tmp_path / "the out"
    done = runner.run("echo {a}; echo err >&2", timeout=30, placeholders={"a": "1"}, stdout=file)
    assert (done.output, file.read_text()) == ("err\n", "1\n")
    with pytest.raises(CannotCheck, match=r"(?s)^`echo 42; exit 127` could not run.*\n42$"):
        runner.run("echo 42; exit 127", timeout=30, stdout=file)


def test_the_sandbox_wraps_the_shell(tmp_path):
    runner = Runner(tmp_path, sandbox=lambda folders: ["env", f"OPEN={folders[0]}"])
    assert runner.run("echo $OPEN", timeout=30, writable=[tmp_path]).output == f"{tmp_path}\n"


def test_output_is_bounded_and_its_excerpt_is_short(tmp_path):
    command = r"printf '\033[31mError: first\033[0m\n'; yes | head -c 9000000; printf 'last \377'"
    output = Runner(tmp_path).run(command, timeout=60).output
    assert len(output) < MAX_OUTPUT + 100
    lines = excerpt(output)
    assert (lines[0], lines[-1], len(lines)) == ("Error: first", "last \ufffd", 12)
