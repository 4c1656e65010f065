"""Changed files compile, and the project's linter finds nothing new."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from orchestrator.gates.chain import NOT_STARTED, alone, can_be_split, chain, checks
from orchestrator.gates.commands.process import excerpt
from orchestrator.gates.kinds.lint.syntax import syntax_errors
from orchestrator.gates.protocol import Context, Peers, Result
from orchestrator.gates.read_only import rewrites
from orchestrator.gates.reports.finding import Finding
from orchestrator.gates.reports.limits import uncapped
from orchestrator.gates.reports.linters import IGNORED_FILE, read_text
from orchestrator.gates.reports.produce import Produced
from orchestrator.gates.reports.sarif import read_sarif
from orchestrator.gates.scanning import (
    ScanOptions,
    already_wrong,
    new_findings,
    only_reads,
    remembered,
    require_explained,
    require_whole,
    scan,
)
from orchestrator.gates.settings.edits import SettingsEdits, once_approved
from orchestrator.gates.settings.tools import LINTERS
from orchestrator.gates.sources import ProjectFiles, regular_files
from orchestrator.gates.tool_gate import ToolGate
from orchestrator.gates.wording import counted, few


class LintGate(ToolGate[ScanOptions]):
    options_model = ScanOptions
    depends_on = ()
    shares_executions = True

    def obstacle(self, root: Path, peers: Peers) -> str | None:
        return self.options.missing(root, self.options.run or "")

    def baseline(self, context: Context) -> Mapping[str, Any] | None:
        # The baseline passes every file to the linter, so a command that fixes would edit all.
        if not self.options.run or rewrites(context, self.options.run, self.options.cwd):
            return None
        files = ProjectFiles.of(context, self.options.cwd)
        findings, exit_code = [], 0
        for produced in self._scan(context, files.paths):
            found = self._findings(produced, files)
            require_whole(produced)
            if _failed_in_its_own_words(produced, found):
                raise produced.failure(f"exited with {produced.exit_code} and named no finding")
            findings += found
            exit_code |= produced.exit_code
        return {
            "format": 2,
            "exit_code": exit_code,
            "findings": remembered(context, findings),
            "notes": already_wrong(findings),
        }

    def only_reads(self, context: Context) -> bool:
        return only_reads(context, self.options)

    def run_ahead(self, context: Context) -> None:
        if self.options.run:
            changes = context.worktree.changes(context.base_tree, context.tree)
            list(scan(context, self.name, self.options, changes))

    def examine(self, context: Context) -> Result:
        changes = context.worktree.changes(context.base_tree, context.tree)
        changed = regular_files(context.root, filter(self.options.owns, changes))
        if errors := syntax_errors(context, changed, self.options):
            summary = f"{counted(len(errors), 'changed file')} would not compile"
            return Result("failed", summary, [*few([*map(str, errors)]), "Correct the syntax."])
        if not self.options.run:
            return Result("passed", "no syntax error in Python or JavaScript; no linter is set")

        was_capped = uncapped(self.options.run, context.root / self.options.cwd) != self.options.run
        if was_capped and context.baseline and context.baseline.get("format") == 1:
            context = replace(context, baseline=None)  # it has only the first findings
        files = ProjectFiles.of(context, self.options.cwd)
        runs = [(p, self._findings(p, files)) for p in self._scan(context, changed)]
        findings = [finding for _, found in runs for finding in found]
        new = new_findings(context, findings)
        facts = {"new": len(new), "old": len(findings) - len(new)}
        if new:
            details = [*few([*map(str, new)]), "Fix the code."]
            return Result("failed", counted(len(new), "new finding"), details, facts)
        if not runs:
            return Result("passed", "no changed file is of a kind that the linter reads")
        edits = SettingsEdits(context, self.options.run, LINTERS, self.options.cwd)
        for produced, found in runs:
            if _failed_in_its_own_words(produced, found):
                summary = f"the linter exited with {produced.exit_code}"
                advice = "Fix what it says, even if older than the run: no finding could be read."
                return Result("failed", summary, [*excerpt(produced.output), advice])
            explained = bool(found) or IGNORED_FILE in produced.output
            require_explained(produced, explained, edits.now.command, context.baseline)
        old = f"; {len(findings)} from before the run" if findings else ""
        passed = Result("passed", f"no new finding{old}", facts=facts)
        return once_approved(context, passed, [*edits.lines, *edits.ignored(), *edits.comments()])

    def _scan(self, context: Context, paths: Collection[str]) -> list[Produced]:
        """A chain that fails runs again in parts, as an old finding would hide the later ones."""
        options = self.options
        whole = list(scan(context, self.name, options, paths))
        if not any(produced.exit_code for produced in whole):
            return whole
        parts = chain(context, options)
        prints = not (options.report or options.mentions("{report}"))
        if len(checks(parts)) < 2 or not (prints and can_be_split(parts)):
            return whole
        each = [p for part in parts for p in scan(context, self.name, alone(options, part), paths)]
        codes = {produced.exit_code for produced in each}
        return each if any(codes) and codes.isdisjoint(NOT_STARTED) else whole

    def _findings(self, produced: Produced, files: ProjectFiles) -> list[Finding]:
        if "Traceback (most recent call last)" in produced.output and produced.exit_code:
            raise produced.failure("crashed")
        if any(
            report.lstrip().startswith(b"{") and b'"runs"' in report for report in produced.reports
        ):
            reports = produced.read(lambda report: read_sarif(report, files), "SARIF or text")
            return [finding for report in reports for finding in report]
        to_file = self.options.report or self.options.mentions("{report}")
        if to_file and not produced.reports:
            raise produced.failure(f"left no report (exit {produced.exit_code})")
        text = b"\n".join(produced.reports).decode(errors="replace") if to_file else produced.output
        return read_text(text, files)


def _failed_in_its_own_words(produced: Produced, found: list[Finding]) -> bool:
    # Under --max-warnings, ESLint's warning that it ignored a file is enough to fail it.
    return bool(produced.exit_code) and not found and IGNORED_FILE not in produced.output
