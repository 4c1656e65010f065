"""Finds the files on disk that a tree lacks, apart from installed environments."""

import os
from collections.abc import Collection, Container, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from orchestrator.policy.generated import BUILD_FOLDERS, CACHE_FOLDERS

Stamps = dict[str, list[int]]  # path -> its size and time, which a rename leaves alone

_NEVER_ENTERED = frozenset((
    ".git", ".gitignore", ".DS_Store", "__pycache__", *CACHE_FOLDERS, ".cache", ".idea", ".vscode",
    "node_modules", ".yarn", ".pnpm-store", ".pnp.cjs", ".pnp.loader.mjs", "bower_components",
    ".venv", ".tox", ".nox", ".eggs", ".pixi", ".direnv", ".gradle", ".terraform", ".bundle", ".nx",
))  # fmt: skip
_MARKS_OF_TOOLS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
_ENVIRONMENT_IF_OLD = (*BUILD_FOLDERS, "vendor", "deps", "Pods")
MAX_FOLDER = 5000  # an old ignored folder with more files is taken for installed data


class Found(NamedTuple):
    """What lay outside the tree when a run began."""

    files: Stamps
    environments: list[str]


def survey(root: Path, tree: Collection[str], leftovers: Iterable[str]) -> Found:
    walk, found = _Walk(root, tree, ()), Found({}, [])
    has_leftovers = folders_of(leftovers)
    for path, is_folder in walk.tops(""):
        files = list(islice(walk.files(path), MAX_FOLDER + 1)) if is_folder else [path]
        built = os.path.basename(path) in _ENVIRONMENT_IF_OLD and path not in has_leftovers
        if is_folder and (built or len(files) > MAX_FOLDER):
            found.environments.append(path)
        else:
            found.files.update(stamps(root, files))
    return found


def changed(root: Path, tree: Collection[str], found: Found) -> Stamps:
    """The files outside `tree` that were created or modified since the survey."""
    now = stamps(root, _Walk(root, tree, {*found.environments, ".claude/worktrees"}).files(""))
    return {path: stamp for path, stamp in now.items() if found.files.get(path) != stamp}


def stamps(root: Path, paths: Iterable[str]) -> Stamps:
    found = {}
    for path in paths:
        try:
            status = os.lstat(f"{root}/{path}")
        except OSError:
            continue
        found[path] = [status.st_size, status.st_mtime_ns]
    return found


def folders_of(paths: Iterable[str]) -> set[str]:
    folders: set[str] = set()
    for path in paths:
        while (path := path.rpartition("/")[0]) and path not in folders:
            folders.add(path)
    return folders


class _Walk:
    def __init__(self, root: Path, tree: Collection[str], skipped: Container[str]) -> None:
        self._root, self._tree, self._skipped = root, tree, skipped
        self._folders = folders_of(tree)

    def files(self, folder: str) -> Iterator[str]:
        for path, is_folder in self.tops(folder):
            yield from self.files(path) if is_folder else [path]

    def tops(self, folder: str) -> Iterator[tuple[str, bool]]:
        """The outermost files and folders in `folder` of which the tree has nothing."""
        try:
            entries = list(os.scandir(self._root / folder))
        except OSError:
            return
        for entry in entries:
            path = f"{folder}/{entry.name}" if folder else entry.name
            if path in self._tree or path in self._skipped or entry.name in _NEVER_ENTERED:
                continue
            if not entry.is_dir(follow_symlinks=False):
                if entry.is_symlink() or entry.is_file():
                    yield path, False
            elif path in self._folders:
                yield from self.tops(path)
            elif not (path.endswith(".egg-info") or _is_a_tools(entry.path)):
                yield path, True


def _is_a_tools(folder: str) -> bool:
    return any(os.path.exists(f"{folder}/{mark}") for mark in _MARKS_OF_TOOLS)
