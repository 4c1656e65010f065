"""The linters, formatters and type checkers that a Python project uses."""

import re
import shlex

from orchestrator.gates.detect.found import Member
from orchestrator.gates.detect.layout import Layout, table
from orchestrator.gates.detect.python_tasks import task_runners
from orchestrator.gates.detect.python_tools import Tools
from orchestrator.gates.detect.scripts import calls
from orchestrator.gates.sources import PYTHON, is_test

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
_MYPY_CALL = re.compile(r"""\bmypy((?: +[\w./=-]+)+)["']?$""", re.M)
_MYPY_SECTION = re.compile(r"^\[mypy\]\n((?:(?!\[).*\n)*)", re.M)
_PACKAGE = re.compile(r"(.*/)?src(?=/)|[^/]+(?=/__init__\.py$)")


def add_checks(member: Member, tools: Tools) -> None:
    layout, workspace, ran = tools.layout, member.workspace, ""
    for runner, scripts in task_runners(tools):
        for name in scripts.checks():
            if calls(scripts.whole(name), "|".join(_LINTERS)):
                member.lint(name, f"{runner} {shlex.quote(name)}", "if it runs")
                ran += f"\n{scripts.whole(name)}"

    def adopt(name: str, tool: str, arguments: str, is_configured: bool) -> None:
        run = f"{tools.program(tool)} {arguments}".strip()
        member.lint(name, run, "always" if is_configured and tools.has(tool) else "if it runs")

    automation = layout.automation(member.folder)
    for tool, (arguments, _) in _LINTERS.items():
        own = _configures(layout, member.folder, tool)
        # What a workspace has settings for runs once, from its own folder.
        is_theirs = workspace is not None and (not own or _configures(layout, workspace, tool))
        is_replaced = tools.has(f"based{tool}")  # which reads pyright's settings
        is_used = own or (tools.has(tool) and _is_wanted(tools, tool, automation))
        if is_used and not (calls(ran, tool) or is_theirs or is_replaced):
            adopt(
                tool, tool, _mypy_targets(tools, automation) if tool == "mypy" else arguments, own
            )
    formats = re.search(r"ruff[ -]format|ruff\.format\]", automation)
    if formats and workspace is None and "ruff format" not in ran:
        adopt("format", "ruff", "format --check --force-exclude {changed}", True)


def _configures(layout: Layout, folder: str, tool: str) -> bool:
    shared = "\n".join(layout.text(folder, name) for name in ("setup.cfg", "tox.ini"))
    in_pyproject = tool in table(layout.data(folder, "pyproject.toml"), "tool")
    return in_pyproject or f"[{tool}]" in shared or layout.has(folder, *_LINTERS[tool][1])


def _is_wanted(tools: Tools, tool: str, automation: str) -> bool:
    """Whether a tool with no settings is in use, and not just in the environment."""
    if tool == "ruff":
        return not _configures(tools.layout, tools.folder, "flake8")
    return any(tool in names for names in tools.declared.values()) or calls(automation, tool)


def _mypy_targets(tools: Tools, automation: str) -> str:
    """All of the project's code, since a change can break a caller that it did not touch."""
    layout, folder = tools.layout, tools.folder
    ini = "".join(f"{layout.text(folder, n)}\n" for n in ("mypy.ini", ".mypy.ini", "setup.cfg"))
    keys = re.findall(r"(?m)^\w+", "".join(_MYPY_SECTION.findall(ini)))
    if {"files", "packages", "modules"} & {*keys, *table(tools.pyproject, "tool", "mypy")}:
        return ""
    for arguments in _MYPY_CALL.findall(automation):
        paths = [word for word in arguments.split() if not word.startswith("-")]
        if paths and all((layout.root / folder / path).exists() for path in paths):
            return str(arguments.strip())
    code = (path for path in layout.files(folder) if path.endswith(PYTHON) and not is_test(path))
    packages = (_PACKAGE.match(path) for path in code if not layout.is_aside(path))
    return shlex.join(sorted({match[0] for match in packages if match})) or "."
