"""Checks a seal against a commit, with no journal: `modegate verify --seal`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from orchestrator.audit.seals import rerun as again
from orchestrator.audit.seals import results, signatures
from orchestrator.audit.seals.keys import Keys, read_file
from orchestrator.audit.seals.organisation import Policies
from orchestrator.audit.seals.rules import RequiredRules, Rulebook
from orchestrator.audit.seals.statement import Comparison, Sealed
from orchestrator.errors import Refused
from orchestrator.gates.wording import counted, few
from orchestrator.worktree.git import Git
from orchestrator.worktree.ranges import resolve


@dataclass
class SealReport:
    """Only `problems` make it fail. What the seal claims is filled in once its signature holds."""

    commit: str
    key: str
    ok: bool = False
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    run: str | None = None
    workflow: str | None = None
    tree: str | None = None
    base_commit: str | None = None
    differing: list[str] = field(default_factory=list)
    gates: list[dict[str, Any]] = field(default_factory=list)
    skips: list[dict[str, Any]] = field(default_factory=list)
    waivers: list[dict[str, Any]] = field(default_factory=list)
    approvers: list[dict[str, Any]] = field(default_factory=list)
    signatures: list[dict[str, Any]] = field(default_factory=list)  # those that were checked
    inputs: dict[str, Any] = field(default_factory=dict)
    steps: list[dict[str, Any]] = field(default_factory=list)
    reruns: list[dict[str, Any]] = field(default_factory=list)


def verify_seal(
    root: Path,
    seal_file: Path,
    *,
    commit: str | None = None,
    keys: Sequence[Path] = (),
    require: Sequence[str] = (),
    allow_waivers: bool = False,
    rerun: bool = False,
    policies: Sequence[Path] = (),
) -> SealReport:
    """`commit` defaults to HEAD, and `keys` to this machine's. Unusable input raises `BadInput`.

    The required workflow is read from the files in `root`, never from `commit`: the caller chooses
    the rules by choosing the checkout.
    """
    organisation = Policies(policies, root)
    commit_id = resolve(Git(root), commit or "HEAD")
    content, trusted = read_file(seal_file, "seal"), Keys.given(keys) or Keys.own()
    report = SealReport(commit_id, next(iter(trusted.pems)))
    try:
        report.key, statement = trusted.open(content)
    except Refused as error:
        report.problems.append(str(error))
        return report

    sealed = statement.predicate
    report.run, report.workflow, report.tree = sealed.run, sealed.workflow, statement.tree
    report.base_commit, report.inputs = sealed.base_commit, sealed.inputs
    for name in ("gates", "skips", "waivers", "approvers", "steps"):
        getattr(report, name).extend(row.model_dump() for row in getattr(sealed, name))
    comparison = Comparison(Git(root), statement, commit_id, content)
    if comparison.matches and not rerun:
        report.notes += results.left_out(comparison.left_out)
    _check_tree(report, comparison, sealed)
    report.problems += results.problems(sealed, allow_waivers)
    report.problems += organisation.problems(sealed, comparison.changed)
    report.notes += [*results.notes(sealed), *organisation.notes()]
    rules = RequiredRules(Rulebook(root), require, sealed) if require or rerun else None
    signed = signatures.check(sealed, statement.tree, root, rules.followed if rules else None)
    report.signatures = signed.good
    report.problems += signed.problems
    report.notes += signed.notes
    if rules:
        report.problems += rules.problems()
        report.notes += rules.notes()
        if rerun and rules.followed and not report.problems:
            report.reruns = again.run(root, rules.followed, again.of_seal(sealed, comparison))
            report.problems += again.problems(report.reruns)
    else:
        report.notes.append("No workflow was required: any rules would pass. Add --require NAME.")
    report.ok = not report.problems
    return report


def _check_tree(report: SealReport, comparison: Comparison, sealed: Sealed) -> None:
    if comparison.unchecked:
        names = ", ".join(few(comparison.unchecked, 5))
        report.notes.append(f"The commit also has caches or reports, which no gate read: {names}")
    if comparison.matches:
        if inherited := ", ".join(few(comparison.inherited)):
            report.notes.append(f"No gate judged the edits made before the run to: {inherited}")
        if count := comparison.inherited_unlisted:
            report.notes.append(f"No gate judged {count} files that were uncommitted at the start.")
        return
    report.differing, complete = comparison.differing()
    names = ", ".join(few(report.differing, 50))
    found = f"; {counted(len(report.differing), 'file')} changed: {names}" if names else ""
    report.problems.append(
        f"Commit {report.commit[:12]} is not the tree that was sealed{found}. "
        "Commit exactly the sealed work, or run the workflow again. "
        "After a rebase or a merge, use `modegate verify --range`."
    )
    if extra := [p for p in report.differing if p in comparison.files and p not in sealed.changes]:
        if sealed.unlisted:
            report.notes.append(
                f"The run left alone {sealed.unlisted.files} files that were uncommitted when it "
                "began. Commit all of them as they were, or none."
            )
        elif complete and (new := [path for path in extra if path not in (comparison.base or {})]):
            names = ", ".join(few(new))
            report.notes.append(f"No gate judged {names}. `git rm --cached` takes a file out.")
    if not complete:
        report.notes.append("To name every file that differs, run `git fetch --unshallow` first.")
