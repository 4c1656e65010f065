"""People with real SSH keys, and the project's list of them."""

import subprocess
from pathlib import Path

from orchestrator.engine import signed
from orchestrator.engine.person import Person
from orchestrator.engine.run.engine import Engine


class Approvers:
    """A key is known by a word. By default `ana`'s is listed as ana@example.com."""

    def __init__(self, folder: Path):
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def key(self, name):
        """The private key's file, which is made on first use."""
        if not (path := self.folder / name).exists():
            command = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", name, "-f", path]
            subprocess.run(command, check=True)
        return str(path)

    def public(self, name):
        return Path(f"{self.key(name)}.pub").read_text()

    def line(self, name, listed_as=None, options=""):
        return f"{listed_as or f'{name}@example.com'} {options} {self.public(name)}"

    def allow(self, root, *names, more=()):
        """Write allowed_signers. `more` are further lines."""
        file = Path(root, ".modegate/allowed_signers")
        file.parent.mkdir(exist_ok=True)
        file.write_text("".join([*map(self.line, names), *more]))

    def answer(self, name, granted=True, reason="", **changes):
        """A signed answer to what waits in this folder's run. It is not handed in."""
        with Engine() as engine:
            run, [request] = Person(engine, "cli").questions()
            question = signed.question(run, request) | changes
        return signed.sign(question, granted, reason, self.key(name))


def hand_in(answer):
    with Engine() as engine:
        return signed.accept(engine, answer, "api")
