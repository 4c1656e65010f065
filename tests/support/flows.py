"""Small workflows with conditions, loops and commands, whose commands leave a trace to read."""

import shutil
from pathlib import Path

from tests.support.driver import MODES
from tests.support.gates import git
from tests.support.project import APPROVE, cli, ok

SIZE = {
    "type": "object",
    "properties": {"size": {"enum": ["small", "large"]}},
    "required": ["size"],
}
EXAMPLES = Path(__file__).parents[2] / "examples"
NAMES = {"type": "array", "items": {"type": "string"}}


def command(script, *needs, **keys):
    return {"run": script, "needs": list(needs), **keys}


def traced(*needs, then="true", **keys):
    """A command step that notes each of its runs in the file `$TRACE`."""
    return command(f'echo "$MODEGATE_STEP$ITEM" >> "$TRACE"; {then}', *needs, **keys)


class Flow:
    def __init__(self, project, trace):
        self.project, self.trace, self.mode = project, trace, project.agent.mode

    def define(self, steps, **keys):
        self.project.define(MODES, {"flow": {"description": "A test", "steps": steps, **keys}})

    def start(self, steps, given=None, **keys):
        self.define(steps, **keys)
        return self.project.start("flow", inputs=given)

    def output(self, value):
        return ok(self.mode("submit", name="output", artifact=value))

    def review(self, verdict=APPROVE):
        return ok(self.project.reviewer.mode("submit", name="verdict", artifact=verdict))

    @property
    def ran(self):
        return self.trace.read_text().split() if self.trace.exists() else []

    @property
    def state(self):
        return self.project.status()["state"]

    @property
    def steps(self):
        return {step["name"]: step for step in self.project.status()["steps"]}

    @property
    def states(self):
        return {name: step["state"] for name, step in self.steps.items()}

    def verify_seal(self, *options):
        self.project.commit()
        seal = f".modegate/seals/{self.project.status()['run']}.json"
        return cli("verify", "--seal", seal, "--require", "flow", *options)


def copy_examples(root):
    """Install the examples in a repository, as their README says to."""
    for folder in ("modes", "workflows"):
        shutil.copytree(EXAMPLES / folder, root / ".modegate" / folder, dirs_exist_ok=True)
    git(root, "add", "-A")
    git(root, "commit", "-qm", "Add the examples")
