"""Keeps each travelling run's latest pack on the project's remote, under a ref of its own.

A save is a child of the commit that was read, and is pushed without force. So of two that go on
from the same pack, the remote accepts one and refuses the other.
"""

import os
import secrets
from dataclasses import replace
from pathlib import Path

from orchestrator.errors import BadInput, CannotCheck, Refused
from orchestrator.worktree import remotes
from orchestrator.worktree.git import Git

REFS = "refs/modegate/runs/"
_FILE = "run.pack"
_PATIENCE = 600  # seconds for one transfer
_AUTHOR = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "Modegate"), ("EMAIL", "modegate@invalid"))
}


class Unreachable(CannotCheck):
    """The remote did not do what was asked. It may on another try."""


class Overtaken(Refused):
    """Somebody else has saved the run since it was read."""


class RunRefs:
    def __init__(self, root: Path) -> None:
        self._git = Git(root)
        names = self._git.line("remote").split()
        if not names:
            raise BadInput(
                f"Runs reach workers through the project's git remote, and {root} has none. Add "
                "one with `git remote add origin URL`."
            )
        name = "origin" if "origin" in names else names[0]
        url = self._git.line("ls-remote", "--get-url", "--", name)
        # A relative path would lead nowhere from another clone.
        self._remote = os.path.abspath(root / url) if os.path.isdir(root / url) else name

    def tips(self, prefix: str) -> dict[str, str]:
        """The latest commit of each run whose id starts so."""
        if not (prefix.isascii() and prefix.isalnum()):
            return {}
        listed = self._ask(self._git, "ls-remote", "--", self._remote, f"{REFS}{prefix}*")
        rows = (row.partition("\t") for row in listed.splitlines())
        return {ref.removeprefix(REFS): id_ for id_, _, ref in rows if ref.startswith(REFS)}

    def read(self, run: str, tip: str, file: Path, most: int) -> None:
        """Fetches the run's base too. No more than about `most` bytes are written."""
        flags = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
        self._ask(self._git, "fetch", *flags, "--no-auto-gc", "--", self._remote, REFS + run)
        with open(file, "wb") as stream:
            for _, pieces in self._git.stream([f"{tip}:{_FILE}"]):
                for piece in pieces:
                    if stream.tell() <= most:
                        stream.write(piece)

    def save(self, clone: Path, run: str, file: Path, base: str, after: str | None) -> str:
        """Returns the new tip. `clone` has the commits `base` and `after`."""
        git = Git(clone)
        blob = git.line("hash-object", "-w", "--no-filters", "--", str(file))
        tree = git("mktree", stdin=f"100644 blob {blob}\t{_FILE}\n".encode()).decode().strip()
        parents = [part for id_ in (after, base) if id_ for part in ("-p", id_)]
        # Two saves of the same content in the same second must still be two commits.
        message = f"Run {run}\n\n{secrets.token_hex(8)}"
        tip = replace(git, env=_AUTHOR).line("commit-tree", *parents, "-m", message, tree)
        flags = ("--quiet", "--no-verify", "--no-follow-tags", "--recurse-submodules=no")
        try:
            self._ask(git, "push", *flags, "--", self._remote, f"{tip}:{REFS}{run}")
        except Unreachable:
            if (found := self.tips(run).get(run)) == after:
                raise
            if found != tip:
                raise Overtaken(f"Run {run} has gone on elsewhere meanwhile. Try again.") from None
        return tip

    def _ask(self, git: Git, *args: str) -> str:
        try:
            return remotes.ask(git, list(args), timeout=_PATIENCE)
        except CannotCheck as error:
            raise Unreachable(f"`git {args[0]}` failed on the project's remote: {error}") from error
