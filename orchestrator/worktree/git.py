"""Runs git's plumbing, in a way that the repository's own settings cannot redirect."""

import os
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from orchestrator.errors import CannotCheck

# Path -> "MODE ID", as git lists a file in a tree. "" stands for a file that is absent.
Entries = dict[str, str]
GITLINK = "160000"

_INHERITED = ("GIT_EXEC_PATH", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
_FIXED = {"GIT_NO_REPLACE_OBJECTS": "1", "GIT_OPTIONAL_LOCKS": "0", "GIT_LITERAL_PATHSPECS": "1"}
_SETTINGS = ("-c", "core.fsmonitor=", "-c", "core.ignoreCase=false")


@dataclass(frozen=True)
class Git:
    """Git for the files under `root`, with the repository in `folder` (default: its own)."""

    root: Path
    folder: Path | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    pass_fds: Sequence[int] = ()

    def __call__(
        self, *args: str, stdin: bytes = b"", ok: Sequence[int] = (0,), to: IO[bytes] | None = None
    ) -> bytes:
        """What git printed, unless it is sent `to` a file."""
        folder = self.folder.absolute() if self.folder else ".git"
        env = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k in _INHERITED}
        try:
            done = subprocess.run(
                ["git", f"--git-dir={folder}", "--work-tree=.", *_SETTINGS, *args],
                input=stdin,
                stdout=to or subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=self.root,
                env={**env, **_FIXED, **self.env},
                pass_fds=self.pass_fds,
            )
        except OSError as error:
            raise CannotCheck(f"git could not be run in {self.root}: {error}") from error
        if done.returncode not in ok:
            cause = "; ".join(done.stderr.decode(errors="replace").strip().splitlines()[:3])
            raise CannotCheck(f"git {args[0]} failed in {self.root}: {cause}")
        return done.stdout or b""

    def line(self, *args: str, ok: Sequence[int] = (0,)) -> str:
        return os.fsdecode(self(*args, ok=ok)).removesuffix("\n")

    def path(self, name: str) -> Path:
        """Where the repository keeps `name`; a linked worktree shares some with the main one."""
        return self.root.absolute() / self.line("rev-parse", "--git-path", name)

    def own_folder(self) -> Path:
        """The git folder of this worktree alone."""
        plain = self.root.absolute() / ".git"
        return plain if plain.is_dir() else Path(self.line("rev-parse", "--absolute-git-dir"))

    def setting(self, name: str, kind: str = "bool") -> str:
        return self.line("config", f"--type={kind}", "--get", name, ok=(0, 1))

    def commit(self, revision: str = "HEAD") -> str | None:
        """The id of a commit, or None if the repository has no such commit."""
        args = ("--quiet", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        return self.line("rev-parse", *args, ok=(0, 1)) or None

    def entries(self, tree: str | None) -> Entries:
        """Every file of a tree or commit. An unborn HEAD (None) has none."""
        if tree is None:
            return {}
        rows = (row.partition("\t") for row in records(self("ls-tree", "-r", "-z", tree)))
        return {path: f"{info[:6]} {info.rpartition(' ')[2]}" for info, _, path in rows}

    def blobs(self, ids: Sequence[str]) -> list[bytes]:
        output = self("cat-file", "--batch", stdin="".join(f"{id_}\n" for id_ in ids).encode())
        contents, start = [], 0
        for id_ in ids:
            end = output.index(b"\n", start)
            size = output[start:end].rpartition(b" ")[2]
            if not size.isdigit():
                raise CannotCheck(f"git object {id_} is missing from {self.root}; run `git fsck`")
            start = end + int(size) + 2
            contents.append(output[end + 1 : start - 1])
        return contents


def records(output: bytes) -> list[str]:
    """The NUL-terminated records that git writes under -z."""
    return os.fsdecode(output).split("\0")[:-1]


def terminated(rows: Iterable[str]) -> bytes:
    """Records as git reads them under -z."""
    return os.fsencode("".join(f"{row}\0" for row in rows))


def content_id(entry: str) -> str:
    return entry.partition(" ")[2]


def differing(old: Entries, new: Entries) -> list[str]:
    return sorted({path for path, _ in old.items() ^ new.items()})
