"""The members that are Python projects, and their checks."""

import re
import shlex
from collections.abc import Iterator
from typing import Any

from orchestrator.gates.detect.found import Entry, Member, by_exit_code
from orchestrator.gates.detect.layout import (
    Layout,
    joined,
    listed,
    relative,
    table,
    texts,
    upward,
    within,
)
from orchestrator.gates.detect.python_tools import Tools, normal
from orchestrator.gates.detect.scripts import Scripts, calls, commands
from orchestrator.gates.sources import PYTHON, SOURCE, is_test

_MANIFESTS = (
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "pytest.ini",
    "requirements.txt",
    "Pipfile",
)
_COVERAGE = "--cov-report=xml:{coverage}"
# The project's own threshold holds only where its own command measures coverage.
_MEASURE = "--cov=. --cov-branch --cov-fail-under=0"
# Each tool's arguments, and the files that hold nothing but its settings.
_LINTERS = {
    "ruff": ("check --no-fix --force-exclude {changed}", ("ruff.toml", ".ruff.toml")),
    "flake8": ("{changed}", (".flake8",)),
    "pylint": ("{changed}", ("pylintrc", ".pylintrc")),
    "black": ("--check {changed}", ()),
    "isort": ("--check --filter-files {changed}", (".isort.cfg",)),
    "mypy": ("", ("mypy.ini", ".mypy.ini")),
    "pyright": ("", ("pyrightconfig.json",)),
    "basedpyright": ("", ()),
}
_RULE = re.compile(r"^([\w./-]+) *:(?!:?=)(.*)((?:\n+\t.*)*)", re.M)


def find(layout: Layout) -> Iterator[Member]:
    every = layout.folders(*_MANIFESTS)
    workspaces = {folder: _workspace(layout, folder) for folder in every}
    folders = [f for f in every if workspaces[f] is not None or not layout.is_aside(f)]
    folders = [f for f in folders if _has_code(layout, f)]
    if not folders and _is_mostly_python(layout):
        folders = [""]  # it needs no manifest
    names = {_name(layout, folder): folder for folder in folders}
    for folder in folders:
        tools = Tools(layout, folder, workspaces.get(folder))
        member = Member(folder, "Python", PYTHON, tools.set_up, workspace=workspaces.get(folder))
        wanted = {name for each in tools.declared.values() for name in each if name}
        own = Tools(layout, folder).declared.values()
        member.needs = {names[n] for n in wanted & names.keys() if any(n in each for each in own)}
        member.needs |= _by_path(layout, folder) & {*folders}
        project = _Project(layout, member, tools, folders)
        if layout.has_tests(folder, PYTHON, folders) or len(folders) == 1:
            project.find_tests()
        project.find_checks()
        yield member


def _workspace(layout: Layout, folder: str) -> str | None:
    for above in list(upward(folder))[1:]:
        workspace = table(layout.data(above, "pyproject.toml"), "tool", "uv", "workspace")
        left_out = (f"!{glob}" for glob in texts(workspace.get("exclude")))
        if listed(folder, above, [*texts(workspace.get("members")), *left_out]):
            return above
    return None


def _has_code(layout: Layout, folder: str) -> bool:
    return not folder or any(path.endswith(PYTHON) for path in layout.files(folder))


def _is_mostly_python(layout: Layout) -> bool:
    code = [path.endswith(PYTHON) for path in layout.paths if path.endswith(SOURCE)]
    return 2 * sum(code) > len(code)


def _name(layout: Layout, folder: str) -> str:
    pyproject = layout.data(folder, "pyproject.toml")
    names = (table(pyproject, *keys).get("name") for keys in (["project"], ["tool", "poetry"]))
    return normal(str(next(filter(None, names), "")))


def _by_path(layout: Layout, folder: str) -> set[str]:
    """The folders that a manifest names by a relative path, as in `-e ../lib`."""
    names = (*_MANIFESTS, "requirements-dev.txt")
    text = "\n".join(layout.text(folder, name) for name in names)
    paths = re.findall(r"""(?m)(?:^|-e +|file:|\bpath *= *\[?["'])(\.\.[\w./-]*)""", text)
    return {joined(folder, path) for path in paths}


class _Project:
    def __init__(self, layout: Layout, member: Member, tools: Tools, folders: list[str]) -> None:
        self._layout, self._member, self._tools, self._folder = layout, member, tools, member.folder
        self._inner = [f for f in folders if f != self._folder and within(f, self._folder)]
        self._files = layout.files(self._folder, self._inner)
        self._runners = list(self._task_runners())

    def _task_runners(self) -> Iterator[tuple[str, Scripts]]:
        """The words that run one of the project's named commands, and those commands."""
        tool, tools = table(self._layout.data(self._folder, "pyproject.toml"), "tool"), self._tools
        if tools.manager == "pdm":
            yield "pdm run", _tasks(table(tool, "pdm", "scripts"), "pdm")
        if table(tool, "poe", "tasks") and tools.has("poethepoet"):
            yield (
                str(tools.program("poe", "poethepoet")),
                _tasks(table(tool, "poe", "tasks"), "poe"),
            )
        rules = _RULE.findall(self._layout.text(self._folder, "Makefile").replace("\\\n", " "))
        targets = {
            name: f"make {first}{recipe}".replace("\t@", "\t") for name, first, recipe in rules
        }
        # A recipe that installs or starts containers is set-up, and not only a check.
        everything = Scripts(targets)
        plain = (
            n for n in targets if not calls(everything.whole(n), "install|sync|docker|tox|nox")
        )
        yield tools.activated("make", "pytest"), Scripts({name: targets[name] for name in plain})

    def find_tests(self) -> None:
        tools, call, script = self._tools, "", ""
        for runner, scripts in self._runners:
            script = scripts.whole("test")
            if sum(calls(command, "pytest") for command in commands(script)) == 1:
                call = f"{runner} test"
                break
        else:
            script = ""
        if not call and not tools.has("pytest") and (other := self._without_pytest()):
            self._member.test(by_exit_code(f"{tools.python()} {other}"))
            self._member.no_coverage = "the project has no pytest and pytest-cov"
            return

        def way(flags: str) -> Entry:
            if call:
                return {
                    "run": call,
                    "env": {"PYTEST_ADDOPTS": re.sub(r"\{\w+\}", r'"\g<0>"', flags)},
                }
            others = (f" --ignore={shlex.quote(relative(f, self._folder))}" for f in self._inner)
            pytest = f"{tools.python('pytest', 'pytest-cov')} -m pytest{''.join(others)}"
            return {"run": f"{pytest} {flags}"}

        report = "--junitxml={report}"
        settings = " ".join(self._layout.text(self._folder, n) for n in (*_MANIFESTS, "tox.ini"))
        measures = re.search(r"addopts\s*=\s*(\[[^\]]*|.*(\n[ \t]+.*)*)--cov\b", settings)
        coverage = _COVERAGE if measures or "--cov" in script else f"{_MEASURE} {_COVERAGE}"
        may_have_it = tools.has("pytest-cov") or not tools.has("pytest")
        covered = [way(f"{report} {coverage}")] if may_have_it else []
        self._member.test(*covered, way(report), *([by_exit_code(call)] if call else []))
        self._member.no_coverage = (
            "" if tools.has("pytest-cov") else "the project has no pytest-cov"
        )

    def _without_pytest(self) -> str | None:
        if "manage.py" in self._files:
            return "manage.py test"
        tests = [path for path in self._files if is_test(path) and path.endswith(PYTHON)]
        sources = "\n".join(self._layout.text(self._folder, path) for path in tests[:50])
        if "TestCase" not in sources or re.search(r"\bpytest\b|^def test", sources, re.M):
            return None
        is_package = "tests/__init__.py" in self._files or not self._layout.has(
            self._folder, "tests"
        )
        return "-m unittest" if is_package else "-m unittest discover -s tests"

    def find_checks(self) -> None:
        ran = ""
        for runner, scripts in self._runners:
            for name in scripts.checks():
                if calls(scripts.whole(name), "|".join(_LINTERS)):
                    self._member.lint(name, f"{runner} {shlex.quote(name)}", "if it runs")
                    ran += f"\n{scripts.whole(name)}"
        # A workspace's linters run once, from its own folder. Type checkers need each member's.
        shared = self._member.workspace is not None
        automation = self._layout.automation(self._folder)
        for tool, (arguments, files) in _LINTERS.items():
            own = self._configures(self._folder, tool, files)
            theirs = shared and self._configures(str(self._member.workspace), tool, files)
            if calls(ran, tool) or (shared and (theirs or not own)):
                continue
            if own or (self._tools.has(tool) and self._is_wanted(tool, automation)):
                self._adopt(tool, tool, self._mypy_targets() if tool == "mypy" else arguments, own)
        formats = re.search(r"ruff[ -]format|ruff\.format\]", automation)
        if formats and not shared and "ruff format" not in ran:
            self._adopt("format", "ruff", "format --check --force-exclude {changed}", True)

    def _is_wanted(self, tool: str, automation: str) -> bool:
        """Whether a tool with no settings is in use, and not just in the environment."""
        if tool == "ruff":
            return not self._configures(self._folder, "flake8", _LINTERS["flake8"][1])
        asked_for = any(tool in names for names in self._tools.declared.values())
        return asked_for or calls(automation, tool)

    def _adopt(self, name: str, tool: str, arguments: str, configured: bool) -> None:
        if program := self._tools.program(tool):
            declared = configured and self._tools.has(tool)
            self._member.lint(
                name, f"{program} {arguments}".strip(), "always" if declared else "if it runs"
            )
        elif not self._runs_elsewhere(tool):
            self._member.notes.append(
                f"the project has settings for {tool}, which is not installed; to have it checked, "
                "add it to the project's environment and run init again"
            )

    def _runs_elsewhere(self, tool: str) -> bool:
        in_a_hook = tool in self._layout.text("", ".pre-commit-config.yaml")
        return in_a_hook or self._tools.has(f"based{tool}")  # it reads pyright's settings

    def _configures(self, folder: str, tool: str, files: tuple[str, ...]) -> bool:
        shared = "\n".join(self._layout.text(folder, name) for name in ("setup.cfg", "tox.ini"))
        in_pyproject = tool in table(self._layout.data(folder, "pyproject.toml"), "tool")
        return in_pyproject or f"[{tool}]" in shared or self._layout.has(folder, *files)

    def _mypy_targets(self) -> str:
        """All of the project's code, since a change can break a caller that it did not touch."""
        layout, folder = self._layout, self._folder
        ini = "\n".join(layout.text(folder, n) for n in ("mypy.ini", ".mypy.ini", "setup.cfg"))
        section = re.search(r"^\[mypy\]\n(?:[^\[].*\n?)*", ini, re.M)
        keys = {*table(layout.data(folder, "pyproject.toml"), "tool", "mypy")}
        if {"files", "packages", "modules"} & {
            *keys,
            *re.findall(r"(?m)^\w+", section[0] if section else ""),
        }:
            return ""
        for call in re.finditer(
            r"\bmypy((?: +[\w./=-]+)+)[\"']?$", layout.automation(folder), re.M
        ):
            words = [word for word in call[1].split() if not word.startswith("-")]
            if words and all((layout.root / folder / word).exists() for word in words):
                return call[1].strip()
        code = [
            path for path in layout.files(folder) if path.endswith(PYTHON) and not is_test(path)
        ]
        code = [path for path in code if not layout.is_aside(path) and path != "setup.py"]
        packages = (re.match(r"(.*/)?src(?=/)|[^/]+(?=/__init__\.py$)", path) for path in code)
        return shlex.join(sorted({match[0] for match in packages if match})) or "."


def _tasks(tasks: dict[str, Any], runner: str) -> Scripts:
    def text(task: Any) -> str:
        if isinstance(task, list):  # each item is another task's name, or a command
            return "\n".join(f"{runner} {text(item)}" for item in task)
        if isinstance(task, dict):
            parts = (task.get(key) for key in ("deps", "shell", "composite", "sequence", "ref"))
            command = " ".join(texts(task.get("cmd"))) or task.get("cmd")
            return "\n".join(map(text, filter(None, (*parts, command))))
        return str(task)

    return Scripts({name: text(task) for name, task in tasks.items()})
