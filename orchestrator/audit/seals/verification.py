"""Checks a seal against a commit, with no journal: `modegate verify --seal`."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from orchestrator.audit.seals.rerun import run_again
from orchestrator.audit.seals.rules import RequiredRules
from orchestrator.audit.seals.statement import Comparison, Sealed, Statement
from orchestrator.engine.moves.statement import PAYLOAD_TYPE, PREDICATE_TYPE
from orchestrator.errors import BadInput, Refused
from orchestrator.gates.wording import counted, few
from orchestrator.journal import signing
from orchestrator.journal.home import state_home
from orchestrator.worktree.git import Git

MAX_BYTES = 64 << 20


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
    reruns: list[dict[str, Any]] = field(default_factory=list)


def verify_seal(
    root: Path,
    seal_file: Path,
    *,
    commit: str | None = None,
    key: Path | None = None,
    require: str | None = None,
    allow_waivers: bool = False,
    rerun: bool = False,
) -> SealReport:
    """`commit` defaults to HEAD, and `key` to this machine's. Unusable input raises `BadInput`.

    The required workflow is read from the files in `root`, never from `commit`: the caller chooses
    the rules by choosing the checkout.
    """
    commit_id = _resolve(root, commit or "HEAD")
    content, pem = _read(seal_file, "seal"), _public_key(key)
    report = SealReport(commit_id, signing.key_id(pem))
    try:
        statement = _open(content, pem)
    except Refused as error:
        report.problems.append(str(error))
        return report

    sealed = statement.predicate
    report.run, report.workflow, report.tree = sealed.run, sealed.workflow, statement.tree
    report.base_commit = sealed.base_commit
    for name in ("gates", "skips", "waivers", "approvers"):
        getattr(report, name).extend(row.model_dump() for row in getattr(sealed, name))
    comparison = Comparison(Git(root), statement, commit_id, content)
    _check_tree(report, comparison, sealed)
    _check_results(report, sealed, allow_waivers)
    if require or rerun:
        rules = RequiredRules(root, require or sealed.workflow, sealed)
        report.problems += rules.problems()
        report.notes += rules.notes()
        if rerun and rules.followed and not report.problems:
            report.reruns = run_again(root, rules.followed, sealed, comparison)
            report.problems += (_rerun_problem(r) for r in report.reruns if r["status"] != "passed")
    else:
        report.notes.append("No workflow was required: any rules would pass. Add --require NAME.")
    report.ok = not report.problems
    return report


def _resolve(root: Path, revision: str) -> str:
    if not (root / ".git").exists():
        raise BadInput(f"{root} is not a git repository. Verify a seal in a checkout of the code.")
    commit = Git(root).commit(revision)
    if commit is None:
        raise BadInput(
            f"'{revision}' is not a commit in this repository. Commit or fetch it first."
        )
    return commit


def _read(file: Path, what: str) -> bytes:
    try:
        with open(file, "rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadInput(f"The {what} {file} cannot be read: {error.strerror}.") from error
    if len(content) > MAX_BYTES:
        raise BadInput(f"{file} is over the limit of {MAX_BYTES >> 20} MiB for a {what}.")
    return content


def _public_key(key: Path | None) -> str:
    own = signing.public_key_path(state_home())
    if key is None and not own.exists():
        raise BadInput("This machine has no signing key. Give the signer's public key with --key.")
    return _read(key or own, "public key").decode("utf-8-sig", "replace")


def _open(content: bytes, pem: str) -> Statement:
    try:
        envelope = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise Refused(f"The seal is damaged: it is not JSON ({error}).") from error
    payload = signing.verify(envelope, PAYLOAD_TYPE, pem)
    try:
        return Statement.model_validate(payload)
    except ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"]))
        raise Refused(
            f"The signed statement is not a {PREDICATE_TYPE} seal (see its '{where}'). "
            "If a newer Modegate made it, upgrade."
        ) from error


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
        "Commit exactly the sealed work, or run the workflow again."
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


def _check_results(report: SealReport, sealed: Sealed, allow_waivers: bool) -> None:
    for gate in sealed.gates:
        if gate.status not in ("passed", "waived"):
            report.problems.append(f"Gate {gate.gate} of step {gate.step} ended {gate.status}.")
    old = dict.fromkeys(name for gate in sealed.gates if gate.excused for name in gate.excused.ids)
    for what, names in (
        ("Failing since before the run", old),
        ("Removed by the plan", sealed.removes_tests),
        ("The gates used files that are not committed, as a person allowed", sealed.local_files),
    ):
        if names:
            report.notes.append(f"{what}: {', '.join(few(list(names)))}")
    waived = {gate.gate: "" for gate in sealed.gates if gate.status == "waived"}
    waived |= {w.gate: f" by {w.actor} ({w.reason})" for w in sealed.waivers}
    if not allow_waivers:
        report.problems += (
            f"Gate {name} was waived{how}. To accept waivers, add --allow-waivers."
            for name, how in waived.items()
        )


def _rerun_problem(row: dict[str, Any]) -> str:
    heading = f"Run again here, gate {row['gate']} ended {row['status']}: {row['summary']}"
    return "\n  ".join([heading, *row["details"]])
