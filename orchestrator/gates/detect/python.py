"""The members that are Python projects, and their tests."""

import re
import shlex
from collections.abc import Iterator

from orchestrator.gates.detect.found import Entry, Member, by_exit_code
from orchestrator.gates.detect.layout import Layout, joined, relative, table, within, workspace_of
from orchestrator.gates.detect.python_checks import add_checks
from orchestrator.gates.detect.python_tasks import task_runners
from orchestrator.gates.detect.python_tools import Tools, normal
from orchestrator.gates.detect.scripts import calls, commands
from orchestrator.gates.measuring import PYTEST_COVERAGE
from orchestrator.gates.sources import PYTHON, SOURCE, is_test

_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "requirements.txt",
              "Pipfile")  # fmt: skip
_REPORT = "--junitxml={report}"
_MEASURES = re.compile(r"addopts\s*=\s*(\[[^\]]*|.*(\n[ \t]+.*)*)--cov\b")


def find(layout: Layout) -> Iterator[Member]:
    workspaces = {
        folder: workspace_of(layout, folder, "pyproject.toml", "tool", "uv", "workspace")
        for folder in layout.folders(*_MANIFESTS)
    }
    folders = [
        folder
        for folder, workspace in workspaces.items()
        if (workspace is not None or not layout.is_aside(folder))
        and (not folder or any(path.endswith(PYTHON) for path in layout.files(folder)))
    ]
    at_the_root = not folders or layout.has_tests("", PYTHON, [*workspaces])
    if "" not in folders and at_the_root and _is_mostly_python(layout):
        folders.insert(0, "")  # it needs no manifest
    folders = [folder for folder in folders if not _only_has_tools(layout, folder, folders)]
    names = {_name(layout, folder): folder for folder in folders}
    for folder in folders:
        tools = Tools(layout, folder, workspaces.get(folder))
        member = Member(folder, "Python", PYTHON, tools.set_up, workspace=workspaces.get(folder))
        wanted = {name for each in Tools(layout, folder).declared.values() for name in each if name}
        member.needs = {names[name] for name in wanted & names.keys()}
        member.needs |= _by_path(layout, folder) & {*folders}
        member.has_tests = layout.has_tests(folder, PYTHON, folders)
        _add_tests(member, tools, [f for f in folders if f != folder and within(f, folder)])
        add_checks(member, tools)
        yield member


def _only_has_tools(layout: Layout, folder: str, folders: list[str]) -> bool:
    """Scripts with a requirements file and no tests belong to the project that holds them."""
    is_held = any(other != folder and within(folder, other) for other in folders)
    manifests = [name for name in _MANIFESTS if joined(folder, name) in layout.paths]
    is_bare = is_held and manifests == ["requirements.txt"]
    return is_bare and not layout.has_tests(folder, PYTHON, folders)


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


def _add_tests(member: Member, tools: Tools, inner: list[str]) -> None:
    """`inner` are the members inside this one, which test themselves."""
    tasks = ((f"{runner} test", scripts.whole("test")) for runner, scripts in task_runners(tools))
    # A second call of pytest would overwrite the first one's report.
    once = (task for task in tasks if sum(calls(c, "pytest") for c in commands(task[1])) == 1)
    call, script = next(once, ("", ""))
    if not call and not tools.has("pytest") and (other := _without_pytest(tools, inner)):
        member.test(by_exit_code(f"{tools.python()} {other}"))
        member.no_coverage = "the project has no pytest and pytest-cov"
        return

    def way(flags: str) -> Entry:
        if call:
            return {"run": call, "env": {"PYTEST_ADDOPTS": re.sub(r"{\w+}", r'"\g<0>"', flags)}}
        others = "".join(f" --ignore={shlex.quote(relative(f, member.folder))}" for f in inner)
        return {"run": f"{tools.python('pytest', 'pytest-cov')} -m pytest{others} {flags}"}

    # The project's own threshold holds only where its own command measures coverage.
    settings = " ".join(tools.layout.text(member.folder, n) for n in (*_MANIFESTS, "tox.ini"))
    measures = _MEASURES.search(settings) or "--cov" in script
    flags = "" if measures else f"{PYTEST_COVERAGE} --cov-fail-under=0 "
    ways = [way(f"{_REPORT} {flags}--cov-report=xml:{{coverage}}"), way(_REPORT)]
    if not tools.has("pytest-cov"):
        member.no_coverage = "the project has no pytest-cov"
        ways = ways[1:] if tools.has("pytest") else ways  # with neither, nothing is installed yet
    member.test(*ways, *([by_exit_code(call)] if call else []))


def _without_pytest(tools: Tools, inner: list[str]) -> str | None:
    layout, folder = tools.layout, tools.folder
    if layout.has(folder, "manage.py"):
        return "manage.py test"
    tests = [
        path for path in layout.files(folder, inner) if is_test(path) and path.endswith(PYTHON)
    ]
    sources = "\n".join(layout.text(folder, path) for path in tests)
    if "TestCase" not in sources or re.search(r"\bpytest\b|^def test", sources, re.M):
        return None
    is_found = layout.has(folder, "tests/__init__.py") or not layout.has(folder, "tests")
    return "-m unittest" if is_found else "-m unittest discover -s tests"
