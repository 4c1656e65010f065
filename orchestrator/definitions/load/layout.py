"""Files and folders that were meant as definitions, and are not read because of their names."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from orchestrator.definitions.load.discovery import FOLDERS, Discovery, definitions_in
from orchestrator.definitions.problems import Problem, nearest

_FOLDERS = (*FOLDERS, "scenarios")
_CONFIG = re.compile(r"(config|settings|modegate)(\.(ya?ml|json|toml|txt))*")
_CONFIG_AT_THE_TOP = re.compile(r"\.?modegate(\.config)?\.ya?ml")
_SUFFIXES = {"modes": ".md", "overlays": ".md", "workflows": ".yaml"}
_TEXT = (".md", ".markdown", ".mdx", ".txt", ".yaml", ".yml", ".json", "")


def misnamed(root: Path) -> Iterator[Problem]:
    """The project's rules are not in force under these names, so no run may start."""
    for path in _entries(root):
        if path.name.lower() == ".modegate":
            yield from _misspelt(root, path, ".modegate")
    for path in _entries(root / ".modegate"):
        name = path.name.lower()
        if name in ("config.yaml", *_FOLDERS):
            yield from _misspelt(root, path, name)
        elif name == "config.yml" and not os.path.lexists(path.with_name("config.yaml")):
            yield _problem(root, path, "misnamed-file", "rename this file to config.yaml")


def ignored(discovery: Discovery) -> Iterator[Problem]:
    """What only looks like a definition, or is in the user's folders and so not the project's."""
    root = discovery.root
    for path in _entries(root):
        if _CONFIG_AT_THE_TOP.fullmatch(path.name.lower()):
            yield _unread(root, path, "the config is .modegate/config.yaml")
    for path in _entries(root / ".modegate"):
        if _CONFIG.fullmatch(path.name.lower()) and path.name.lower() != "config.yaml":
            yield _unread(root, path, "the config is .modegate/config.yaml")
    built_in = {
        kind: {source.path.stem for source in discovery.files(kind) if source.built_in}
        for kind in _SUFFIXES
    }
    for layer in discovery.layers:
        if layer.namespace == "modegate":
            continue
        for path in _entries(layer.base) if layer.base.name == ".modegate" else ():
            meant = nearest(path.name, _FOLDERS, cutoff=0.85)
            if meant and path.is_dir() and not (layer.base / meant).exists():
                yield _unread(root, path, f"rename it to {meant}")
        for kind, folder in layer.folders.items():
            yield from _in_folder(root, folder, kind, built_in[kind])


def _in_folder(root: Path, folder: Path, kind: str, built_in: set[str]) -> Iterator[Problem]:
    read = definitions_in(folder, kind)
    first = {path.stem: path for path in reversed(read)}
    for path in _entries(folder):
        stem = path.name.partition(".")[0]
        if path not in read:
            aside = stem.lower() in ("", "readme", "license") or stem in first
            if path.is_file() and path.suffix.lower() in _TEXT and not aside:
                yield _unread(root, path, f"rename it to {stem}{_SUFFIXES[kind]}")
        elif first[path.stem] != path:
            yield _unread(root, path, f"{first[path.stem].name} has the same name, so keep one")
        elif path.stem not in built_in and (lower := path.stem.lower()) in built_in:
            message = f"this does not replace the built-in '{lower}'; rename it in lower case"
            yield _problem(root, path, "wrong-case", message)


def _misspelt(root: Path, path: Path, name: str) -> Iterator[Problem]:
    if path.name == name:
        return
    proper = path.with_name(name)
    if not proper.exists():
        yield _problem(root, path, "misnamed-file", f"this is not read; rename it to {name}")
    elif proper.samefile(path):
        message = f"a disk that tells case apart will not read this; rename it to {name}"
        yield _problem(root, path, "wrong-case", message)
    else:
        message = f"this is not read; move what it holds into {name}, and remove it"
        yield _problem(root, path, "misnamed-file", message)


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if os.path.exists(path))
    except OSError:
        return []


def _unread(root: Path, path: Path, fix: str) -> Problem:
    return _problem(root, path, "ignored-file", f"this is not read; {fix}")


def _problem(root: Path, path: Path, rule: str, message: str) -> Problem:
    shown = path.relative_to(root) if path.is_relative_to(root) else path
    return Problem(str(shown), 1, 1, rule, message, "", path)
