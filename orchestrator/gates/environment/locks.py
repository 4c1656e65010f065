"""Compares what is installed for a command with what the project's lock files describe."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from orchestrator.gates.environment import programs
from orchestrator.gates.environment.manifests import Inventory
from orchestrator.gates.protocol import CannotCheck, Context
from orchestrator.gates.sources import JAVASCRIPT, text_of
from orchestrator.gates.wording import few

Pins = Iterable[tuple[str, str]]  # package, version
Versions = Mapping[str, set[str]]

_NODE = re.compile(r"\b(npm|npx|pnpm|yarn|node|node_modules|jest|vitest|mocha|eslint|tsc)\b")
_IMPORT = re.compile(r"""\b(?:from|import|require)[ (]*["']((?:@[\w.-]+/)?\w[\w.-]*)["'/]""")


@dataclass(frozen=True)
class Stale:
    """`by_change` is whether the change moved any of these packages in the lock file."""

    lock: str
    packages: list[str]
    remedy: str
    by_change: bool

    def __str__(self) -> str:
        packages = "; ".join(few(self.packages, 3))
        return f"the environment is stale against {self.lock} ({packages}); {self.remedy}"


@dataclass(frozen=True)
class _Format:
    read: Callable[[str], Pins]
    sync: str
    manifest: str = ""  # what it is made from
    update: str = ""
    # What is installed, from the lock file's folder and its packages. None for Python's formats.
    installed: Callable[[Path, Versions], Pins] | None = None


def stale(
    context: Context, cwd: str, command: str, env: Mapping[str, str], *, guess: bool
) -> list[Stale]:
    """With `guess`, a command that names no package manager or interpreter is taken to use them."""
    root, found = context.root, list[Stale | None]()
    if lock := _nearest(context, cwd, _PYTHON):
        sites = programs.python_packages(context, cwd, command, env, guess=guess)
        if sites:
            found.append(
                _behind(context, lock, cwd)
                or _compare(context, lock, lambda _: _distributions(sites))
            )
    if (guess or _NODE.search(command)) and (lock := _nearest(context, cwd, _JAVASCRIPT)):
        installed, place = _format(lock).installed, (root / lock).parent
        assert installed
        found.append(
            _behind(context, lock, cwd)
            or _unlocked(context, lock, cwd)
            or _compare(context, lock, partial(installed, place))
        )
    return [each for each in found if each]


def is_made_into_a_lock(path: str) -> bool:
    name = posixpath.basename(path)
    return any(form.manifest == name for form in (_PYTHON | _JAVASCRIPT).values())


def lacking(context: Context, workspace: str, member: str, others: Iterable[str]) -> Stale | None:
    """A workspace's lock file that lists some `others` of its members must list a new one too."""

    def lists(text: str, folder: str) -> bool:
        name = re.escape(posixpath.relpath(folder, workspace or "."))
        return bool(re.search(rf"""(?m)(^  '?|"|@workspace:){name}["':]""", text))

    for name, form in (_PYTHON | _JAVASCRIPT).items():
        lock = posixpath.join(workspace, name)
        if form.manifest and (context.root / member / form.manifest).is_file():
            text = text_of(context, context.tree, lock)
            if any(lists(text, other) for other in others) and not lists(text, member):
                where = f" in {workspace}" if workspace else ""
                return Stale(lock, [f"it lacks {member}"], f"run `{form.update}`{where}", True)
    return None


def _nearest(context: Context, cwd: str, names: Iterable[str]) -> str | None:
    """Of several in one folder, one that the change edits."""
    for folder in programs.folders_up(context.root, context.root / cwd):
        paths = [(folder / name).relative_to(context.root).as_posix() for name in names]
        if paths := [path for path in paths if (context.root / path).is_file()]:
            changes = context.worktree.changes(context.base_tree, context.tree)
            return min(paths, key=lambda path: path not in changes)
    return None


def _format(lock: str) -> _Format:
    return (_PYTHON | _JAVASCRIPT)[posixpath.basename(lock)]


def _behind(context: Context, lock: str, cwd: str) -> Stale | None:
    """The change asks for other dependencies, and has left the lock file as it was."""
    form, folder = _format(lock), posixpath.dirname(lock)
    changes = context.worktree.changes(context.base_tree, context.tree)
    if lock in changes or not (form.manifest and (text := text_of(context, context.tree, lock))):
        return None
    member = posixpath.relpath(cwd, folder or ".")
    folders = {folder or ".", cwd} if member in text else {folder or "."}
    paths = changes.keys() & {posixpath.normpath(f"{each}/{form.manifest}") for each in folders}
    try:
        before, now = (_wanted(context, tree, paths) for tree in (context.base_tree, context.tree))
    except CannotCheck:
        return None  # its own tool says what is wrong with it
    locked = "".join(text.lower().split())
    new = sorted(n for n, wanted in now - before if n not in locked or wanted not in locked)
    where = f" in {folder}" if folder else ""
    lines = [f"it lacks the change to {name}" for name in new]
    return Stale(lock, lines, f"run `{form.update}`{where}", True) if new else None


def _unlocked(context: Context, lock: str, cwd: str) -> Stale | None:
    """The change imports a package that is installed, and that a fresh install would not bring."""
    worktree, root, start = context.worktree, context.root, "" if cwd == "." else f"{cwd}/"
    changes = worktree.changes(context.base_tree, context.tree)
    paths = [path for path in changes if path.startswith(start) and path.endswith(JAVASCRIPT)]
    if not (paths and (text := text_of(context, context.tree, lock))):
        return None
    added = worktree.added_lines(context.base_tree, context.tree)
    is_locked = cache(lambda name: re.search(rf"""(?<![\w.-]){re.escape(name)}[@"':/]""", text))
    names = {
        name
        for path in paths
        for name in _IMPORT.findall("\n".join(added.get(path, {}).values()))
        if not is_locked(name)
        for folder in programs.folders_up(root, (root / path).parent)
        if (folder / "node_modules" / name / "package.json").is_file()
        and _nearest(context, posixpath.dirname(path), _JAVASCRIPT) == lock
        and name not in _IMPORT.findall(text_of(context, context.base_tree, path))
    }
    lines = [f"{name} is installed and imported, but not locked" for name in sorted(names)]
    remedy = f"add it to package.json and run `{_format(lock).update}`"
    return Stale(lock, lines, remedy, True) if names else None


def _wanted(context: Context, tree: str, paths: set[str]) -> set[tuple[str, str]]:
    declared = Inventory(paths, lambda path: context.worktree.read(tree, path) or b"").declared
    return {(each.name.lower(), "".join(each.wanted.lower().split())) for each in declared}


def _compare(context: Context, lock: str, find: Callable[[Versions], Pins]) -> Stale | None:
    """A package that is locked and absent may be for another platform, and a test will miss it."""
    form = _format(lock)
    before, now = (
        _versions(form.read, text_of(context, tree, lock).replace("\r\n", "\n"))
        for tree in (context.base_tree, context.tree)
    )
    installed: dict[str, set[str]] = defaultdict(set)
    for name, version in find({**before, **now}):
        installed[name].add(version)
    # A requirements file need not list what its packages bring in.
    complete = not lock.endswith(".txt")
    wrong = [
        name
        for name in installed
        if (installed[name] - now[name] if name in now else complete and name in before)
    ]
    moved = {name for name in wrong if before.get(name) != now.get(name)}
    lines = [
        f"{name.removeprefix('node_modules/')} {_listed(installed[name])} is installed, "
        + (f"not {_listed(now[name])}" if name in now else "and no longer locked")
        for name in sorted(wrong, key=lambda name: (name not in moved, name))
    ]
    where = f" in {folder}" if (folder := posixpath.dirname(lock)) else ""
    return Stale(lock, lines, f"run `{form.sync}`{where}", bool(moved)) if wrong else None


def _listed(versions: set[str]) -> str:
    return " or ".join(sorted(versions))


def _versions(read: Callable[[str], Pins], text: str) -> Versions:
    """A lock file that cannot be read describes nothing. Its own tool says what is wrong."""
    versions: dict[str, set[str]] = {}
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        for name, version in read(text):
            versions.setdefault(name, set()).add(version)
    return versions


def _python_pin(name: str, version: str) -> tuple[str, str]:
    """As PEP 503 and PEP 440 compare them: 1.0 is 1.0.0, and `+cpu` names only a build."""
    release = re.sub(r"(\.0)+$", "", version.lower().partition("+")[0])
    return re.sub(r"[-_.]+", "-", name).lower(), release


def _distributions(sites: list[Path]) -> Pins:
    names = (folder.stem for site in sites for folder in site.glob("*-*.dist-info"))
    return [_python_pin(*name.rsplit("-", 1)) for name in names]


def _toml_packages(text: str) -> Pins:
    """The project's own packages are left out: their code is the tree's, whatever the version."""
    for table in re.split(r"(?m)^\[\[packages?\]\]\n", text)[1:]:
        pin = re.match(r'name = "(.+)"\nversion = "(.+)"', table)
        if pin and not re.search(
            r"(?m)^source = \{ (editable|virtual)|^(develop|editable) = t", table
        ):
            yield _python_pin(pin[1], pin[2])


def _pipfile_lock(text: str) -> Pins:
    document = json.loads(text)
    for name, entry in {**document.get("develop", {}), **document["default"]}.items():
        if "version" in entry:
            yield _python_pin(name, entry["version"].lstrip("="))


def _requirements(text: str) -> Pins:
    pins = re.findall(r"(?m)^([\w.-]+)(?:\[.*\])? *== *([\w.!+]+)(?=[\s;#\\]|$)", text)
    return [_python_pin(*pin) for pin in pins]


def _package_lock(text: str) -> Pins:
    """A package goes by its folder, as several versions of it may be installed."""
    for path, entry in json.loads(text)["packages"].items():
        if "node_modules/" in path and "version" in entry:
            yield path, entry["version"]


def _in_folders(folder: Path, locked: Versions) -> Iterator[tuple[str, str]]:
    for path in locked:
        with suppress(OSError, ValueError, LookupError, TypeError):
            yield path, str(json.loads((folder / path / "package.json").read_bytes())["version"])


def _pnpm_lock(text: str) -> Pins:
    return re.findall(r"(?m)^  ['\"]?/?(@?[^@\s'\"]+)@(\d[^(:'\"]*)", text)


def _pnpm_installed(folder: Path, _: Versions) -> Pins:
    """pnpm keeps the part of the lock file that it has installed."""
    copy = folder / "node_modules/.pnpm/lock.yaml"
    return _pnpm_lock(copy.read_text(errors="replace")) if copy.is_file() else ()


def _yarn_lock(text: str) -> Pins:
    entries = re.findall(r'(?m)^"?(@?[^@\s"]+)@(.*):\n +version:? "?([^"\s]+)', text)
    own = re.compile(r"workspace:|link:|portal:|file:")
    return [(f"node_modules/{name}", v) for name, wanted, v in entries if not own.search(wanted)]


def _yarn_installed(folder: Path, locked: Versions) -> Pins:
    if not (folder / ".pnp.cjs").is_file():
        return _in_folders(folder, locked)
    text = (folder / ".pnp.cjs").read_text(errors="replace")
    archives = re.findall(
        r'"packageLocation": "[^"]*-npm-(\d[^"/]*?)(?:-[\da-f]+){2}\.zip/([^"]+)/"', text
    )
    return [(path, version) for version, path in archives]


_PYTHON = {
    "uv.lock": _Format(_toml_packages, "uv sync", "pyproject.toml", "uv sync"),
    "poetry.lock": _Format(
        _toml_packages, "poetry sync", "pyproject.toml", "poetry lock && poetry sync"
    ),
    "pdm.lock": _Format(_toml_packages, "pdm sync --clean", "pyproject.toml", "pdm install"),
    "Pipfile.lock": _Format(
        _pipfile_lock, "pipenv sync --dev && pipenv clean", "Pipfile", "pipenv update --dev"
    ),
    "requirements.txt": _Format(_requirements, "pip install -r requirements.txt"),
}
_JAVASCRIPT = {
    "pnpm-lock.yaml": _Format(
        _pnpm_lock, "pnpm install", "package.json", "pnpm install", _pnpm_installed
    ),
    "yarn.lock": _Format(
        _yarn_lock, "yarn install", "package.json", "yarn install", _yarn_installed
    ),
    "package-lock.json": _Format(
        _package_lock, "npm ci", "package.json", "npm install", _in_folders
    ),
}
