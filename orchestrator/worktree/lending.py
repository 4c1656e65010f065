"""Fills a new worktree with a project's files and its environment, so that its tests run there.

The environment must lead to the new worktree's code, and installing into it must leave the
project's own alone. So installed packages are hard links, which cost no space and which an
installer replaces, and the few files that name the project's folder are rewritten.
"""

import os
import re
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from orchestrator.policy.generated import CACHE_FOLDERS
from orchestrator.worktree.unlisted import MAX_FOLDER, folders_of

MAX_COPIED = 64 << 20  # bytes of one ignored file or folder that is no environment
_INSTALLED = ("node_modules", "bower_components", ".yarn", ".bundle", "vendor", "Pods")
_SKIPPED = frozenset((".git", "__pycache__", ".cache", ".tox", ".nox", *CACHE_FOLDERS))
# Where installers write the project's path: scripts, and what makes an install editable.
_NAMING_FOLDERS = ("bin", ".bin", "site-packages")
_NAMING_FILES = ("pyvenv.cfg", "direct_url.json")
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH", "VIRTUAL_ENV", "CONDA_PREFIX")


def copy_project(source: Path, target: Path, tree: Collection[str]) -> None:
    """`tree` holds the project's own files. All else in `source` is lent, unless it is large."""
    lender, folders = _Lender(str(source), str(target)), folders_of(tree)
    for folder in sorted(folders):
        (target / folder).mkdir(exist_ok=True)
    for folder in ("", *folders):
        for entry in _entries(source / folder):
            path = os.path.join(folder, entry.name)
            if path in tree and not entry.is_dir(follow_symlinks=False):
                shutil.copy2(entry, target / path, follow_symlinks=False)
            elif path not in folders:
                lender.lend(entry)


def variables(source: Path, target: Path, inherited: Mapping[str, str]) -> dict[str, str]:
    """The search paths by which a program finds `target`'s code, and not `source`'s."""

    def moved(part: str) -> str:
        there = Path(part).is_relative_to(source) and target / Path(part).relative_to(source)
        return str(there) if there and there.exists() else part

    found = {name: inherited[name].split(os.pathsep) for name in _SEARCH_PATHS if name in inherited}
    if editable := list(dict.fromkeys(_editable_from_outside(source, inherited))):
        found["PYTHONPATH"] = [*found.get("PYTHONPATH", ()), *editable]
    return {name: os.pathsep.join(map(moved, parts)) for name, parts in found.items()}


def _editable_from_outside(source: Path, inherited: Mapping[str, str]) -> Iterator[str]:
    """The project's folders that a Python environment outside it imports from."""
    pythons = (shutil.which(name, path=inherited.get("PATH")) for name in ("python", "python3"))
    prefixes = [*(Path(python).parent.parent for python in pythons if python), source / ".venv"]
    named = re.compile(rf"{re.escape(str(source))}(?:/[^'\"\r\n]*)?(?=['\"\r\n]|\Z)")
    for prefix in (each for each in prefixes if not each.resolve().is_relative_to(source)):
        for file in prefix.glob("lib/python*/site-packages/*.pth"):
            yield from named.findall(os.fsdecode(file.read_bytes()))
        for file in prefix.glob("lib/python*/site-packages/__editable__*.py"):  # names packages
            yield from map(os.path.dirname, named.findall(os.fsdecode(file.read_bytes())))


class _Lender:
    def __init__(self, source: str, target: str) -> None:
        self._source, self._target = source, target
        self._named = re.compile(re.escape(os.fsencode(source)) + rb"(?![\w.-])")

    def lend(self, entry: os.DirEntry[str]) -> None:
        """What cannot be read, or goes away meanwhile, is done without."""
        marks = (os.path.join(entry, mark) for mark in ("pyvenv.cfg", "conda-meta"))
        installed = entry.name in _INSTALLED or any(map(os.path.exists, marks))
        with suppress(FileNotFoundError, PermissionError):
            if installed or _is_small(entry):
                for each in _walk(entry):
                    self._lend_one(each, installed)

    def _lend_one(self, entry: os.DirEntry[str], installed: bool) -> None:
        copy = self._target + entry.path.removeprefix(self._source)
        if entry.is_symlink():
            os.symlink(self._link_from(entry.path), copy)
        elif entry.is_dir():
            os.mkdir(copy)
        elif entry.is_file() and not (installed and self._rewritten(entry, copy)):
            with suppress(OSError):  # on another file system
                if installed:
                    return os.link(entry, copy)
            shutil.copy2(entry, copy)
        return None

    def _link_from(self, link: str) -> str:
        """One that leads into the project, as a workspace's package does, leads into the copy."""
        written = os.readlink(link)
        end = os.path.normpath(os.path.join(os.path.dirname(link), written))
        if not (end + os.sep).startswith(self._source + os.sep):
            return end
        return self._target + end.removeprefix(self._source) if os.path.isabs(written) else written

    def _rewritten(self, entry: os.DirEntry[str], copy: str) -> bool:
        folder = os.path.basename(os.path.dirname(copy))
        may_name = folder in _NAMING_FOLDERS or entry.name in _NAMING_FILES
        if not may_name or entry.stat().st_size > 1 << 20:
            return False
        if b"\0" in (text := Path(entry).read_bytes()):
            return False
        Path(copy).write_bytes(self._named.sub(lambda _: os.fsencode(self._target), text))
        shutil.copymode(entry, copy)
        return True


def _is_small(top: os.DirEntry[str]) -> bool:
    found = list(islice(_walk(top), MAX_FOLDER + 1))
    files = (each for each in found if each.is_file(follow_symlinks=False))
    return len(found) <= MAX_FOLDER and sum(each.stat().st_size for each in files) <= MAX_COPIED


def _walk(entry: os.DirEntry[str]) -> Iterator[os.DirEntry[str]]:
    if entry.name in _SKIPPED or entry.path.endswith("/.claude/worktrees"):
        return
    yield entry
    for each in _entries(entry) if entry.is_dir(follow_symlinks=False) else ():
        yield from _walk(each)


def _entries(folder: os.PathLike[str]) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except FileNotFoundError:  # outside a sparse checkout
        return []
