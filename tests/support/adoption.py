"""A project that `modegate init` has set up, and what its gates then say of a change."""

import json
import subprocess

import yaml

from orchestrator.hosts.setup.config_text import gates_in
from tests.support.project import Project, cli, ok
from tests.support.tools import NODE_MODULES, TOOLS

MORE_MODULES = TOOLS / "projects" / "node" / "node_modules"
CONFIG = ".modegate/config.yaml"
IGNORED = "node_modules\ndist\n.venv\ntarget\nbuild\n.gradle\n.yarn\n.pnp.*\n"


def package(scripts, *wants, **more):
    return json.dumps({"scripts": scripts, "devDependencies": dict.fromkeys(wants, "*"), **more})


class Adopter(Project):
    def __init__(self, folder, monkeypatch, files):
        super().__init__(folder / "the project", {".gitignore": IGNORED, **files})
        monkeypatch.chdir(self.root)
        self._started = False

    def link_modules(self):
        """Stands for `npm install`: the real packages, by links."""
        (self.root / "node_modules/.bin").mkdir(parents=True, exist_ok=True)
        for modules in (NODE_MODULES, MORE_MODULES):
            for path in (*modules.glob("[!.]*"), *modules.glob(".bin/*")):
                link = self.root / "node_modules" / path.relative_to(modules)
                if not link.is_symlink():
                    link.symlink_to(path)
        return self

    def shell(self, command):
        done = subprocess.run(command, shell=True, cwd=self.root, capture_output=True, text=True)
        assert not done.returncode, done.stdout + done.stderr

    def init(self, *flags):
        ran = cli("init", "--host", "claude-code", *flags)
        assert ran.code == 0, ran.err
        self.commit()
        return ran.out

    @property
    def config(self):
        return (self.root / CONFIG).read_text()

    @property
    def gates(self):
        assert yaml.safe_load(self.config)["version"] == 1
        return gates_in(self.config)

    def verdict(self, edits):
        """What the agent is told after these edits, in the first step of a `quick` run."""
        if not self._started:
            self._started = self.start("quick", "A change")
            ok(self.agent.mode("current"))
        self.write(edits)
        result = self.agent.mode("verify")
        return f"{'passed' if result.success else 'failed'}: {result.output or ''} {result.error}"
