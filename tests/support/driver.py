"""Drives a project with shell scripts for agents: `stage.run("feature", plan="...", code="...")`.

A script can read `$N`, which counts the agents of its step, and `$STAGE`, a folder outside the
repository.
"""

import json
import shlex
import subprocess
import sys
import time

import psutil

from orchestrator.journal import events
from tests.support.project import cli

MODEGATE = [sys.executable, "-m", "orchestrator"]
PRELUDE = """\
echo "$MODEGATE_STEP" >> "$STAGE/steps"
N=$(grep -cx "$MODEGATE_STEP" "$STAGE/steps")
cat > "$STAGE/$MODEGATE_STEP-$N.prompt"
await() { for _ in $(seq 600); do [ -e "$STAGE/$1" ] && return; sleep 0.05; done; exit 9; }
"""
MODES = {
    "look": {"tools": {"safe": ["filesystem.read"]}, "verify": ["unchanged"]},
    "build": {"default_action": "allow"},
    "judge": {"tools": {"safe": ["filesystem.read"]}, "verify": ["unchanged", "verdict"]},
    "draft": {"tools": {"safe": ["filesystem.read"]}, "verify": ["plan", "approval"]},
}
REQUEST_CHANGES = {
    "verdict": "request_changes",
    "summary": "Not yet",
    "findings": [
        {"id": "f1", "severity": "major", "path": "calc.py", "line": 1, "message": "Say what it is"}
    ],
}


def step(mode, *needs, check=None, **keys):
    gates = [{"name": "check", "run": check}] if check else []
    return {"mode": mode, "needs": list(needs), "gates": gates, **keys}


def submit(name, artifact):
    call = json.dumps({"operation": "submit", "name": name, "artifact": artifact})
    return f'modegate tool --session "$MODEGATE_SESSION" {shlex.quote(call)}'


def writing(files):
    return "; ".join(f"printf %s {shlex.quote(text)} > {name}" for name, text in files.items())


def first_then(first, later):
    return f'if [ "$N" = 1 ]; then {first}; else {later}; fi'


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


class Stage:
    def __init__(self, project, folder):
        self.project, self.folder = project, folder
        folder.mkdir()
        self.command = f"sh {shlex.quote(str(folder / 'agent.sh'))}"

    def define(self, steps, **keys):
        self.project.define(MODES, {"flow": {"description": "A test", "steps": steps, **keys}})

    def cast(self, **scripts):
        cases = "".join(f"{name}) {script}\n;;\n" for name, script in scripts.items())
        stage = f"STAGE={shlex.quote(str(self.folder))}\n"
        text = f'{stage}{PRELUDE}case "$MODEGATE_STEP" in\n{cases}esac\n'
        (self.folder / "agent.sh").write_text(text)

    def run(self, workflow="flow", *options, **scripts):
        self.cast(**scripts)
        return cli(
            "run", workflow, "--task", "Add double", "--agent-command", self.command, *options
        )

    def resume(self, *options):
        return cli("run", "--resume", self.id, *options)

    def spawn(self, *arguments):
        """The driver as a process of its own, for a test that signals it."""
        arguments = arguments or ("flow", "--agent-command", self.command)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen([*MODEGATE, "run", *arguments], stdin=subprocess.DEVNULL, **pipes)

    @property
    def id(self):
        return self.project.status()["run"]

    @property
    def steps(self):
        """The step of each agent that was started, in order."""
        path = self.folder / "steps"
        return path.read_text().split() if path.exists() else []

    def prompt(self, step, number=1):
        return (self.folder / f"{step}-{number}.prompt").read_text()

    def exits(self):
        return [event.data for event in self.project.events(events.AgentExited.TYPE)]

    def moves(self):
        fired = (event.data for event in self.project.events(events.TransitionFired.TYPE))
        return [(data["kind"], data["from"] or data["to"]) for data in fired]

    def survivors(self):
        run = self.id
        processes = psutil.process_iter(["environ"])
        return [p for p in processes if (p.info["environ"] or {}).get("MODEGATE_RUN") == run]
