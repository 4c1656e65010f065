"""Definitions on disk, with no repository around them."""

import yaml

from orchestrator.definitions.catalog import Catalog
from orchestrator.definitions.checks.project import check
from orchestrator.gates.registry import kinds

BODY = "Do the work. When it is done, call mode(clear).\n"
# Long enough not to be too small to contribute.
PROSE = "Keep sentences short, and give each fact once, in the place where it is needed. " * 4


def mode(body=BODY, **keys):
    return f"---\n{yaml.safe_dump({'mode': keys}, sort_keys=False)}---\n{body}"


def workflow(steps, **keys):
    return yaml.safe_dump({**keys, "steps": steps}, sort_keys=False)


class Definitions:
    """A project's folder. File names are relative to its .modegate."""

    def __init__(self, root, files=None):
        self.root = root
        root.mkdir(parents=True, exist_ok=True)
        self.write(files or {})

    def write(self, files):
        for name, text in files.items():
            path = self.root / ".modegate" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return self

    @property
    def catalog(self):
        return Catalog(self.root, kinds())

    def mode(self, name):
        return self.catalog.for_mode(name)["modes"][name]

    def problems(self):
        return check(self.root, kinds()).problems

    def rules(self):
        return {problem.rule for problem in self.problems()}
