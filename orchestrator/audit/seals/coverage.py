"""Checks that seals cover a branch or a stretch of history: `modegate verify --range`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from orchestrator.audit.seals import rerun as again
from orchestrator.audit.seals import results
from orchestrator.audit.seals.base_rules import BaseRules, Ruling, target_of
from orchestrator.audit.seals.finding import Found, Seal, find
from orchestrator.audit.seals.keys import SIGNERS, Keys
from orchestrator.audit.seals.matching import Match, Matching, match
from orchestrator.audit.seals.organisation import Policies
from orchestrator.audit.seals.reasons import advice, reasons
from orchestrator.errors import BadInput
from orchestrator.gates.wording import counted, few
from orchestrator.journal.chain import digest
from orchestrator.worktree import seal_files
from orchestrator.worktree.git import Git
from orchestrator.worktree.ranges import Range


@dataclass
class RangeReport:
    """Only `problems` make it fail, and uncovered files are always among them."""

    base: str
    head: str
    merge_base: str
    ok: bool = False
    changed: int = 0
    seals: list[dict[str, Any]] = field(default_factory=list)
    uncovered: list[str] = field(default_factory=list)
    reasons: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    reruns: list[dict[str, Any]] = field(default_factory=list)


def verify_range(
    root: Path,
    base: str,
    head: str,
    *,
    keys: Sequence[Path] = (),
    require: Sequence[str] = (),
    allow_waivers: bool = False,
    allow_rebase: bool = False,
    rerun: bool = False,
    policies: Sequence[Path] = (),
) -> RangeReport:
    """Rules and signers are read from commits of `base`. An empty `base` is the target branch.

    Unusable input raises `BadInput`.
    """
    organisation = Policies(policies, root)
    base = base or target_of(Git(root))
    history = Range(Git(root), base, head)
    base = base.removeprefix("refs/remotes/")  # from here on, only a name in messages
    report = RangeReport(history.base, history.head, history.fork)
    trusted = _trusted(history, base, keys, report)
    found = find(history, trusted)
    with TemporaryDirectory(prefix="modegate-") as scratch:
        rules = BaseRules(history, base, require, Path(scratch))
        rulings = {seal: rules.judge(seal.statement) for seal in found.seals}
        usual = rules.usual_workflow()
    refusals = {seal: _refusals(seal, rulings[seal], allow_waivers) for seal in found.seals}
    for seal in found.seals:
        refusals[seal] += organisation.problems(seal.sealed, seal.patch or ())
    matching = match(history, [seal for seal in found.seals if not refusals[seal]])

    report.changed, report.uncovered = len(matching.changed), matching.uncovered
    report.reasons = reasons(matching, found, refusals)
    for each in matching.matches:
        report.seals.append(_row(each, trusted))
        notes = [*results.notes(each.seal.sealed), *rulings[each.seal].notes]
        if each.kind == "exact" and not rerun:
            notes += results.left_out(each.left_out)
        report.notes += (f"Run {each.seal.sealed.run}: {note}" for note in notes)
    _check_other_seals(report, history, found, matching, refusals)
    if matching.uncovered:
        names = ", ".join(few(matching.uncovered, 50))
        what = f"No seal covers {counted(len(matching.uncovered), 'file')}: {names}."
        way_on = advice(history, base, matching, usual, said_more=bool(report.problems))
        report.problems.append(f"{what} {way_on}")
    if not (rerun or allow_rebase):
        report.problems += _rebased(matching)
    if rerun and not report.problems:
        report.reruns = _run_again(history, matching, rulings)
        report.problems += again.problems(report.reruns)
    if history.head == history.fork:
        report.notes.append(f"{head} has no commit that {base} lacks.")
    if matching.matches and not require:
        report.notes.append(f"Any workflow of {base} would pass. Add --require NAME.")
    report.notes += organisation.notes()
    report.ok = not report.problems
    return report


def _trusted(history: Range, base: str, paths: Sequence[Path], report: RangeReport) -> Keys:
    keys = Keys.given(paths)
    keys.add_signers(history.git, history.git.entries(history.base))
    report.notes += (f"{p} in {base} is not a public key in PEM form." for p in keys.unusable)
    try:
        return keys or Keys.own()
    except BadInput as error:
        raise BadInput(
            f"{base} has no key in {SIGNERS}/, and this machine has none. Have each signer run "
            "`modegate trust`, and merge the file that it writes. Or give a key with --key."
        ) from error


def _refusals(seal: Seal, ruling: Ruling, allow_waivers: bool) -> list[str]:
    found = [*ruling.problems, *results.problems(seal.sealed, allow_waivers)]
    if seal.patch is None:
        found.append(
            "An earlier version of Modegate made it, so it needs the commit that the run began "
            f"on, which this clone lacks. Run `git fetch origin {seal.sealed.base_commit}`."
        )
    return found


def _row(found: Match, keys: Keys) -> dict[str, Any]:
    seal, sealed = found.seal, found.seal.sealed
    return {
        "run": sealed.run,
        "workflow": sealed.workflow,
        "match": found.kind,
        "file": seal.file,
        "commit": found.commit,
        "key": seal.key,
        "signer": keys.names[seal.key],
        "files": sorted(seal.patch or ()),
        **sealed.model_dump(include={"gates", "skips", "waivers", "approvers"}),
    }


def _check_other_seals(
    report: RangeReport,
    history: Range,
    found: Found,
    matching: Matching,
    refusals: dict[Seal, list[str]],
) -> None:
    """A seal that another has replaced does no harm. One that nobody trusted signed is any file."""
    report.problems += (
        f"{file} does not count. {why} Give its signer's key with --key, or have the file that "
        "`modegate trust` writes merged first. If another seal covers its work, remove it."
        for file, why in found.untrusted.items()
    )
    used, uncovered = {each.seal for each in matching.matches}, set(matching.uncovered)
    spare = []
    for seal in (seal for seal in found.seals if seal not in used):
        if refusals[seal] and not uncovered.isdisjoint(seal.patch or seal.sealed.changes):
            heading = f"The seal of run {seal.sealed.run} does not count."
            report.problems += (f"{heading} {why}" for why in refusals[seal])
        else:
            spare.append(seal.sealed.run)
    if spare:
        report.notes.append(f"The seals of these runs cover nothing here: {', '.join(few(spare))}")
    if gone := [p for p in history.first if seal_files.has_seal_path(p) and p not in history.last]:
        report.notes.append(f"Earlier seals are deleted: {', '.join(few(gone))}")


def _rebased(matching: Matching) -> Iterator[str]:
    if runs := [each.seal.sealed.run for each in matching.matches if each.kind == "rebased"]:
        yield (
            f"The work of {'run' if len(runs) == 1 else 'runs'} {', '.join(few(runs))} is rebased: "
            "it is the same patch, but its gates ran on another base. Add --rerun to run them "
            "here, or --allow-rebase to accept that."
        )


def _run_again(
    history: Range, matching: Matching, rulings: dict[Seal, Ruling]
) -> list[dict[str, Any]]:
    """The gates of each workflow that was followed, once, on the whole change."""
    git, before, after = history.git, history.before, history.after
    seals = [each.seal for each in matching.matches]
    change = again.Change(history.head, history.fork, before, after, [s.sealed for s in seals])
    followed = {seal.sealed.definitions: rulings[seal].followed for seal in seals}
    rows = [
        row for rules in followed.values() if rules for row in again.run(git.root, rules, change)
    ]
    return list({digest(row): row for row in rows}.values())
