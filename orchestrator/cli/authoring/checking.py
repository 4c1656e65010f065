"""`modegate check` and `modegate test`: finding mistakes before an agent meets them."""

import os
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from orchestrator.audit.text import printable
from orchestrator.cli.authoring.project import project_catalog, project_root
from orchestrator.cli.options import Json, PolicyFiles
from orchestrator.cli.output import print_json, say
from orchestrator.definitions.checks import project
from orchestrator.definitions.checks.sarif import sarif
from orchestrator.definitions.load.discovery import definitions_in
from orchestrator.definitions.load.pins import described
from orchestrator.definitions.problems import DefinitionError, Problem
from orchestrator.errors import BadInput, Refused
from orchestrator.gates.registry import kinds
from orchestrator.gates.wording import counted, few
from orchestrator.guidance import overlaps
from orchestrator.journal.home import state_home

SCENARIOS = ".modegate/scenarios"

_COLORS = {"error": "red", "warning": "yellow", "note": None}
_KINDS = ("modes", "workflows")
_FIELDS = ("file", "line", "column", "severity", "rule", "message", "excerpt")


def check(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH]...", help="Files or folders. Default: the whole project."),
    ] = None,
    form: Annotated[Literal["text", "json", "sarif"], typer.Option("--format")] = "text",
    as_json: Json = False,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    policy: PolicyFiles = None,
) -> None:
    """Find mistakes in modes, workflows and the config. Exits 1 if any is an error."""
    root = project_root()
    findings = project.check(root, kinds(), paths or (), policy or ())
    counts = Counter(problem.severity for problem in findings.problems)
    failed = bool(counts["error"] or (strict and counts["warning"]))
    if as_json or form == "json":
        problems = [{key: getattr(p, key) for key in _FIELDS} for p in findings.problems]
        checked = {"modes": findings.modes, "workflows": findings.workflows}
        bundles = {"bundles": findings.bundles} if findings.bundles else {}
        print_json({"ok": not failed, "checked": checked, "problems": problems, **bundles})
    elif form == "sarif":
        print_json(sarif(findings.problems, root))
    else:
        for problem in findings.problems:
            _show(problem)
        for name, bundle in findings.bundles.items():
            has = (f"{kind} {', '.join(few(bundle[kind]))}" for kind in _KINDS if bundle[kind])
            origin = described(bundle["git"], bundle["rev"])
            say(f"Bundle {name}, from {origin}, has {'; '.join(has) or 'no mode or workflow'}.")
        found = ", ".join(counted(counts[s], s) for s in ("error", "warning") if counts[s])
        checked_text = (
            f"{counted(findings.modes, 'mode')} and {counted(findings.workflows, 'workflow')}"
        )
        say(f"Checked {checked_text}: {found or 'no problems'}.")
    if failed:
        raise typer.Exit(Refused.exit_code)


def _show(problem: Problem) -> None:
    say(str(problem), _COLORS[problem.severity])
    if problem.excerpt.strip():
        line = problem.excerpt.replace("\t", " ")
        margin = " " * len(printable(line[: problem.column - 1]))
        say(f"{problem.line:>5} | {line}\n      | {margin}^")


def test(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH]...", help=f"Files or folders. Default: {SCENARIOS}."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Run your scenarios with no model, and check how each mode's contributions are mounted."""
    # The engine is slow to import, and `check` has no need of it.
    from orchestrator.engine.scenarios import Result, ScenarioRunner

    catalog = project_catalog()
    files = [file for path in paths or () for file in _scenario_files(path)]
    files = files or definitions_in(catalog.root / SCENARIOS, "workflows")
    bench = ScenarioRunner(catalog, state_home())
    results = [result for file in files for result in bench.run(catalog.discovery.source(file))]
    if broken := catalog.mode_errors():
        raise DefinitionError(broken)
    snapshot = catalog.for_mode(None)
    for name, mode in snapshot["modes"].items():
        for case in overlaps.CASES if mode["mounts"] else ():
            faults = overlaps.faults(snapshot, name, case)
            results.append(Result(f"{name}: {case}", mode["source"], not faults, "; ".join(faults)))
    failures = sum(not result.passed for result in results)
    if as_json:
        print_json({"ok": not failures, "results": [asdict(result) for result in results]})
    else:
        for result in results:
            if result.passed:
                say(f"ok    {result.name}")
            else:
                say(f"FAIL  {result.name}\n      {result.source}: {result.detail}", "red")
        none = "" if files else f" There are no scenarios in {SCENARIOS} yet."
        say(f"{len(results) - failures} passed, {failures} failed.{none}")
    if failures:
        raise typer.Exit(Refused.exit_code)


def _scenario_files(path: Path) -> list[Path]:
    found = definitions_in(path, "workflows") if path.is_dir() else [path]
    if not (found and path.exists()):
        raise BadInput(f"There are no scenarios at '{path}'. Give a YAML file, or their folder.")
    return [Path(os.path.abspath(file)) for file in found]
