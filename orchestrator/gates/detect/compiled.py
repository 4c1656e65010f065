"""The members that are Go modules, Cargo crates or .NET solutions, and their checks."""

import re
import shlex
from collections.abc import Iterator
from shutil import which
from typing import Any

from orchestrator.gates.detect.found import Member
from orchestrator.gates.detect.layout import Layout, joined, table, upward, within, workspace_of

_DEPENDENCIES = ("dependencies", "dev-dependencies", "build-dependencies")


def find_go(layout: Layout) -> Iterator[Member]:
    folders = [folder for folder in layout.folders("go.mod") if not layout.is_aside(folder)]
    manifests = {folder: layout.text(folder, "go.mod") for folder in folders}
    modules = {f: re.findall(r'(?m)^module +"?([^\s"]+)', text) for f, text in manifests.items()}
    for folder in folders:
        member = Member(folder, "Go", (".go",), "install Go")
        member.workspace = next((f for f in upward(folder) if layout.has(f, "go.work")), None)
        # In a workspace, a module may import another that its go.mod does not require.
        code = (path for path in layout.files(folder, folders) if path.endswith(".go"))
        names = "".join(layout.text(folder, path) for path in code) if folders[1:] else ""
        for other in folders:
            used = (rf'[\s"]{re.escape(module)}[\s"/]' for module in modules[other])
            if any(re.search(pattern, manifests[folder] + names) for pattern in used):
                member.needs.add(other)
        member.has_tests = layout.has_tests(folder, (".go",), folders)
        test = "go test -json -count=1 {}./... > {{report}}"
        covered = test.format("-coverpkg=./... -coverprofile={coverage} ")
        member.test({"run": covered}, {"run": test.format("")})
        member.lint("vet", "go vet ./...")
        # gofmt only lists the files, and exits with 0.
        member.lint("gofmt", "gofmt -l {changed} | sed 's/^/Would reformat: /'")
        if any(layout.has(home, ".golangci.*") for home in upward(folder)):
            member.lint("golangci", "golangci-lint run", "if it runs")
        yield member


def find_cargo(layout: Layout) -> Iterator[Member]:
    workspaces = {
        folder: workspace_of(layout, folder, "Cargo.toml", "workspace")
        for folder in layout.folders("Cargo.toml")
    }
    folders = [f for f, top in workspaces.items() if top is not None or not layout.is_aside(f)]
    for folder in folders:
        manifest, top = layout.data(folder, "Cargo.toml"), workspaces[folder]
        member = Member(folder, "Cargo", (".rs",), "install Rust", workspace=top)
        member.needs = set(_crates_needed(layout, folder, folder if top is None else top))
        code = (path for path in layout.files(folder, folders) if path.endswith(".rs"))
        tested = (re.search(r"#\[[\w:]*test\b|```", layout.text(folder, path)) for path in code)
        member.has_tests = any(tested)
        if "package" in manifest:
            # At the top of a workspace, plain `cargo test` may run other members too.
            name = table(manifest, "package").get("name")
            only = f" --package {shlex.quote(str(name))}" if "workspace" in manifest else ""
            flags = f"{only} --no-fail-fast"
            covered = f"cargo llvm-cov{flags} --lcov --output-path {{coverage}} > {{report}} 2>&1"
            ways = [covered] if which("cargo-llvm-cov") else []
            member.test(*({"run": run} for run in (*ways, f"cargo test{flags} > {{report}} 2>&1")))
            member.no_coverage = "" if ways else "the project has no cargo-llvm-cov"
        if top is None:
            linter = "clippy" if which("cargo-clippy") else "check"
            flags = "--workspace --all-targets --quiet --message-format short"
            member.lint(linter, f"cargo {linter} {flags}")
            named = "fmt" in layout.automation(folder) or layout.has(folder, "*rustfmt.toml")
            member.lint("fmt", "cargo fmt --all --check", "if it runs" if named else "if it passes")
        yield member


def _crates_needed(layout: Layout, folder: str, top: str) -> Iterator[str]:
    manifest = layout.data(folder, "Cargo.toml")
    shared = table(layout.data(top, "Cargo.toml"), "workspace", "dependencies")
    sections: list[Any] = [manifest, *table(manifest, "target").values()]
    for section in (table(each, key) for each in sections for key in _DEPENDENCIES):
        for name, spec in section.items():
            home, spec = (top, shared.get(name)) if table(spec).get("workspace") else (folder, spec)
            if isinstance(path := table(spec).get("path"), str):
                yield joined(home, path)


def find_dotnet(layout: Layout) -> Iterator[Member]:
    folders = [f for f in layout.folders("*.sln", "*.slnx") if not layout.is_aside(f)]
    for folder in folders:
        if not any(other != folder and within(folder, other) for other in folders):
            member = Member(folder, ".NET", (".cs",), "install the .NET SDK")
            member.test({"run": "dotnet test --logger trx --results-directory {report}"})
            member.no_coverage = "init sets up no coverage for .NET"
            yield member
