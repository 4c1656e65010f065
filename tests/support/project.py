"""A real repository with an `Orchestrator` on it, and the moves of an honest agent."""

import contextlib
import io
import json
import shlex
import sys
from dataclasses import dataclass

from orchestrator import Orchestrator
from orchestrator.cli.main import main
from orchestrator.journal.home import state_home
from orchestrator.journal.store import Store
from tests.support.gates import git

PYTEST = f"{shlex.quote(sys.executable)} -m pytest -q -p no:cacheprovider"
CONFIG = f"""\
version: 1
gates:
  tests: {{run: "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {PYTEST} --junitxml={{report}}"}}
  lint: {{run: "{shlex.quote(sys.executable)} -m ruff check --no-cache {{changed}}"}}
  coverage: {{skip: Measured in CI}}
"""
FILES = {
    ".modegate/config.yaml": CONFIG,
    "calc.py": "def add(a, b):\n    return a + b\n",
    "test_calc.py": "import calc\n\n\ndef test_add():\n    assert calc.add(1, 2) == 3\n",
    "README.md": "# Calc\n",
}
CHANGE = {
    "calc.py": FILES["calc.py"] + "\n\ndef double(a):\n    return 2 * a\n",
    "test_calc.py": FILES["test_calc.py"]
    + "\n\ndef test_double():\n    assert calc.double(2) == 4\n",
}
UNIT = {
    "id": "double",
    "writes": ["calc.py"],
    "tests": ["test_calc.py"],
    "acceptance": "It doubles",
}
PLAN = {"goal": "Add double", "units": [UNIT]}
APPROVE = {"verdict": "approve", "summary": "It does what was asked"}


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def cli(*arguments):
    """The command, in this process and its current folder."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = main([str(argument) for argument in arguments])
    return Ran(code, out.getvalue(), err.getvalue())


def ok(result):
    assert result.success, result.error
    return result


def code_of(result):
    assert not result.success, result.output
    return result.error["code"]


class Project(Orchestrator):
    """`agent` writes and `reviewer` reviews."""

    def __init__(self, root, files=FILES):
        self.root = root
        root.mkdir(parents=True)
        self.git("init", "-q", "-b", "main")
        self.write(files)
        self.commit()
        super().__init__(root)
        self.agent = self.session("agent")
        self.reviewer = self.session("reviewer")

    def git(self, *arguments):
        return git(self.root, *arguments)

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-qm", "Work", "--allow-empty")

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)

    def define(self, modes=None, workflows=None, config=None):
        """Modes are the keys under `mode:`, and workflows the keys besides `name`."""
        for name, keys in (modes or {}).items():
            front = json.dumps({"mode": {"name": name, "description": f"Do {name}", **keys}})
            self.write({f".modegate/modes/{name}.md": f"---\n{front}\n---\nGuidance of {name}.\n"})
        for name, keys in (workflows or {}).items():
            self.write({f".modegate/workflows/{name}.yaml": json.dumps({"name": name, **keys})})
        if config is not None:
            self.write({".modegate/config.yaml": json.dumps({"version": 1, **config})})
        self.commit()

    def edit(self, files, session=None):
        """Write as an agent does: each file only once the call was allowed."""
        for name, text in files.items():
            decision = (session or self.agent).decide(
                "write_file", {"file_path": name, "content": text}
            )
            assert decision.verdict == "allow", decision.reason
            self.write({name: text})

    def events(self, type=None, run=None):
        store = Store(state_home())
        with contextlib.closing(store):
            found = list(store.events(run or self.status()["run"]))
        return [event for event in found if type in (None, event.type)]

    def reach(self, step, workflow="feature", task="Add double"):
        """Take a new run honestly to code, review, security or "finished". Returns its id."""
        run = self.start(workflow, task)
        ok(self.agent.mode("submit", name="plan", artifact=PLAN))
        self.approve()
        ok(self.agent.mode("set", name="code"))
        if step != "code":
            self.edit(CHANGE)
            ok(self.agent.mode("set", name="review"))
        if step not in ("code", "review"):
            ok(self.reviewer.mode("submit", name="verdict", artifact=APPROVE))
            ok(self.agent.mode("set", name="security"))
        if step == "finished":
            ok(self.agent.mode("clear"))
        return run
