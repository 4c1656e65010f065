"""A real git repository, and the `Context` that the engine would build for it."""

import os
import subprocess
from pathlib import Path

from orchestrator.definitions.artifacts import ARTIFACTS, Plan
from orchestrator.gates import registry
from orchestrator.gates.commands.process import Runner
from orchestrator.gates.protocol import Context, Peers, Submission
from orchestrator.journal.chain import digest
from orchestrator.worktree.tree import Worktree

CONFIG = {
    "default_workflow": None,
    "gate_policy": None,
    "gates": {},
    "commands": {},
    "tools": {},
    "protect": [],
    "secrets": [],
    "sandbox": False,
    "mounts": [],
}


def git(folder, *args):
    settings = ("user.name=Test", "user.email=test@example.com", "protocol.file.allow=always")
    return subprocess.run(
        ["git", *(part for setting in settings for part in ("-c", setting)), *args],
        cwd=folder,
        env={**os.environ, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"},
        check=True,
        capture_output=True,
        text=True,
    ).stdout.strip()


def gate(kind, name=None, **options):
    spec = {"name": name or kind, "kind": kind, "options": options, "recheck": None, "skip": None}
    return registry.build(spec)


def peers(options):
    """A step's gates, from the options of each by its kind."""
    return Peers([{"name": k, "kind": k, "options": o, "skip": None} for k, o in options.items()])


def plan(*units, **unit):
    """A plan of these units, or of one unit with these fields."""
    filled = [{"id": "u", "acceptance": "It works", **fields} for fields in units or [unit]]
    return Plan(goal="A change", units=filled)


class Repo:
    """`files` are committed, and a run begins on them; `begin` starts it again from the present."""

    def __init__(self, folder: Path, files=None, *init_options):
        self.root = folder / "the repo"
        self.root.mkdir(parents=True)
        self.git("init", "-q", "-b", "main", *init_options)
        self._runs = 0
        if files:
            self.write(files)
            self.commit()
        self.begin()

    def git(self, *args):
        return git(self.root, *args)

    def write(self, files):
        """Path -> text, bytes, or None to delete."""
        for path, content in files.items():
            file = self.root / path
            if content is None:
                file.unlink()
            else:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "Work")
        return self.git("rev-parse", "HEAD")

    def begin(self):
        self._runs += 1
        self.scratch = self.root.parent / f"scratch {self._runs}"
        self.worktree = Worktree(self.root, self.scratch)
        self.base_tree = self.entry_tree = self.worktree.fingerprint()
        self.base_commit = self.worktree.head()
        self.submissions = {}

    def enter(self):
        """Enter a new step."""
        self.entry_tree = self.worktree.fingerprint()

    def context(self, **fields):
        defaults = {
            "root": self.root,
            "config": CONFIG,
            "runner": Runner(self.root),
            "worktree": self.worktree,
            "tree": self.worktree.fingerprint(),
            "base_tree": self.base_tree,
            "entry_tree": self.entry_tree,
            "base_commit": self.base_commit,
            "submissions": self.submissions,
        }
        return Context(**{**defaults, **fields, "peers": peers(fields.get("peers", {}))})

    def submit(self, gate, artifact, actor="agent:main", **fields):
        """Do as `mode(submit)` does. Raises `ArtifactRefused`."""
        context = self.context(**fields)
        model = ARTIFACTS[gate.artifact].model_validate(artifact)
        facts = gate.accept(context, model, actor)
        earlier = self.submissions.setdefault(gate.artifact, [])
        stored = model.model_dump(mode="json")
        submission = Submission(
            len(earlier) + 1, actor, stored, digest(stored), context.tree, facts
        )
        earlier.append(submission)
        return submission
