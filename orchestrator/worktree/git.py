"""Runs git's plumbing, in a way that the repository's own settings cannot redirect."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from orchestrator.errors import CannotCheck

# Path -> "MODE ID", as git lists a file in a tree. "" stands for a file that is absent.
Entries = dict[str, str]
GITLINK = "160000"
LARGE = 8 << 20  # bytes; a larger file is only ever read in pieces
PIECE = 1 << 20

_INHERITED = ("GIT_EXEC_PATH", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
_FIXED = {"GIT_NO_REPLACE_OBJECTS": "1", "GIT_OPTIONAL_LOCKS": "0", "GIT_LITERAL_PATHSPECS": "1"}
_SETTINGS = (
    "core.fsmonitor=",
    "core.ignoreCase=false",
    # These keep git's own memory small, whatever the size of a file.
    f"core.bigFileThreshold={LARGE}",
    "core.packedGitWindowSize=8m",
    "core.packedGitLimit=32m",
    "pack.compression=1",
)


@dataclass(frozen=True)
class Git:
    """Git for the files under `root`, with the repository in `folder` (default: its own)."""

    root: Path
    folder: Path | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    pass_fds: Sequence[int] = ()

    def __call__(self, *args: str, stdin: bytes = b"", ok: Sequence[int] = (0,)) -> bytes:
        return self._finished(args, stdin, ok)[1]

    def status(self, *args: str, ok: Sequence[int] = (0, 1)) -> int:
        """The exit code, for a command that answers with it."""
        return self._finished(args, b"", ok)[0]

    def _finished(self, args: Sequence[str], stdin: bytes, ok: Sequence[int]) -> tuple[int, bytes]:
        with self._started(args, subprocess.PIPE, subprocess.PIPE) as git:
            try:
                output, errors = git.communicate(stdin)
            except BaseException:
                git.kill()
                raise
        if git.returncode not in ok:
            cause = "; ".join(errors.decode(errors="replace").strip().splitlines()[:3])
            raise CannotCheck(f"git {args[0]} failed in {self.root}: {cause}")
        return git.returncode, output

    def _started(
        self, args: Sequence[str], stdin: int | IO[bytes], stderr: int
    ) -> "subprocess.Popen[bytes]":
        folder = self.folder.absolute() if self.folder else ".git"
        env = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k in _INHERITED}
        settings = (part for setting in _SETTINGS for part in ("-c", setting))
        try:
            return subprocess.Popen(
                ["git", f"--git-dir={folder}", "--work-tree=.", *settings, *args],
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=stderr,
                cwd=self.root,
                env={**env, **_FIXED, **self.env},
                pass_fds=self.pass_fds,
            )
        except OSError as error:
            raise CannotCheck(f"git could not be run in {self.root}: {error}") from error

    def line(self, *args: str, ok: Sequence[int] = (0,)) -> str:
        return os.fsdecode(self(*args, ok=ok)).removesuffix("\n")

    def path(self, name: str) -> Path:
        """Where the repository keeps `name`; a linked worktree shares some with the main one."""
        own = self.root.absolute() / (self.folder or ".git")
        if (own / "objects").is_dir() and not (own / "commondir").exists():
            return own / name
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

    def existing(self, ids: Sequence[str]) -> list[str]:
        """Those of these objects that the repository has."""
        rows = self("cat-file", "--batch-check", stdin=_lines(ids)).splitlines() if ids else []
        return [id_ for id_, row in zip(ids, rows, strict=True) if row[-1:].isdigit()]

    def reachable(self, tips: Iterable[str], since: Iterable[str]) -> set[str]:
        """The commits that one of `tips` has, and none of `since`."""
        revisions = _lines([*tips, *(f"^{id_}" for id_ in since)])
        return set(self("rev-list", "--stdin", stdin=revisions).decode().split())

    def entries(self, tree: str | None) -> Entries:
        """Every file of a tree or commit. An unborn HEAD (None) has none."""
        if tree is None:
            return {}
        rows = (row.partition("\t") for row in records(self("ls-tree", "-r", "-z", tree)))
        return {path: f"{info[:6]} {info.rpartition(' ')[2]}" for info, _, path in rows}

    def blobs(self, ids: Sequence[str]) -> list[bytes]:
        return [b"".join(pieces) for _, pieces in self.stream(ids)]

    def sizes(self, ids: Sequence[str]) -> list[int]:
        rows = self("cat-file", "--batch-check", stdin=_lines(ids)).splitlines() if ids else []
        return [self._size(id_, row) for id_, row in zip(ids, rows, strict=True)]

    def stream(self, ids: Sequence[str]) -> Iterator[tuple[int, Iterator[bytes]]]:
        """Each blob's size, and its content in pieces, which last until the next blob is taken."""
        if not ids:
            return
        with tempfile.TemporaryFile() as asked:
            asked.write(_lines(ids))
            asked.seek(0)
            command = ("cat-file", "--batch")
            with self._started(command, asked, subprocess.DEVNULL) as git:
                assert git.stdout
                for id_ in ids:
                    size = self._size(id_, git.stdout.readline().rstrip())
                    yield size, (pieces := self._pieces(git.stdout, id_, size))
                    for _ in pieces:
                        pass
                    git.stdout.read(1)

    def _pieces(self, output: IO[bytes], id_: str, size: int) -> Iterator[bytes]:
        while size:
            if not (piece := output.read(min(size, PIECE))):
                raise CannotCheck(f"git object {id_} is damaged in {self.root}; run `git fsck`")
            size -= len(piece)
            yield piece

    def _size(self, id_: str, heading: bytes) -> int:
        if not (size := heading.rpartition(b" ")[2]).isdigit():
            raise CannotCheck(f"git object {id_} is missing from {self.root}; run `git fsck`")
        return int(size)


def as_alternate(folder: Path) -> str:
    """A folder of objects, as an item of GIT_ALTERNATE_OBJECT_DIRECTORIES."""
    return json.dumps(str(folder), ensure_ascii=False)


def _lines(ids: Iterable[str]) -> bytes:
    return "".join(f"{id_}\n" for id_ in ids).encode()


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
