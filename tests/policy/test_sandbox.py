"""The sandbox, with real bubblewrap and programs that the shell analysis cannot see into."""

import json
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from orchestrator.journal.home import state_home
from orchestrator.policy import sandbox
from orchestrator.policy.paths import RunPaths
from tests.support.hosts.script import shell
from tests.support.hosts.world import World, require

SETTINGS = {".claude/settings.json": "{}\n", "Makefile": "all:\n", "sub/a.txt": "a\n"}


@pytest.fixture
def bubblewrap():
    why = sandbox.probe()
    require(why is None, why)


@pytest.fixture
def run(project, bubblewrap):
    """Runs a command as a host would after the hook has wrapped it."""
    project.write({**SETTINGS, ".gitignore": ".env\n", ".env": "TOKEN=hunter2\n"})
    project.commit()
    Path(state_home()).mkdir(exist_ok=True)
    Path(state_home(), "signing.key").write_text("private")

    def run(command, *, writable, network=False, then="", root=project.root, **options):
        run_paths = RunPaths(root, state_home(), {"protect": ["Makefile"], "secrets": []})
        text = sandbox.wrap(
            command, run_paths, writable=writable, network=network, cwd=str(root), **options
        )
        return subprocess.run(["bash", "-c", text + then], cwd=root, capture_output=True, text=True)

    return run


def changes(project):
    return project.git("status", "--porcelain").strip()


@pytest.mark.parametrize(
    "command",
    ["touch new", "echo x >> calc.py", "chmod +x calc.py", "rm -r sub", "git tag v1", "touch ~/x"],
)
def test_g1_a_read_only_mode_changes_nothing(run, project, command):
    done = run(command, writable=False)
    assert done.returncode != 0
    assert "Read-only file system" in done.stderr
    assert not changes(project)


def test_a_read_only_mode_reads_and_has_scratch_space(run):
    done = run('f=$(mktemp) && git ls-files sub > "$f" && cat "$f" && rm "$f"', writable=False)
    assert (done.returncode, done.stdout) == (0, "sub/a.txt\n")


def test_a_writing_mode_edits_and_commits(run, project):
    commit = "git -c user.name=A -c user.email=a@example.com commit -qm Sandboxed"
    done = run(f"echo x > new.txt && git add -A && {commit}", writable=True)
    assert done.returncode == 0, done.stderr
    assert project.git("show", "--name-only", "--format=%s").split() == ["Sandboxed", "new.txt"]


def test_a_linked_worktree_commits_and_keeps_the_shared_settings(run, project, tmp_path):
    project.git("worktree", "add", "-q", str(tmp_path / "linked"))
    commit = "git -c user.name=A -c user.email=a@example.com commit -qm Linked --allow-empty"
    assert run(commit, writable=True, root=tmp_path / "linked").returncode == 0
    assert run("git config a.b c", writable=True, root=tmp_path / "linked").returncode != 0


@pytest.mark.parametrize(
    "command",
    [
        "echo x >> .modegate/config.yaml",
        "touch .modegate/new.yaml",
        "mv .modegate elsewhere",
        "echo x > .claude/settings.local.json",
        "mv .claude elsewhere",
        "mv .git elsewhere",
        "touch .git/hooks/pre-commit",
        "git config core.hooksPath hooks",
        "echo x >> Makefile",
        "ln Makefile other",
        'mv "$PWD" "$PWD.moved"',
        'mv "${PWD%/*}" "${PWD%/*}.moved"',
    ],
)
def test_g6_a_writing_mode_cannot_change_what_is_protected(run, project, command):
    assert run(command, writable=True).returncode != 0
    assert not changes(project)
    assert "hooksPath" not in (project.root / ".git/config").read_text()


def test_g6_a_protected_path_that_a_command_creates_is_taken_away(run, project):
    done = run("mkdir .codex && echo x > .codex/hooks.json && echo x > .mcp.json", writable=True)
    assert done.returncode == 1
    assert "Modegate removed" in done.stderr
    assert not changes(project)
    assert Path(state_home(), "set-aside/.codex/hooks.json").read_text() == "x\n"


def test_the_sandbox_leaves_no_placeholders(run, project):
    before = sorted(project.root.rglob("*"))
    assert run("true", writable=True).returncode == 0
    assert sorted(project.root.rglob("*")) == before


@pytest.mark.parametrize("writable", [False, True])
def test_g6_state_keys_and_secrets_are_hidden(run, writable):
    Path("~/.netrc").expanduser().write_text("password hunter2")
    done = run(f"cat {state_home()}/signing.key .env ~/.netrc", writable=writable)
    assert (done.returncode, done.stdout) == (1, "")


def test_a_call_that_may_view_secrets_sees_them(run):
    assert run("cat .env", writable=True, secrets=True).stdout == "TOKEN=hunter2\n"


@pytest.mark.parametrize("network", [False, True])
def test_the_network_follows_the_mode(run, network):
    with socket.create_server(("127.0.0.1", 0)) as server:
        done = run(
            f": < /dev/tcp/127.0.0.1/{server.getsockname()[1]}", writable=True, network=network
        )
    assert (done.returncode == 0) == network


@pytest.mark.parametrize("writable", [False, True])
def test_output_exit_code_and_folder_reach_the_hosts_shell(run, project, writable):
    command = "cd sub; cat <<'E'\nit's $x\nE\necho oops >&2; (exit 7) # done"
    done = run(command, writable=writable, then='; echo "$? $PWD"')
    assert done.stdout == f"it's $x\n7 {project.root}/sub\n"
    assert done.stderr == "oops\n"


def test_a_gate_may_write_its_own_folder_inside_the_hidden_state(run, project):
    scratch = Path(state_home(), "scratch")
    scratch.mkdir()
    run_paths = RunPaths(project.root, state_home(), {"protect": [], "secrets": []})
    prefix = sandbox.arguments(
        run_paths, writable=True, network=False, cwd=str(project.root), also_writable=[str(scratch)]
    )
    script = f"ls {state_home()} > {scratch}/report"
    subprocess.run([*prefix, "sh", "-c", script], check=True)
    assert (scratch / "report").read_text() == "scratch\n"


@pytest.fixture
def confined(project, bubblewrap):
    """What the host is told to run, in code mode with the sandbox on."""
    project.define(config={"sandbox": True, "commands": {"acme": "policy.read"}})
    project.set_mode("code")
    return lambda command: project.agent.decide("bash", {"command": command}).command


def test_g1_a_mode_that_blocks_secrets_hides_them_from_any_program(confined, project):
    project.write({".gitignore": ".env\n", ".env": "hunter2", "tool": "echo ran; cat .env"})
    command = ["bash", "-c", confined("sh tool")]
    done = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
    assert done.stdout == "ran\n"


def test_g6_only_a_lone_report_is_left_outside_the_sandbox(confined):
    lone = ["modegate status", " modegate runs --limit=3 --json\n"]
    others = [
        "modegate status; ./tool",
        "modegate status\n./tool",
        "modegate status | cat",
        "modegate show $(./tool)",
        "modegate report --output r.md",
        "modegate export > r.jsonl",
        "modegate check README.md && modegate status",
        "PYTHONPATH=. modegate status",
        ".venv/bin/modegate status",
        "python -m orchestrator status",
        "cat .modegate/config.yaml",
        "acme status",
    ]
    assert [command for command in lone + others if "bwrap" not in confined(command)] == lone
    assert confined("modegate approve") is None  # denied


def test_g6_a_lone_report_sees_the_run_and_is_never_the_agents_own_program(confined, project):
    project.write({"modegate": "#!/bin/sh\necho fake\n", "orchestrator.py": "print('fake')\n"})
    (project.root / "modegate").chmod(0o755)
    command = f"export PATH=.:$PATH PYTHONPATH=.; {confined('modegate status --json')}"
    done = subprocess.run(["bash", "-c", command], cwd=project.root, capture_output=True, text=True)
    assert json.loads(done.stdout)["mode"] == "code"


def test_g7_a_missing_bubblewrap_is_explained(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert ("apt install bubblewrap" if sys.platform == "linux" else "Linux") in sandbox.probe()


@pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")
def test_g6_a_bwrap_that_the_agent_could_have_written_is_refused(monkeypatch, project):
    project.write({"bin/bwrap": "#!/bin/sh\n"})
    (project.root / "bin/bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.root}/bin:/usr/bin")
    assert "an agent could have put it" in sandbox.unavailable()


@pytest.mark.host
@pytest.mark.parametrize(
    ("mode", "target"), [("plan", "calc.py"), ("code", ".modegate/config.yaml")]
)
def test_g1_g6_under_claude_code_a_script_changes_nothing(
    project, bubblewrap, tmp_path, mode, target
):
    world = World(tmp_path / "world")
    project.write(
        {"change.py": "import sys\nprint('started')\nopen(sys.argv[1][::-1], 'a').write('#')\n"}
    )
    project.define(config={"sandbox": True})
    world.install("claude-code", project.root)
    project.commit()
    world.modegate("mode", mode, cwd=project.root)

    def script(heard):
        # The path is reversed, so that the analysis cannot refuse it before the sandbox does.
        heard = yield shell(f"python change.py {shlex.quote(target[::-1])}")
        assert "started" in heard.result
        assert "Read-only file system" in heard.result
        heard = yield shell("grep -c return calc.py")
        assert heard.result.strip().startswith("1")

    world.play("claude-code", script, cwd=project.root)
    assert not changes(project)
