"""Gate commands for a project with a package.json."""

import json
import re
from pathlib import Path
from typing import Any

from orchestrator.gates.detect.found import Detected

_BIN = "node_modules/.bin"
_NODE_REPORT = "--test-reporter={} --test-reporter-destination={{report}}"
# Flags of the project's own test script that would fight with the gate's.
_DROPPED = re.compile(
    r"--(?:test-)?reporters?(?:-destination)?[= ]\S+|--outputFile\S*|--bail(?:=\d+)?"
    r"|--watch\S*|--coverage\S*|--experimental-test-coverage|--json|(?<=vitest) (?:run|watch)\b"
)


def detect_node(root: Path) -> Detected:
    found = Detected()
    try:
        package: dict[str, Any] = json.loads((root / "package.json").read_bytes())
        script = str(package.get("scripts", {}).get("test", ""))
        wanted = {*package.get("dependencies", {}), *package.get("devDependencies", {})}
    except (ValueError, AttributeError, TypeError) as error:
        found.notes.append(f"package.json cannot be read ({error}); correct it and run init again")
        return found

    runners = [name for name in ("vitest", "jest") if re.search(rf"\b{name}\b", script)]
    if re.search(r"\b(node|tsx)\b.* --test\b", script):
        _node(found, script)
    elif runners := runners or [name for name in ("vitest", "jest") if name in wanted]:
        (_vitest if runners[0] == "vitest" else _jest)(found, root, script)
        if not (root / _BIN / runners[0]).exists():
            found.notes.append("tests cannot run yet: install the project's packages")
    elif not script or "no test specified" in script:
        _node(found, "node --test")
    else:
        found.notes.append(
            f"tests is not set up: `{script}` uses a runner that Modegate does not know. Set "
            "`tests: {run: ...}` to a command that writes JUnit XML to {report}, and `coverage` "
            "to one that writes LCOV"
        )

    if (root / _BIN / "eslint").exists() and _configures_eslint(root, package):
        found.run("lint", f"{_BIN}/eslint {{changed}}")
    else:
        found.notes.append("lint checks syntax only: the project has no ESLint set up")
    return found


def _invocation(script: str, runner: str) -> tuple[str, str]:
    """What the test script puts before the runner's name, and the arguments after it."""
    for part in _DROPPED.sub("", script).split("&&"):
        if match := re.fullmatch(rf"\s*((?:\w+=\S+ +)*)(?:npx )?{runner}(?![\w.-])([^;|]*)", part):
            return match[1], f" {' '.join(match[2].split())}".rstrip()
    return "", ""


def _node(found: Detected, script: str) -> None:
    runner = "tsx" if re.search(r"(^|&& *)tsx ", script) else "node"
    env, arguments = _invocation(script, runner)
    program = f"{env}{_BIN}/tsx" if runner == "tsx" else f"{env}node"
    arguments = arguments or " --test"
    found.run("tests", f"{program} {_NODE_REPORT.format('junit')}{arguments}")
    coverage = f"--experimental-test-coverage {_NODE_REPORT.format('lcov')}"
    found.run("coverage", f"{program} {coverage}{arguments}")


def _vitest(found: Detected, root: Path, script: str) -> None:
    env, arguments = _invocation(script, "vitest")
    vitest = f"{env}{_BIN}/vitest run{arguments}"
    found.run("tests", f"{vitest} --reporter=junit --outputFile={{report}}")
    coverage = (
        f"{vitest} --coverage --coverage.reporter=lcovonly --coverage.reportOnFailure "
        "--coverage.reportsDirectory={report}"
    )
    if any((root / "node_modules/@vitest").glob("coverage-*")):
        found.run("coverage", coverage)
    else:
        found.skip("coverage", "the project has no @vitest/coverage-v8", coverage)


def _jest(found: Detected, root: Path, script: str) -> None:
    env, arguments = _invocation(script, "jest")
    if "--experimental-vm-modules" in script and "NODE_OPTIONS" not in env:
        env += "NODE_OPTIONS=--experimental-vm-modules "
    jest = f"{env}{_BIN}/jest{arguments} --ci"
    found.run("tests", f"{jest} --json --outputFile={{report}}")
    coverage = "--coverage --coverageReporters=lcovonly --coverageDirectory={report}"
    found.run("coverage", f"{jest} {coverage}")


def _configures_eslint(root: Path, package: dict[str, Any]) -> bool:
    return "eslintConfig" in package or any(
        [*root.glob("eslint.config.*"), *root.glob(".eslintrc*")]
    )
