"""How a Python project's tools are started: through its package manager, or its environment."""

import re
import shlex
import subprocess
from collections.abc import Sequence
from functools import cached_property
from shutil import which
from typing import Any

from orchestrator.gates.commands.python import interpreter, own_interpreter
from orchestrator.gates.detect.layout import Layout, joined, relative, table, texts, upward

_MANAGERS = {"uv.lock": "uv", "poetry.lock": "poetry", "pdm.lock": "pdm", "Pipfile.lock": "pipenv"}
_SET_UP = {"uv": "uv sync", "pipenv": "pipenv sync --dev"}
_MODULES = ("pytest", "pytest_cov", "ruff", "flake8", "mypy", "pyright", "basedpyright", "black",
            "isort", "pylint", "pre_commit", "poethepoet")  # fmt: skip
_PROBE = f"from importlib.util import find_spec; print(*filter(find_spec, {_MODULES}))"
_NAME = re.compile(r"[A-Za-z0-9][\w.-]*")


def normal(requirement: str) -> str:
    """The name in a requirement, as the packaging standards compare it."""
    name = _NAME.match(requirement.strip())
    return re.sub(r"[-_.]+", "-", name[0]).lower() if name else ""


class Tools:
    """`workspace` is the folder of the uv workspace that the project is a member of."""

    def __init__(self, layout: Layout, folder: str, workspace: str | None = None) -> None:
        self.layout, self.folder, self._workspace = layout, folder, workspace
        self._homes = [folder, *([] if workspace is None else [workspace])]
        self.pyproject = layout.data(folder, "pyproject.toml")
        locked = (name for lock, name in _MANAGERS.items() if layout.has(self._homes[-1], lock))
        poetry = "poetry" if table(self.pyproject, "tool", "poetry") and which("poetry") else None
        self.manager = "uv" if workspace is not None else next(locked, poetry)
        if self.manager and not which(self.manager) and self._own_python:
            self.manager = None

    @property
    def set_up(self) -> str:
        if not self.manager:
            return "install pytest and the project's packages in its environment"
        install = _SET_UP.get(self.manager, f"{self.manager} install")
        first = "" if which(self.manager) else f"install {self.manager}, and "
        return f"{first}run `{install}`"

    def has(self, package: str) -> bool:
        """Whether the project asks for a package, or its environment has it."""
        return any(package in names for names in self.declared.values()) or (
            self.manager != "uv" and package.replace("-", "_") in self._installed
        )

    def python(self, *packages: str) -> str:
        if self.manager:
            return f"{self._run(packages)} python"
        return shlex.quote(self._own_python or interpreter(self.layout.root) or "python3")

    def program(self, name: str, package: str = "") -> str:
        """The words that start a tool. One that the project lacks may be on the PATH."""
        if not self.has(package := package or name):
            return name
        if self.manager:
            return f"{self._run([package])} {name}"
        # As a program where there is one: `python -m` would prefer a file in the project.
        if self._own_python:
            return shlex.quote(f"{self._own_python.rpartition('/')[0]}/{name}")
        return name if which(name) else f"{self.python()} -m {package.replace('-', '_')}"

    def activated(self, command: str, *packages: str) -> str:
        """A command that finds the environment's programs on its PATH."""
        if self.manager:
            return f"{self._run(packages)} {command}"
        folder = self._own_python.rpartition("/")[0]
        return f'PATH="$PWD/{folder}:$PATH" {command}' if folder else command

    @cached_property
    def declared(self) -> dict[str, set[str]]:
        """The packages that the project asks for, by the flag that has uv install them."""
        found: dict[str, set[str]] = {"": set()}
        for home in self._homes:
            pyproject = self.layout.data(home, "pyproject.toml")
            for flag, requirements in _requirements(pyproject):
                found.setdefault(flag, set()).update(map(normal, requirements))
        for path in self.layout.files(self.folder) if self.manager != "uv" else ():
            if re.fullmatch(r"[^/]*requirements[^/]*\.(txt|in)|Pipfile", path):
                found[""].update(map(normal, self.layout.text(self.folder, path).splitlines()))
        return found

    def _run(self, packages: Sequence[str]) -> str:
        if self.manager != "uv":
            return f"{self.manager} run"
        is_workspace = self._workspace is not None or table(
            self.pyproject, "tool", "uv", "workspace"
        )
        flags = ["--all-packages"] if is_workspace else []
        for package in packages:
            holders = [flag for flag, names in self.declared.items() if package in names]
            if holders and not {"", *flags} & {*holders}:
                flags.append(min(holders, key=lambda flag: len(self.declared[flag])))
        return " ".join(["uv run", *flags])

    @cached_property
    def _own_python(self) -> str:
        for home in upward(self.folder):
            if python := own_interpreter(self.layout.root / home):
                return relative(joined(home, python), self.folder)
        return ""

    @cached_property
    def _installed(self) -> list[str]:
        command, folder = (
            [*shlex.split(self.python()), "-c", _PROBE],
            self.layout.root / self.folder,
        )
        try:
            probe = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60)
        except (OSError, subprocess.TimeoutExpired):
            return []
        return probe.stdout.split()


def _requirements(pyproject: dict[str, Any]) -> list[tuple[str, list[str]]]:
    """Each list of requirements, with uv's flag for it. What is installed anyway has none."""
    project, uv = table(pyproject, "project"), table(pyproject, "tool", "uv")
    poetry, groups = table(pyproject, "tool", "poetry"), table(pyproject, "dependency-groups")
    default = uv.get("default-groups", ["dev"])
    found = [("", texts(project.get("dependencies")) + texts(uv.get("dev-dependencies")))]
    for name in groups:
        is_default = default == "all" or name in texts(default)
        found.append(("" if is_default else f"--group {shlex.quote(name)}", _group(groups, name)))
    for name, extra in table(project, "optional-dependencies").items():
        found.append((f"--extra {shlex.quote(name)}", texts(extra)))
    tables = [poetry, *table(poetry, "group").values()]
    named = [
        name
        for t in tables
        for key in ("dependencies", "dev-dependencies")
        for name in table(t, key)
    ]
    pdm = table(pyproject, "tool", "pdm", "dev-dependencies").values()
    return [*found, ("", [*named, *(item for each in pdm for item in texts(each))])]


def _group(groups: dict[str, Any], name: str) -> list[str]:
    names, found = [name], []
    for each in names:
        items = groups[each] if isinstance(groups.get(each), list) else []
        found += texts(items)
        included = (str(item.get("include-group")) for item in items if isinstance(item, dict))
        names += [other for other in included if other not in names]
    return found
