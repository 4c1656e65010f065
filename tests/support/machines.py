"""Another machine: a fresh clone of a project's remote, with its own state folder and key."""

import contextlib
import os
from pathlib import Path
from unittest import mock

from orchestrator.journal import signing
from orchestrator.journal.home import state_home
from tests.support.project import cli
from tests.support.remote import Clone


def own_key():
    signing.public_key(state_home())
    return signing.public_key_path(state_home())


def on_disk(root):
    """Every file and link, with its content and whether it can be run."""
    return {
        str(path.relative_to(root)): os.readlink(path)
        if path.is_symlink()
        else (path.read_bytes(), os.access(path, os.X_OK))
        for path in Path(root).rglob("*")
        if path.is_symlink() or path.is_file()
    }


def work_in(root):
    return {path: held for path, held in on_disk(root).items() if not path.startswith(".git/")}


class Machine(Clone):
    def __init__(self, remote, *options):
        super().__init__(remote.clone(*options).root)
        self.home = self.root.with_name(f"{self.root.name} state")
        signing.public_key(str(self.home))
        self.key = signing.public_key_path(str(self.home))

    @contextlib.contextmanager
    def logged_in(self):
        with contextlib.chdir(self.root), mock.patch.dict(os.environ, MODEGATE_HOME=str(self.home)):
            yield

    def cli(self, *arguments):
        with self.logged_in():
            return cli(*arguments)

    def everything(self):
        return on_disk(self.root), on_disk(self.home)
