"""Which files make up the working tree: those that `git add -A` would take, and hidden ones."""

import hashlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.worktree import excludes
from orchestrator.worktree.git import GITLINK, Entries, Git, records, terminated
from orchestrator.worktree.leftovers import CACHES

_UNTRACKED = re.compile(rb"(?:\? [^\0]*\0)*")
_SUBMODULE = re.compile(rf" {GITLINK} (\w+) \d\t([^\0]*)".encode())
_SKIPPED = re.compile(rb"\0S (\d+ \w+) \d\t([^\0]*)")


@dataclass(frozen=True)
class Rules:
    """The ignore rules that are not part of the tree itself, as they were when the run began."""

    excludes: str  # the user's global ignore file, then .git/info/exclude, then `CACHES`
    sparse: bool
    hidden_ignores: dict[str, str]  # each .gitignore that git ignores -> its text
    exact: bool = False  # every tracked file counts; not so in a run that 0.1.0 began
    leftovers: list[str] = field(default_factory=list)  # those of earlier runs

    @classmethod
    def current(cls, git: Git) -> "Rules":
        config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        personal = git.root / (git.setting("core.excludesFile", "path") or config / "git/ignore")
        own = excludes.without_blocks(_text(git.path("info/exclude")))
        return cls(
            excludes="\n".join([_text(personal), own, *CACHES, ""]),
            sparse=git.setting("core.sparseCheckout") == "true",
            hidden_ignores={},
            exact=True,
            leftovers=[path for path in excludes.listed(git) if os.path.lexists(git.root / path)],
        )


class Listing:
    """The names in a worktree and in the repositories nested in it. No content is read."""

    def __init__(self, root: Path, rules: Rules, excludes_file: Path) -> None:
        self._root = root
        self._rules = rules
        self._excludes_file = excludes_file
        self._indexes: dict[str, bytes] = {}  # unparsed: most fingerprints need only their hash
        self.untracked: list[str] = []
        self.elsewhere: Entries = {}  # tracked but not checked out: sparse paths, submodules
        self.hidden_ignores: dict[str, str] = {}
        self._add_repository("")

    @property
    def nested(self) -> list[str]:
        """Submodules and other repositories inside the worktree, outer ones first."""
        return [prefix.removesuffix("/") for prefix in self._indexes if prefix]

    def signature(self) -> str:
        """A value that changes whenever the list of tracked files changes."""
        digest = hashlib.sha256(terminated([*self._indexes, *self.elsewhere]))
        for index in self._indexes.values():
            digest.update(index)
        return digest.hexdigest()

    def tracked(self) -> Entries:
        """Tracked files, with their staged entry if the outer repository has its content."""
        files = {}
        for prefix, index in self._indexes.items():
            for row in records(index):
                info, _, path = row.partition("\t")
                if not info.startswith(GITLINK, 2):
                    files[prefix + path] = "" if prefix else info[2:-2]
        return files

    def _add_repository(self, prefix: str) -> None:
        git = Git(self._root / prefix)
        caches = () if self._rules.exact else CACHES
        output = git(
            *("ls-files", "-z", "-t", "--stage", "--others"),
            *("--exclude-per-directory=.gitignore", f"--exclude-from={self._excludes_file}"),
            *(f"--exclude={pattern}" for pattern in (*caches, "!.gitignore")),
        )
        first_tracked = match.end() if (match := _UNTRACKED.match(output)) else 0
        index = self._indexes[prefix] = output[first_tracked:]
        others = [row[2:] for row in records(output[:first_tracked])]
        for path in self._with_hidden(git, prefix, others):
            if path.endswith("/"):
                self._add_repository(prefix + path)
            else:
                self.untracked.append(prefix + path)
        for commit, name in _SUBMODULE.findall(index):
            self._add_submodule(prefix + os.fsdecode(name), commit.decode())
        if self._rules.sparse:
            for entry, name in _SKIPPED.findall(b"\0" + index):
                if not os.path.lexists(git.root / os.fsdecode(name)):
                    self.elsewhere[prefix + os.fsdecode(name)] = entry.decode()

    def _add_submodule(self, path: str, commit: str) -> None:
        folder = self._root / path
        if folder.is_symlink() or folder.is_file():
            self.untracked.append(path)
        elif (folder / ".git").exists():
            self._add_repository(f"{path}/")
        elif files := list(self._walk(folder)):
            self.untracked += files  # git never looks inside a submodule that is not checked out
        elif folder.is_dir():
            self.elsewhere[path] = f"{GITLINK} {commit}"

    def _with_hidden(self, git: Git, prefix: str, others: list[str]) -> list[str]:
        """Add the files behind each .gitignore that hides itself, unless the run began with it."""
        ignores = [path for path in others if os.path.basename(path) == ".gitignore"]
        if not ignores:
            return others
        rules = (f"--exclude-from={self._excludes_file}", "--exclude-per-directory=.gitignore")
        paths = dict.fromkeys(others)
        for path in records(git("ls-files", "-z", "--others", "--ignored", *rules, "--", *ignores)):
            text = self.hidden_ignores[prefix + path] = _text(git.root / path)
            folder = (git.root / path).parent
            if self._rules.hidden_ignores.get(prefix + path) == text or _is_environment(folder):
                paths.pop(path, None)
            else:
                skipped = (f"--exclude={pattern}" for pattern in CACHES)
                found = git("ls-files", "-z", "--others", *skipped, "--", str(folder))
                paths.update(dict.fromkeys(records(found)))
        return list(paths)

    def _walk(self, top: Path) -> Iterator[str]:
        for folder, _, names in os.walk(top):
            yield from (os.path.relpath(os.path.join(folder, name), self._root) for name in names)


def _is_environment(folder: Path) -> bool:
    return (folder / "pyvenv.cfg").is_file() and (folder / "bin/python").is_symlink()


def _text(file: Path) -> str:
    return file.read_text("utf-8-sig", "surrogateescape") if file.is_file() else ""
