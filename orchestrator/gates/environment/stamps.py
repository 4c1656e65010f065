"""Tells whether anything that a command may have used has changed, apart from the tree."""

import hashlib
import os
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from orchestrator.gates.environment import programs
from orchestrator.gates.protocol import Context
from orchestrator.policy.generated import CACHE_FOLDERS
from orchestrator.worktree.leftovers import is_cache

MAX_FILES = 500_000
# Caches, which follow from the other files, and the folders of editors, hosts and Modegate.
_UNUSED = frozenset((
    *CACHE_FOLDERS, "__pycache__", ".cache", ".vite", ".vite-temp", ".vitest", ".gradle", ".git",
    ".idea", ".vscode", ".DS_Store", ".modegate", ".claude", ".codex", ".gemini",
    ".opencode", ".pi",
))  # fmt: skip


def of_ignored_files(root: Path, tree: Container[str]) -> str | None:
    """Every file under `root` that the tree lacks: .venv, node_modules, .env and builds.

    None if there are too many to look at.
    """
    stamp, count = hashlib.sha256(), 0
    for path, status in _walk(str(root), "", tree):
        if (count := count + 1) > MAX_FILES:
            return None
        stamp.update(os.fsencode(f"{path}\0{_version(status)}\0"))
    return stamp.hexdigest()


def of_programs(context: Context, cwd: str, command: str, env: Mapping[str, str]) -> list[str]:
    """What is installed outside the project, as far as installing and upgrading show."""
    root, folder, variables = context.root, context.root / cwd, {**context.runner.variables, **env}
    sites = programs.python_packages(context, cwd, command, env, guess=True)
    searched = [Path(p) for p in variables.get("PATH", "").split(os.pathsep) if os.path.isabs(p)]
    # A package in a folder of PYTHONPATH is installed in the same way.
    sites += [Path(p) for p in variables.get("PYTHONPATH", "").split(os.pathsep) if p]
    outside = [
        p for p in ((folder / site).resolve() for site in sites) if not p.is_relative_to(root)
    ]
    packages = [entry for site in outside for entry in _listed(site)]
    found = [*programs.named(folder, command, variables), *searched, *packages]
    return list(_versions(path for path in found if not path.is_relative_to(root)))


def _listed(folder: Path) -> list[Path]:
    """A package's own folder is left out, as Python writes its caches there."""
    entries = sorted(folder.iterdir()) if folder.is_dir() else []
    return [
        entry for entry in entries if entry.suffix in (".dist-info", ".egg-info", ".pth", ".py")
    ]


def _versions(paths: Iterable[Path]) -> Iterator[str]:
    for path in paths:
        with suppress(OSError):
            yield f"{path} {_version(path.stat())}"


def _version(status: os.stat_result) -> tuple[int, ...]:
    """No program can set a file's ctime back. But that of a hard link, as uv and pnpm make them,
    moves whenever another project installs the same package."""
    changed = status.st_ctime_ns if status.st_nlink == 1 else 0
    return status.st_ino, status.st_size, status.st_mtime_ns, changed


def _walk(root: str, folder: str, tree: Container[str]) -> Iterator[tuple[str, os.stat_result]]:
    with suppress(OSError), os.scandir(f"{root}/{folder}") as listing:
        entries = {entry.name: entry for entry in listing}
        if "CACHEDIR.TAG" in entries and "pyvenv.cfg" not in entries and folder:
            return  # such as Cargo's target
        for name in sorted(entries.keys() - _UNUSED):
            entry, path = entries[name], folder + name
            shared = name == "node_modules" and name not in folder  # worktrees may link to one
            if entry.is_dir(follow_symlinks=shared):
                yield from _walk(root, f"{path}/", tree)
            elif path not in tree and not is_cache(path):
                yield path, entry.stat(follow_symlinks=False)
