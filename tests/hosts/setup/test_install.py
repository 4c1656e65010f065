"""`init` and `uninstall`, on the files that people really have."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import tomlkit

from orchestrator.hosts.setup import command_lines
from orchestrator.journal.home import state_home
from tests.support.gates import git
from tests.support.hosts.payloads import Session, damage_store
from tests.support.hosts.settings import BOTH, LOCAL, failures, files, init, settings
from tests.support.project import cli

pytestmark = pytest.mark.slow

THEIR_HOOK = {"matcher": "Bash", "hooks": [{"type": "command", "command": "audit.sh"}]}
THEIRS = {
    LOCAL: {"hooks": {"PreToolUse": [THEIR_HOOK]}, "permissions": {"allow": ["Bash(ls)"]}},
    ".mcp.json": {"mcpServers": {"docs": {"command": "docs-server"}}},
    ".codex/hooks.json": {"hooks": {"PreToolUse": [THEIR_HOOK]}},
}
THEIR_TOML = '# Ours\nmodel = "o"  # keep\n\n[mcp_servers.docs]\ncommand = "docs"\n'


def put_on_path(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


@pytest.fixture
def theirs(project):
    project.write({name: json.dumps(value, indent=4) + "\n" for name, value in THEIRS.items()})
    project.write({".codex/config.toml": THEIR_TOML, ".claude/commands/mode.md": "Mine"})


def test_init_keeps_the_users_settings_and_can_be_run_twice(project, theirs):
    assert f"updated {LOCAL}" in init(*BOTH)
    assert settings()["hooks"]["PreToolUse"][0] == THEIR_HOOK
    assert settings()["permissions"]["allow"] == ["Bash(ls)", "mcp__modegate__mode"]
    assert list(settings(".mcp.json")["mcpServers"]) == ["docs", "modegate"]
    toml = Path(".codex/config.toml").read_text()
    assert "# keep" in toml and list(tomllib.loads(toml)["mcp_servers"]) == ["docs", "modegate"]
    assert Path(".claude/commands/mode.md").read_text() == "Mine"
    once = files(project.root)
    assert "up to date" in init(*BOTH)
    assert files(project.root) == once


@pytest.mark.parametrize("existing", [True, False])
@pytest.mark.parametrize("options", [(), ("--resident",)])
def test_uninstall_leaves_every_file_as_it_was(project, request, existing, options):
    if existing:
        request.getfixturevalue("theirs")
    before = files(project.root)
    init(*BOTH, *options)
    assert cli("uninstall").code == 0
    assert files(project.root) == before
    assert "nothing to remove" in cli("uninstall").out


def test_uninstall_keeps_a_setting_that_the_user_had_made_too(project):
    project.write({".codex/config.toml": "[features]\nunified_exec_tty = false\n"})
    init("--host", "codex")
    cli("uninstall")
    assert Path(".codex/config.toml").read_text() == "[features]\nunified_exec_tty = false\n"


@pytest.mark.parametrize(
    "text",
    [
        'mcp_servers.a.command = "a"\nsandbox_mode = "read-only"\n',
        '[mcp_servers.a]\ncommand = "a"\n[profiles.p]\nx = 1\n[mcp_servers.b]\ncommand = "b"\n',
        "features = { web_search = true }  # mine\n",
        'mcp_servers = { a = { command = "a" } }\nmodel = "o"\n',
        'features.a = true\nmodel = "o"\nfeatures.b = true\n\n[tui]\nx = 1\n',
        "[features.a]\nx = 1\n\n[tui]\nx = 1\n\n[features.b]\nx = 1\n",
    ],
)
def test_codexs_config_keeps_its_meaning_in_any_layout(project, text):
    project.write({".codex/config.toml": text})
    config, wanted = Path(".codex/config.toml"), tomllib.loads(text)
    init("--host", "codex")
    found = tomllib.loads(config.read_text())
    assert found["mcp_servers"].pop("modegate").keys() >= {"command", "args", "required"}
    assert found["features"].pop("unified_exec_tty") is False
    assert {key: value for key, value in found.items() if value} == wanted
    assert "up to date" in init("--host", "codex")
    assert cli("uninstall").code == 0
    assert tomllib.loads(config.read_text()) == wanted and "modegate" not in config.read_text()


def test_toml_that_would_not_read_back_as_intended_is_not_written(project, theirs, monkeypatch):
    before, dumps = files(project.root), tomlkit.dumps
    monkeypatch.setattr(tomlkit, "dumps", lambda data: dumps(data) + "stray = 1\n")
    ran = cli("init", *BOTH)
    assert ran.code == 2 and "config.toml" in ran.err and "would change others" in ran.err
    assert files(project.root) == before


def test_uninstall_needs_no_store_and_can_take_one_host(project):
    init(*BOTH)
    project.set_mode("plan")
    damage_store(project)
    assert cli("uninstall", "--host", "codex").code == 0
    assert not Path(".codex").exists() and Path(LOCAL).exists()


def test_g6_a_governed_agent_cannot_uninstall(project, claude, monkeypatch):
    init()
    claude.type("/mode code")
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "session-1")
    assert cli("uninstall").code == 1 and Path(LOCAL).exists()


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("on_path", [True, False])
def test_nothing_that_can_be_committed_holds_a_path_of_this_machine(
    project, request, monkeypatch, shared, on_path
):
    Path(".modegate/config.yaml").unlink()
    if shared:
        request.getfixturevalue("theirs")
        project.commit()
    if on_path:
        put_on_path(monkeypatch)
    assert ("on PATH before" in init(*BOTH)) == (shared and not on_path)
    project.git("add", "--all")
    staged = project.git("diff", "--cached", "--unified=0")
    added = "\n".join(line for line in staged.splitlines() if line.startswith("+"))
    assert "approve.md" in added
    assert sys.executable not in added and "launch.py" not in added


def test_the_installed_hook_is_a_direct_path_that_blocks_when_it_fails():
    init(*BOTH)
    for name in (LOCAL, ".codex/hooks.json"):
        [handler] = settings(name)["hooks"]["PreToolUse"][0]["hooks"]
        assert sys.executable in handler["command"] and handler["onFailure"] == "block"


def test_events_after_a_call_start_python_only_after_a_warning(project, monkeypatch):
    def starts_python(process="7", home=None):
        environ = {"PATH": os.defpath, "CLAUDE_PID": process, "MODEGATE_HOME": home or state_home()}
        done = subprocess.run(command, shell=True, env=environ, input=b"", capture_output=True)
        return b"no-python" in done.stderr

    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", "/no-python")
        init()
    command = settings()["hooks"]["PostToolBatch"][0]["hooks"][0]["command"]
    claude = Session("claude-code", project.root, environ={"CLAUDE_PID": "7"})
    project.define(modes={"wary": {"tools": {"safe": ["git.read"], "warn": ["shell.execute"]}}})
    project.set_mode("wary")
    assert claude.shell("git log") is None and not starts_python()
    assert starts_python(home="~/not-as-the-shell-reads-it")
    assert [claude.shell("make"), claude.shell("make", agent_id="helper")] == ["deny", "deny"]
    claude.send("PostToolBatch")
    assert starts_python() and not starts_python(process="8")
    claude.send("PostToolBatch", agent_id="helper")
    assert not starts_python()


def test_the_hook_runs_from_a_path_with_odd_characters(project, monkeypatch, tmp_path):
    odd = tmp_path / """a\\b "it's" é $HOME #"""
    odd.symlink_to(sys.prefix)
    monkeypatch.setattr(sys, "executable", str(odd / Path(sys.executable).relative_to(sys.prefix)))
    before = files(project.root)
    init()
    assert "é $HOME" in settings()["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
    assert not failures()
    cli("uninstall")
    assert files(project.root) == before
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        quoted = command_lines.quoted([r"C:\Program Files\python.exe", r"C:\new\launch.py"])
    assert quoted == '"C:/Program Files/python.exe" C:/new/launch.py'


def test_init_detects_hosts_and_gate_commands(project, monkeypatch, tmp_path):
    Path(".modegate/config.yaml").unlink()
    put_on_path(monkeypatch)
    (tmp_path / "bin/codex").touch(0o755)
    (project.root / "sub").mkdir()
    monkeypatch.chdir("sub")
    said = init()
    assert "set up for codex" in said and "pytest --junitxml={report}" in said and "/hooks" in said
    assert "junitxml" in (project.root / ".modegate/config.yaml").read_text()
    assert not (project.root / ".claude").exists()


def test_init_leaves_a_status_line_of_the_users():
    init()
    assert settings()["statusLine"]["command"].endswith("status --prompt")
    cli("uninstall")
    (Path.home() / ".claude").mkdir()
    (Path.home() / ".claude/settings.json").write_text('{"statusLine": {"command": "date"}}')
    init()
    assert "statusLine" not in settings()


def test_settings_with_a_bom_and_crlf_are_merged(project):
    Path(".claude").mkdir()
    Path(LOCAL).write_bytes('\ufeff{\r\n\t"model": "é"\r\n}\r\n'.encode())
    init()
    assert Path(LOCAL).read_bytes().startswith('{\r\n\t"model": "é",\r\n'.encode())


@pytest.mark.parametrize(
    ("name", "text"),
    [(".mcp.json", "{oops"), (LOCAL, "[]"), (LOCAL, '{"hooks": 3}'), (".codex/config.toml", "a=")],
)
def test_a_broken_settings_file_is_named_and_nothing_is_written(project, name, text):
    project.write({name: text})
    before = files(project.root)
    ran = cli("init", *BOTH)
    assert ran.code == 2 and name in ran.err
    assert files(project.root) == before


def test_a_file_with_nothing_of_ours_never_stands_in_the_way(project):
    project.write({".gemini/settings.json": "{\n  // mine\n}\n", ".claude/commands/old.md": ""})
    Path(".claude/commands/old.md").write_bytes("résumé".encode("latin-1"))
    Path(".git/info/exclude").write_bytes("résumé\n".encode("latin-1"))
    before = files(project.root)
    init("--host", "claude-code")
    assert not failures()
    assert cli("uninstall").code == 0
    assert files(project.root) == before


def test_an_unknown_host_is_refused_with_the_known_ones():
    ran = cli("init", "--host", "claude")
    assert ran.code == 2 and "claude-code" in ran.err


def test_outside_git_a_bare_mode_is_still_enforced(tmp_path, monkeypatch):
    (tmp_path / "plain").mkdir()
    monkeypatch.chdir(tmp_path / "plain")
    assert "not a git repository" in init()
    session = Session("claude-code", Path.cwd())
    session.type("/plan")
    assert session.shell("touch x") == "deny"


@pytest.mark.parametrize(
    ("permissions", "cause"),
    [({"allow": "Bash"}, "`permissions.allow` is not a list"), ([], "`permissions` is not a")],
)
def test_init_refuses_a_setting_of_the_wrong_type(project, permissions, cause):
    project.write({LOCAL: json.dumps({"permissions": permissions})})
    before = files(project.root)
    ran = cli("init")
    assert ran.code == 2 and LOCAL in ran.err and cause in ran.err
    assert files(project.root) == before


def test_uninstall_leaves_links_and_their_targets(tmp_path):
    (tmp_path / "claude").mkdir()
    (tmp_path / "mcp.json").write_text("{}\n")
    Path(".claude").symlink_to(tmp_path / "claude")
    Path(".mcp.json").symlink_to(tmp_path / "mcp.json")
    init()
    ran = cli("uninstall")
    assert ran.code == 0 and "updated .mcp.json" in ran.out
    assert Path(".mcp.json").is_symlink() and Path(".mcp.json").read_text() == "{}\n"
    assert Path(".claude").is_symlink() and not any(Path(".claude").iterdir())


def test_uninstall_says_when_it_changes_files_that_the_team_shares(project):
    init()
    assert "git tracks" not in cli("uninstall").out
    init()
    git(project.root, "add", "--force", ".mcp.json")
    assert "git tracks" in cli("uninstall").out


def test_uninstall_in_a_linked_worktree_says_that_the_main_hook_still_applies(
    project, tmp_path, monkeypatch
):
    init()
    git(project.root, "worktree", "add", "--quiet", str(tmp_path / "other"))
    monkeypatch.chdir(tmp_path / "other")
    init()
    for said in (cli("uninstall").out, cli("uninstall").out):
        assert "still runs the hook" in said and f"uninstall` in {project.root}" in said
    assert cli("uninstall", "--host", "codex", "--json").json["notes"] == []
    monkeypatch.chdir(project.root)
    assert "still runs" not in cli("uninstall").out
