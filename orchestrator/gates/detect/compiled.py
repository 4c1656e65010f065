"""Gate commands for Go and Cargo projects."""

from pathlib import Path
from shutil import which

from orchestrator.gates.detect.found import Detected


def detect_go(root: Path) -> Detected:
    found = Detected()
    found.run("tests", "go test -json -count=1 ./... > {report}")
    found.run("lint", "go vet ./...")
    found.run("coverage", "go test -count=1 -coverpkg=./... -coverprofile={report} ./...")
    if not which("go"):
        found.notes.append("tests, lint and coverage cannot run yet: install Go")
    return found


def detect_cargo(root: Path) -> Detected:
    found = Detected()
    found.run("tests", "cargo test --workspace --no-fail-fast > {report} 2>&1")
    linter = "clippy" if which("cargo-clippy") else "check"
    found.run("lint", f"cargo {linter} --workspace --all-targets --quiet --message-format short")
    coverage = "cargo llvm-cov --workspace --ignore-run-fail --lcov --output-path {report}"
    if which("cargo-llvm-cov"):
        found.run("coverage", coverage)
    else:
        found.skip("coverage", "the project has no cargo-llvm-cov", coverage)
    if not which("cargo"):
        found.notes.append("tests and lint cannot run yet: install Rust")
    return found
