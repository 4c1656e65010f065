"""Asks a remote which commits it has. A remote-tracking branch is no proof: anybody can set it."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence

from orchestrator.errors import CannotCheck
from orchestrator.journal.chain import digest
from orchestrator.worktree.git import Git, as_alternate

TIMEOUT = 30  # seconds for one request
# These say where a repository is. Git's other variables may be needed to reach the remote.
_LOCATING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_NAMESPACE")


def addresses(git: Git) -> dict[str, str]:
    """A digest of each remote's address, which may hold a password."""
    rows = (row.partition("\t") for row in git.line("remote", "--verbose").splitlines())
    return {name: digest(url) for name, _, url in rows if " (fetch)" in url}


def commits_on(git: Git, remote: str, among: Sequence[str], since: Sequence[str]) -> set[str]:
    """Those of these commits that a branch of the remote has. None is an ancestor of `since`."""
    listed = ask(git, ["ls-remote", "--heads", "--", remote]).splitlines()
    heads = {ref: id_ for id_, _, ref in (row.partition("\t") for row in listed)}
    here = git.existing(list(heads.values()))
    found = git.reachable(here, since).intersection(among)
    # A branch that has moved on since the last fetch may have had the others. Its new commits go
    # to a folder of their own, so that the repository is not written.
    moved = [ref for ref, id_ in heads.items() if id_ not in here]
    if len(found) == len(among) or not moved:
        return found
    with tempfile.TemporaryDirectory() as folder:
        apart = {
            "GIT_OBJECT_DIRECTORY": folder,
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": as_alternate(git.path("objects")),
        }
        flags = ["--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules"]
        ask(git, ["fetch", "--quiet", "--refmap=", *flags, "--stdin", "--", remote], apart, moved)
        fetched = Git(git.root, env=apart)
        return fetched.reachable(fetched.existing(list(heads.values())), since).intersection(among)


def ask(
    git: Git,
    args: list[str],
    env: Mapping[str, str] | None = None,
    lines: Sequence[str] = (),
    timeout: float | None = None,
) -> str:
    """Runs git with the person's own settings, and with no terminal to ask for a password on."""
    timeout = timeout or TIMEOUT
    inherited = {name: value for name, value in os.environ.items() if name not in _LOCATING}
    with subprocess.Popen(
        ["git", *args],
        cwd=git.root,
        env={**inherited, "GIT_TERMINAL_PROMPT": "0", **(env or {})},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        errors="surrogateescape",
        start_new_session=True,
    ) as process:
        try:
            output, errors = process.communicate("".join(f"{line}\n" for line in lines), timeout)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise CannotCheck(f"no answer in {timeout} s") from None
    if process.returncode:
        raise CannotCheck(errors.strip().partition("\n")[0])
    return output
