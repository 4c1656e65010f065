"""Gate commands for a Python project."""

import re
import subprocess
from pathlib import Path
from shutil import which

from orchestrator.gates.commands.python import interpreter, own_interpreter
from orchestrator.gates.detect.found import Detected
from orchestrator.gates.kinds.sast import RUFF_SECURITY
from orchestrator.gates.measuring import PYTEST_COVERAGE

_MANAGERS = {"poetry.lock": "poetry", "pdm.lock": "pdm", "Pipfile.lock": "pipenv"}
_MODULES = ("pytest", "pytest_cov", "ruff", "flake8")
_PROBE = f"from importlib.util import find_spec; print(*filter(find_spec, {_MODULES}))"


def detect_python(root: Path) -> Detected:
    found = Detected()
    tools = _tools(root)
    pytest = f"{_python(root)} -m pytest"
    found.run("tests", f"{pytest} --junitxml={{report}}")
    if "pytest" not in tools:
        found.notes.append("tests cannot run yet: install pytest in the project's environment")

    if "pytest_cov" in tools or "pytest" not in tools:
        found.run("coverage", f"{pytest} {PYTEST_COVERAGE} --cov-report=xml:{{report}}")
    else:
        found.skip(
            "coverage",
            "the project has no pytest-cov",
            f"{pytest} {PYTEST_COVERAGE} --cov-report=xml:{{report}}",
        )

    flake8 = "flake8" in tools and _configures_flake8(root)
    if "ruff" in tools and not flake8:
        found.run("lint", f"{tools['ruff']} check --no-fix --force-exclude {{changed}}")
    elif "flake8" in tools:
        found.run("lint", f"{tools['flake8']} {{changed}}")
    else:
        found.notes.append("lint checks syntax only: the project has neither ruff nor flake8")
    if "ruff" in tools:
        found.run("sast", f"{tools['ruff']} {RUFF_SECURITY}")
    return found


def _python(root: Path) -> str:
    """The words that start the project's Python, through its package manager if need be."""
    managers = (name for lock, name in _MANAGERS.items() if (root / lock).exists() and which(name))
    managed = next((f"{name} run python" for name in managers), None)
    return own_interpreter(root) or managed or interpreter(root) or "python3"


def _tools(root: Path) -> dict[str, str]:
    """How to call each tool that the project's environment has."""
    python = _python(root)
    tools = {module: f"{python} -m {module}" for module in _installed(root, python)}
    for linter in ("ruff", "flake8"):
        # As a program where there is one: `python -m` would prefer a file in the project.
        beside = f"{python.rpartition('/')[0]}/{linter}"
        if "/" in python and (root / beside).exists():
            tools[linter] = beside
        elif linter not in tools and which(linter):
            tools[linter] = linter
    return tools


def _installed(root: Path, python: str) -> list[str]:
    try:
        command = [*python.split(), "-c", _PROBE]
        probe = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return []
    return [module for module in _MODULES if module in probe.stdout.split()]


def _configures_flake8(root: Path) -> bool:
    files = (root / name for name in (".flake8", "setup.cfg", "tox.ini"))
    return any(f.is_file() and re.search(rb"(?m)^\[flake8\]", f.read_bytes()) for f in files)
