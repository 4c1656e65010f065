"""What lint and sast share: which files a tool is handed, and which of its findings are new."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from pydantic import Field

from orchestrator.gates import read_only
from orchestrator.gates.protocol import CannotCheck, Context
from orchestrator.gates.reports.finding import Finding
from orchestrator.gates.reports.limits import cut_short, means_findings, uncapped
from orchestrator.gates.reports.produce import Produced, ReportOptions, produce
from orchestrator.gates.sources import JAVASCRIPT, SOURCE, regular_files, text_of
from orchestrator.gates.wording import counted, few
from orchestrator.policy.patterns import matches

_BATCH = 2000  # files in one command, well under the system's limit on arguments
_PLAIN = {"NO_COLOR": "1"}  # not for a suite, whose tests may be about colour
_READS = {
    r"ruff|flake8|pyflakes|pycodestyle|pylint|mypy|pyright|black|isort|bandit": (".py", ".pyi"),
    r"eslint|oxlint|biome|prettier|standard|tsc": JAVASCRIPT,
    r"gofmt|gofumpt|goimports": (".go",),
    r"rustfmt": (".rs",),
    r"shellcheck|shfmt": (".sh", ".bash"),
    r"yamllint": (".yaml", ".yml"),
    r"markdownlint": (".md",),
    r"pre-commit|prek": ("",),  # each hook chooses among all the files
}


class ScanOptions(ReportOptions):
    files: list[str] | None = Field(None, description="Patterns of the files put in {changed}")


def only_reads(context: Context, options: ScanOptions) -> bool:
    if options.parallel is not None:
        return options.parallel
    return not options.run or read_only.only_reads(context, options.run, options.cwd)


def readable(context: Context, options: ScanOptions, paths: Iterable[str]) -> list[str]:
    """Those of `paths` that the command's tool can read."""
    paths = filter(options.owns, paths)
    if options.files is not None:
        chosen = [path for path in paths if any(matches(p, path) for p in options.files)]
    else:
        known = (ends for tools, ends in _READS.items() if _uses(options, tools))
        suffixes = tuple(suffix for ends in known for suffix in ends) or SOURCE
        chosen = [path for path in paths if path.endswith(suffixes)]
    return regular_files(context.root, chosen)


def scan(
    context: Context, gate: str, options: ScanOptions, paths: Iterable[str]
) -> Iterator[Produced]:
    """Run the command over `paths`, or once if it chooses its own files."""
    # A project's settings may tell ruff to fix what it finds, and a gate must not edit.
    command = with_flag(options.run or "", "ruff check(?!.*--fix)", "--no-fix")
    options = options.model_copy(update={"run": uncapped(command, context.root / options.cwd)})
    if "{changed}" not in command:
        yield produce(context, gate, options, env=_PLAIN)
        return
    files = [options.relative(path) for path in readable(context, options, paths)]
    for start in range(0, len(files), _BATCH):
        yield produce(context, gate, options, {"changed": files[start : start + _BATCH]}, _PLAIN)


def with_flag(command: str, call: str, flag: str) -> str:
    """`command`, with `flag` after each match of the pattern `call` unless it has it already."""
    if flag in command:
        return command
    return re.sub(rf"(?<![^\s/]){call}(?=\s|$)", rf"\g<0> {flag}", command)


def remembered(context: Context, findings: Sequence[Finding]) -> dict[str, list[str]]:
    """Findings in the form that a baseline stores: a short hash of each, grouped by file."""
    by_path: dict[str, list[str]] = {}
    for finding, key in zip(findings, _keys(context, findings), strict=True):
        by_path.setdefault(finding.path, []).append(key)
    return by_path


def already_wrong(findings: Sequence[Finding]) -> list[str]:
    """A baseline's notes."""
    if not findings:
        return []
    paths = ", ".join(few(sorted({finding.path for finding in findings if finding.path}), 3))
    where = f", in {paths}" if paths else ""
    return [f"{counted(len(findings), 'finding')} from before the run{where}. Only new ones block."]


def new_findings(context: Context, findings: Sequence[Finding]) -> list[Finding]:
    """The findings that are new in this run. With no baseline, those on lines that it added."""
    changes = context.worktree.changes(context.base_tree, context.tree)
    added = context.worktree.added_lines(context.base_tree, context.tree)
    if context.baseline is None:
        return [f for f in findings if _on_added_line(f, added)]
    before: Mapping[str, list[str]] = context.baseline["findings"]
    # A deleted file's findings may have moved with it to another name.
    old = Counter(
        (path if changes.get(path) != "" else None, key) for path in before for key in before[path]
    )
    keyed = zip(findings, _keys(context, findings), strict=True)
    new = []
    # Of two identical findings, the old one is on a line that the run did not write.
    for finding, key in sorted(keyed, key=lambda pair: _on_added_line(pair[0], added)):
        match = next((k for k in ((finding.path, key), (None, key)) if old[k] > 0), None)
        if match:
            old[match] -= 1
        else:
            new.append(finding)
    return sorted(new, key=lambda finding: (finding.path, finding.line or 0))


def require_whole(produced: Produced) -> None:
    if said := cut_short(produced.output):
        raise CannotCheck(
            f"the command of gate '{produced.gate}' left findings out ({said}), so old ones cannot "
            "be told from new ones. In the script that calls the tool, lift its limit: "
            "--max-diagnostics=none for Biome, --max-issues-per-linter=0 --max-same-issues=0 for "
            "golangci-lint"
        )


def require_explained(
    produced: Produced, found: bool, command: str, baseline: Mapping[str, Any] | None = None
) -> None:
    """Old findings excuse the tool's exit code for findings, and the one in the baseline."""
    require_whole(produced)
    code, usual = produced.exit_code, (baseline or {}).get("exit_code", 0)
    # Exit codes are compared bit by bit, because pylint sets a bit for each class of finding.
    if code and not (found and (code & ~(usual | 1) == 0 or means_findings(command, code))):
        cause = f"exited with {code}, which no finding in its report explains"
        raise produced.failure(f"{cause}; fix what it says, then verify again")


def _uses(options: ScanOptions, tools: str) -> bool:
    return bool(re.search(rf"(?:^|[\s/])(?:{tools})(?:\s|$)", options.run or ""))


def _on_added_line(finding: Finding, added: Mapping[str, Mapping[int, str]]) -> bool:
    if finding.line is None:
        return not finding.path or finding.path in added
    return finding.line in added.get(finding.path, {})


def _keys(context: Context, findings: Sequence[Finding]) -> Iterator[str]:
    """A finding is known by its message and its line's text, so it may move within its file."""
    lines = cache(lambda path: text_of(context, context.tree, path).split("\n"))
    for finding in findings:
        code = lines(finding.path)[finding.line - 1 : finding.line] if finding.line else []
        words = " ".join([finding.rule, re.sub(r"\d+", "", finding.message), *code]).split()
        yield hashlib.sha256(" ".join(words).encode(errors="replace")).hexdigest()[:12]
