"""`modegate trust`: puts this machine's public key among the project's signers."""

import getpass
import os
import re
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.audit.seals.keys import SIGNERS
from orchestrator.cli.output import say
from orchestrator.engine.people_only import require_person
from orchestrator.errors import BadInput
from orchestrator.journal import signing
from orchestrator.journal.home import state_home
from orchestrator.worktree import checkout
from orchestrator.worktree.roots import find_root, in_git

_MEANING = """\
Commit it, and have a maintainer merge it: `verify --range` reads keys from the target branch.

From then on, whatever this key signs counts as having passed the project's gates. Any program that
runs under this account can read the private key, and could sign work that no gate judged. So to
trust the key is to trust this account; `verify --rerun` in CI checks the automatic gates
regardless. To end the trust, delete the file on the target branch."""


def trust(
    name: Annotated[
        str | None, typer.Option(help="The file's name. Default: your user name and the key's id.")
    ] = None,
) -> None:
    """Write this machine's public key to .modegate/signers/, for `verify --range` to accept."""
    require_person(state_home())
    root = Path(find_root(os.getcwd()))
    if not in_git(root):
        raise BadInput(f"{root} is not a git repository. Run this in the project's checkout.")
    if name is not None and not re.fullmatch(r"\w[\w.@+-]{0,99}", name):
        raise BadInput(f"'{name}' cannot name a file. Use letters, digits, dots and dashes.")
    pem = signing.public_key(state_home())
    key, folder = signing.key_id(pem)[:12], root / SIGNERS
    if file := next((each for each in sorted(folder.glob("*.pub")) if _holds(each, pem)), None):
        say(f"This machine's key {key} is already in {file.relative_to(root)}.", bold=True)
    else:
        stem = name or re.sub(r"[^\w.@+-]", "-", f"{getpass.getuser()}-{key[:8]}")
        file = folder / f"{stem.removesuffix('.pub')}.pub"
        if os.path.lexists(file):
            raise BadInput(f"{file.relative_to(root)} holds another key. Give another --name.")
        folder.mkdir(parents=True, exist_ok=True)
        file.write_text(pem)
        say(f"Wrote this machine's public key {key} to {file.relative_to(root)}.", bold=True)
    if checkout.ignores(root, file):
        say("Git ignores that file, so add it with `git add --force`.", "yellow")
    say(_MEANING)


def _holds(file: Path, pem: str) -> bool:
    return file.is_file() and file.read_text("utf-8-sig", "replace").split() == pem.split()
