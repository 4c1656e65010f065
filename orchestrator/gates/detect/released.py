"""Recognises the gates that 0.1.0's `init` wrote. It kept no record of them."""

import re
from pathlib import Path

from orchestrator.gates.detect.found import Entry
from orchestrator.gates.detect.layout import Layout, table

_PYTHON = r"(?:(?:\.?venv|\.?env)/bin/python|(?:poetry|pdm|pipenv) run python|python3?)"
_TOOL = rf"(?:(?:\.?venv|\.?env)/bin/|{_PYTHON} -m )?"
_BIN = "node_modules/.bin"
_DROPPED = re.compile(
    r"--(?:test-)?reporters?(?:-destination)?[= ]\S+|--outputFile\S*|--bail(?:=\d+)?"
    r"|--watch\S*|--coverage\S*|--experimental-test-coverage|--json|(?<=vitest) (?:run|watch)\b"
)
# Each command is a pattern for its start, and its exact end.
_COMMANDS = (
    (_PYTHON, " -m pytest --junitxml={report}"),
    (_PYTHON, " -m pytest --cov=. --cov-branch --cov-report=xml:{report}"),
    (_TOOL, "ruff check --no-fix --force-exclude {changed}"),
    (_TOOL, "flake8 {changed}"),
    (_TOOL, "ruff check --isolated --ignore-noqa --select S --ignore S603,S607 --output-format "
            "sarif --output-file {report} {changed}"),
    ("", f"{_BIN}/eslint {{changed}}"),
    ("", "go test -json -count=1 ./... > {report}"),
    ("", "go vet ./..."),
    ("", "go test -count=1 -coverpkg=./... -coverprofile={report} ./..."),
    ("", "cargo test --workspace --no-fail-fast > {report} 2>&1"),
    ("cargo (?:clippy|check)", " --workspace --all-targets --quiet --message-format short"),
    ("", "cargo llvm-cov --workspace --ignore-run-fail --lcov --output-path {report}"),
)  # fmt: skip
_SKIPS = ("pytest-cov", "@vitest/coverage-v8", "cargo-llvm-cov", "security scanner such as Semgrep")


def was_guessed(root: Path, entry: Entry) -> bool:
    if entry.keys() == {"skip"}:
        return entry["skip"] in [f"the project has no {tool}" for tool in _SKIPS]
    run = entry.get("run")
    if entry.keys() != {"run"} or not isinstance(run, str):
        return False
    if any(re.fullmatch(start + re.escape(end), run) for start, end in _COMMANDS):
        return True
    script = table(Layout(root).data("", "package.json"), "scripts").get("test", "")
    return run in (*_from_script(str(script)), *_from_script(""))


def _from_script(script: str) -> list[str]:
    """It took the runner's call out of the test script. An edit to the arguments is a person's."""
    found = []
    for runner in ("node", "tsx"):
        env, arguments = _invocation(script, runner)
        program = f"{env}{_BIN}/tsx" if runner == "tsx" else f"{env}node"
        for flags in ("--test-reporter=junit", "--experimental-test-coverage --test-reporter=lcov"):
            to = "--test-reporter-destination={report}"
            found.append(f"{program} {flags} {to}{arguments or ' --test'}")
    env, arguments = _invocation(script, "vitest")
    vitest = f"{env}{_BIN}/vitest run{arguments}"
    env, arguments = _invocation(script, "jest")
    if "--experimental-vm-modules" in script and "NODE_OPTIONS" not in env:
        env += "NODE_OPTIONS=--experimental-vm-modules "
    jest = f"{env}{_BIN}/jest{arguments} --ci"
    return [
        *found,
        f"{vitest} --reporter=junit --outputFile={{report}}",
        f"{vitest} --coverage --coverage.reporter=lcovonly --coverage.reportOnFailure "
        "--coverage.reportsDirectory={report}",
        f"{jest} --json --outputFile={{report}}",
        f"{jest} --coverage --coverageReporters=lcovonly --coverageDirectory={{report}}",
    ]


def _invocation(script: str, runner: str) -> tuple[str, str]:
    for part in _DROPPED.sub("", script).split("&&"):
        if match := re.fullmatch(rf"\s*((?:\w+=\S+ +)*)(?:npx )?{runner}(?![\w.-])([^;|]*)", part):
            return match[1], f" {' '.join(match[2].split())}".rstrip()
    return "", ""
