"""Finds out what kind of project this is, and which gate commands will work in it."""

from pathlib import Path

from orchestrator.gates.detect.compiled import detect_cargo, detect_go
from orchestrator.gates.detect.found import Detected
from orchestrator.gates.detect.node import detect_node
from orchestrator.gates.detect.python import detect_python
from orchestrator.gates.kinds.dependencies.gate import DependenciesGate, DependenciesOptions
from orchestrator.gates.protocol import Peers
from orchestrator.gates.sources import JAVASCRIPT, PYTHON, project_paths

__all__ = ["Detected", "detect"]

_PYTHON_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "requirements.txt")
# Each kind of project: the files at its root that mark it, its source files and its detector.
_KINDS = {
    "Python": (_PYTHON_FILES, PYTHON, detect_python),
    "Node": (("package.json",), JAVASCRIPT, detect_node),
    "Go": (("go.mod",), (".go",), detect_go),
    "Cargo": (("Cargo.toml",), (".rs",), detect_cargo),
}
_SEMGREP = "semgrep scan --config RULES --sarif --output {report} {changed}"


def detect(root: Path) -> Detected:
    kinds = _kinds(root)
    if not kinds:
        note = (
            "found no pytest, npm, Go or Cargo project; set `tests: {run: ...}` under `gates:` to "
            "a command that writes JUnit XML to {report}"
        )
        return Detected(notes=[note])
    main, *others = kinds
    found = _KINDS[main][2](root)
    if main != "Python":
        found.skip("sast", "the project has no security scanner such as Semgrep", _SEMGREP)
    found.notes += [
        f"the gates cover the {main} code only; for the {other} code, add a gate with "
        "`uses: tests` and its own `run`"
        for other in others
    ]
    if obstacle := DependenciesGate("dependencies", DependenciesOptions()).obstacle(root, Peers()):
        found.notes.append(f"dependencies cannot run yet: {obstacle}")
    return found


def _kinds(root: Path) -> list[str]:
    """The kinds of project at `root`, the one with the most source files first."""
    paths = project_paths(root)
    sizes = {kind: sum(p.endswith(_KINDS[kind][1]) for p in paths) for kind in _KINDS}
    marked = [kind for kind in _KINDS if any((root / name).is_file() for name in _KINDS[kind][0])]
    if "Python" not in marked and sizes["Python"] > sum(sizes[kind] for kind in marked):
        marked.append("Python")  # it needs no manifest
    return sorted(marked, key=lambda kind: -sizes[kind])
