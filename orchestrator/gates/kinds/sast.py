"""A security scanner finds nothing new, whatever comments the run added to silence it."""

import re
import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import Field

from orchestrator.gates.abilities import ChecksEarly
from orchestrator.gates.commands.installed import set_or_skip
from orchestrator.gates.protocol import CannotCheck, Context, Peers, Result
from orchestrator.gates.reports.finding import Finding, Severity, at_least
from orchestrator.gates.reports.produce import Produced
from orchestrator.gates.reports.sarif import read_sarif
from orchestrator.gates.scanning import (
    ScanOptions,
    already_wrong,
    new_findings,
    only_reads,
    readable,
    remembered,
    require_explained,
    scan,
    with_flag,
)
from orchestrator.gates.settings.edits import SettingsEdits, once_approved
from orchestrator.gates.settings.tools import SCANNERS
from orchestrator.gates.sources import PYTHON, SOURCE, ProjectFiles, is_test, project_paths
from orchestrator.gates.tool_gate import ToolGate
from orchestrator.gates.wording import counted, few

# Isolated, so that no setting hides a finding. S603 and S607 object to ordinary subprocess calls.
RUFF_SECURITY = (
    "check --isolated --ignore-noqa --select S --ignore S603,S607 --output-format sarif "
    "--output-file {report} {changed}"
)
_ASSERT_RULES = ("S101", "B101")
_NO_SCANNER = f"the built-in scanner reads only Python; for one that writes SARIF, {set_or_skip()}"
# How each scanner is called, and the flag that has it disregard comments.
_DISREGARD = {
    r"ruff check": "--ignore-noqa",
    r"bandit(?= +(?!bandit\b)\S)": "--ignore-nosec",
    r"semgrep(?: scan| ci|(?= +-))": "--disable-nosem",
}
_COMMENT = re.compile(
    r"(?i)(?:#|//|/\*).*?\b(?:nosec\b|nosem(?:grep)?\b|nosonar\b|noqa(?!: *[a-z])|noqa:.*\bS\d"
    r"|nolint\b(?!:)|nolint:.*gosec|biome-ignore.*security"
    r"|ruff: *[\w-]+\[.*\bS\d|eslint-disable[\w-]*(?: *(?:\*/)?$|.*(?:security|eval)))"
)


class SastOptions(ScanOptions):
    severity: Severity = Field("medium", description="The lowest severity that fails the gate")


class SastGate(ToolGate[SastOptions], ChecksEarly):
    options_model = SastOptions
    depends_on = ()
    shares_executions = True

    def obstacle(self, root: Path, peers: Peers) -> str | None:
        if self.options.run:
            return self.options.missing(root, self.options.run)
        return _NO_SCANNER if _none_is_python(project_paths(root)) else None

    def baseline(self, context: Context) -> Mapping[str, Any] | None:
        files = ProjectFiles.of(context, self.options.cwd)
        runs = list(self._scan(context, files, files.paths))
        for produced, found in runs:
            require_explained(produced, bool(found), self._command())
        findings = self._relevant(finding for _, found in runs for finding in found)
        notes = already_wrong([f for f in findings if at_least(f.severity, self.options.severity)])
        return {"format": 1, "findings": remembered(context, findings), "notes": notes}

    def only_reads(self, context: Context) -> bool:
        return only_reads(context, self.options)

    def run_ahead(self, context: Context) -> None:
        changes = context.worktree.changes(context.base_tree, context.tree)
        list(scan(context, self.name, self._effective(), changes))

    def examine(self, context: Context) -> Result:
        changes = context.worktree.changes(context.base_tree, context.tree)
        files = ProjectFiles.of(context, self.options.cwd)
        if not self.options.run and _none_is_python(files.paths):
            raise CannotCheck(_NO_SCANNER)
        runs = list(self._scan(context, files, changes))
        findings = self._relevant(finding for _, found in runs for finding in found)
        new = new_findings(context, findings)
        blocking = [f for f in new if at_least(f.severity, self.options.severity)]
        facts = {"new": len(new), "blocking": len(blocking), "old": len(findings) - len(new)}
        if blocking:
            summary = f"{counted(len(blocking), 'new finding')} rated {self.options.severity} or up"
            advice = "Rewrite the code so that the scanner does not object. No comment silences it."
            return Result("failed", summary, [*few([*map(str, blocking)]), advice], facts)
        if silencers := list(self._silencers(context)):
            advice = "Take these out, so that the scanner sees the code as it is."
            return Result("failed", "the run added a suppression", [*few(silencers), advice], facts)
        for produced, found in runs:
            require_explained(produced, bool(found), self._command())

        notes = [f"{finding} ({finding.severity})" for finding in new]
        if "{changed}" in self._command():
            code = {path for path in changes if changes[path] and path.endswith(SOURCE)}
            code = set(filter(self.options.owns, code))
            unread = code.difference(readable(context, self._effective(), code))
            notes += [f"{path} was not scanned" for path in sorted(unread)]
        if not runs:
            summary = "no changed file is of a kind that the scanner reads"
            return Result("passed", summary, few(notes), facts)
        summary = f"no new finding rated {self.options.severity} or up"
        passed = Result("passed", summary, few(notes), facts)
        if not self.options.run:
            return passed  # the built-in scanner reads no settings
        edits = SettingsEdits(context, self.options.run, SCANNERS, self.options.cwd)
        return once_approved(context, passed, [*edits.lines, *edits.ignored()])

    def _command(self) -> str:
        """The scanner's command, told to disregard suppression comments where it can be."""
        command = self.options.run or f"{shlex.quote(sys.executable)} -Im ruff {RUFF_SECURITY}"
        for call, flag in _DISREGARD.items():
            command = with_flag(command, call, flag)
        return command

    def _effective(self) -> SastOptions:
        return self.options.model_copy(update={"run": self._command()})

    def _scan(
        self, context: Context, files: ProjectFiles, paths: Iterable[str]
    ) -> Iterator[tuple[Produced, list[Finding]]]:
        for produced in scan(context, self.name, self._effective(), paths):
            reports = produced.read(lambda report: read_sarif(report, files), "SARIF")
            yield produced, [finding for report in reports for finding in report]

    def _relevant(self, findings: Iterable[Finding]) -> list[Finding]:
        return [f for f in findings if not (f.rule in _ASSERT_RULES and is_test(f.path))]

    def _silencers(self, context: Context) -> Iterator[str]:
        """Added comments that may have kept a finding out of the report."""
        if any(flag in self._command() for flag in _DISREGARD.values()):
            return
        for path, lines in context.worktree.added_lines(context.base_tree, context.tree).items():
            for number, text in lines.items():
                if path.endswith(SOURCE) and _COMMENT.search(text):
                    yield f"{path}:{number} tells the scanner to overlook something"


def _none_is_python(paths: Iterable[str]) -> bool:
    code = [path for path in paths if path.endswith(SOURCE)]
    return bool(code) and not any(path.endswith(PYTHON) for path in code)
