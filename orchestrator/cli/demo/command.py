"""`modegate demo`: a scripted agent works under the real hook and the real gates."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from orchestrator.cli.demo import project
from orchestrator.cli.output import say
from orchestrator.engine.people_only import SESSION_VARIABLES
from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.members import Caller
from orchestrator.engine.tool.operations import call_mode_tool
from orchestrator.errors import ModegateError
from orchestrator.worktree.scratch import create_repository

SESSION = "demo"


def demo() -> None:
    """Take a scripted agent through the feature workflow, in a temporary repository.

    It needs no account and no network, and leaves nothing behind.
    """
    say("The agent in this demo is scripted: no model runs. The hook and the gates are real.")
    with tempfile.TemporaryDirectory(prefix="modegate-demo-") as folder:
        player = _Player(Path(folder).resolve())
        player.person("start", "feature", "--task", project.TASK)
        _plan(player)
        _code(player)
        _review(player)
        player.heading("Security: the last gates run, and the result is sealed")
        player.mode(True, "clear")
        player.heading("The record")
        player.person("show")
        player.person("verify")
    say("\nThat agent was scripted. To govern a real one, run `modegate init` in your repository.")


def _plan(player: "_Player") -> None:
    player.heading("Plan: the agent may read, and may not write")
    player.call(True, "Bash", command="git log --oneline | head -3")
    player.write(False, "basket.py", project.BUGGY)
    player.mode(True, "submit", "plan", project.PLAN)
    player.mode(False, "set", "code")
    player.person("approve")
    player.mode(True, "set", "code")


def _code(player: "_Player") -> None:
    player.heading("Code: Modegate runs the tests itself")
    player.write(True, "test_basket.py", project.NEW_TESTS)
    player.write(True, "basket.py", project.BUGGY)
    player.mode(False, "set", "review")
    player.write(True, "basket.py", project.FIXED)
    player.mode(True, "set", "review")


def _review(player: "_Player") -> None:
    player.heading("Review: not by the author")
    player.mode(False, "submit", "verdict", project.VERDICT)
    player.mode(True, "submit", "verdict", project.VERDICT, subagent="reviewer")
    player.mode(True, "set", "security")


class _Player:
    """Acts as the person and as the agent in a temporary project, and prints what happens.

    Each of the agent's actions is told whether it should succeed. Any other result ends the demo.
    """

    def __init__(self, folder: Path) -> None:
        self.root, self.home = folder / "shop", str(folder / "state")
        hidden = (*SESSION_VARIABLES, "CLAUDE_PROJECT_DIR", "MODEGATE_POLICY", "XDG_CONFIG_HOME")
        # The user's own definitions and git settings have no part in the demo, and git's
        # variables could point it at their repository.
        for name in [name for name in os.environ if name in hidden or name.startswith("GIT_")]:
            del os.environ[name]
        os.environ.setdefault("PYTHONUSERBASE", os.path.expanduser("~/.local"))
        os.environ.update(HOME=str(folder), MODEGATE_HOME=self.home, GIT_CONFIG_NOSYSTEM="1")
        for name, text in project.files(sys.executable).items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)
        create_repository(self.root, name="Demo", email="demo@example.com", message="Begin")

    def heading(self, title: str) -> None:
        say(f"\n== {title}", bold=True)

    def person(self, *arguments: str) -> None:
        words = " ".join(f'"{word}"' if " " in word else word for word in arguments)
        say(f"\nperson$ modegate {words}", "cyan")
        say(_indented(self._modegate(*arguments)))

    def write(self, allowed: bool, name: str, text: str) -> None:
        self.call(allowed, "Write", file_path=name, content=text)
        if allowed:
            (self.root / name).write_text(text)

    def call(self, allowed: bool, tool: str, **arguments: str) -> None:
        say(f"\nagent> {tool}({next(iter(arguments.values()))})")
        event = {"hook_event_name": "PreToolUse", "session_id": SESSION, "cwd": str(self.root)}
        payload = json.dumps({**event, "tool_name": tool, "tool_input": arguments})
        answer = self._modegate("hook", "claude-code", stdin=payload)
        reason = (
            json.loads(answer)["hookSpecificOutput"]["permissionDecisionReason"] if answer else ""
        )
        self._show_result(allowed, not answer, reason or "allowed")

    def mode(
        self,
        succeeds: bool,
        operation: str,
        name: str = "",
        artifact: Any = None,
        subagent: str | None = None,
    ) -> None:
        who = f"agent's subagent '{subagent}'" if subagent else "agent"
        say(f"\n{who}> mode({', '.join(filter(None, [operation, name]))})")
        caller = Caller(SESSION, str(self.root), agent=subagent, host="claude-code")
        with Engine(self.root, self.home) as engine:
            arguments = {"operation": operation, "name": name, "artifact": artifact}
            result = call_mode_tool(engine, caller, arguments)
        output, error = result["output"], result["error"]
        if error:
            text = f"{error['code']}: {error['message']}"
        else:
            gates = ", ".join(dict.fromkeys(gate["gate"] for gate in output.get("gates", ())))
            text = output["status"] + (f", after these gates passed: {gates}" if gates else "")
        self._show_result(succeeds, result["success"], text)

    def _show_result(self, expected: bool, succeeded: bool, text: str) -> None:
        say(_indented(text), "green" if succeeded else "red")
        if succeeded != expected:
            raise ModegateError("That is not what should have happened. Please report it as a bug.")

    def _modegate(self, *arguments: str, stdin: str = "") -> str:
        command = (sys.executable, "-m", "orchestrator", *arguments)
        done = subprocess.run(command, cwd=self.root, input=stdin, capture_output=True, text=True)
        if done.returncode:
            raise ModegateError(f"`{' '.join(command)}` failed:\n{done.stdout}{done.stderr}")
        return done.stdout.rstrip()


def _indented(text: str) -> str:
    return "\n".join(f"  {line}" for line in text.splitlines())
