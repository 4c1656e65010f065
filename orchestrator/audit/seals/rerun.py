"""Runs a sealed workflow's automatic gates again, in the verifier's own checkout."""

import re
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from orchestrator.audit.seals.statement import Comparison, Sealed
from orchestrator.definitions.artifacts import Plan, Unit
from orchestrator.engine.moves.conditions import measure_change
from orchestrator.errors import BadInput, ModegateError
from orchestrator.gates import registry
from orchestrator.gates.abilities import Seals
from orchestrator.gates.commands.execution import once_in_memory
from orchestrator.gates.commands.process import Runner
from orchestrator.gates.protocol import Context, Peers, Result
from orchestrator.gates.wording import few
from orchestrator.journal.chain import digest
from orchestrator.journal.masking import mask
from orchestrator.journal.snapshot import GateSpec, Snapshot, StepSpec
from orchestrator.worktree import cleanup
from orchestrator.worktree.git import Entries, Git
from orchestrator.worktree.tree import Worktree


@dataclass(frozen=True)
class Change:
    """What the gates are to judge, and the seals that cover it, oldest first."""

    commit: str
    base_commit: str | None
    before: Entries
    after: Entries
    seals: Sequence[Sealed]


def of_seal(sealed: Sealed, comparison: Comparison) -> Change:
    if comparison.base is None:
        raise BadInput(
            f"--rerun compares with commit {sealed.base_commit}, where the run began, and this "
            "clone lacks it. Run `git fetch --unshallow` first."
        )
    # What the user had changed before the run is not the run's work, here either.
    edited = (p for p in sealed.changes if not _is_untouched(p, sealed, comparison.base))
    before = comparison.files | {p: comparison.base.get(p, "") for p in edited}
    return Change(comparison.commit, sealed.base_commit, before, comparison.files, [sealed])


def problems(rows: Sequence[dict[str, Any]]) -> list[str]:
    heading = "Run again here, gate {gate} ended {status}: {summary}"
    failed = (row for row in rows if row["status"] != "passed")
    return ["\n  ".join([heading.format(**row), *row["details"]]) for row in failed]


def run(root: Path, snapshot: Snapshot, change: Change) -> list[dict[str, Any]]:
    """A row for each distinct gate that needs no person and no artifact, and was not waived."""
    assert snapshot["workflow"] is not None
    waived = {waiver.gate for sealed in change.seals for waiver in sealed.waivers}
    # Only the signer ran the tests before the first edit, so old failures are on the seal's word.
    # The latest result counts: an earlier run's excuse ends once a later run saw the test pass.
    excused = {(g.step, g.gate): g.excused for s in change.seals for g in s.gates}
    rows = {}
    with ExitStack() as stack:
        stack.callback(cleanup.release, scratch := Path(tempfile.mkdtemp(prefix="modegate-")))
        context = _context(Worktree(root, scratch), snapshot, change)
        for name in snapshot["workflow"]["order"]:
            step = snapshot["workflow"]["steps"][name]
            gates = step["gates"]
            if all(name in sealed.skipped_steps for sealed in change.seals):
                if row := _condition_again(name, step, change, context):
                    rows[name] = row
                continue
            if step.get("after_seal"):
                continue
            for spec in gates:
                key = digest([spec["kind"], spec["options"]])
                if key not in rows and spec["name"] not in waived and _is_automatic(spec):
                    others = Peers(gates, snapshot["config"], snapshot["workflow"])
                    old = excused.get((name, spec["name"]))
                    baseline = old.model_dump() if old else None
                    result = _check(spec, replace(context, peers=others, baseline=baseline))
                    rows[key] = {
                        "step": name,
                        "gate": spec["name"],
                        "status": result.status,
                        "summary": mask(result.summary),
                        "details": [mask(line) for line in result.details],
                    }
    return list(rows.values())


def _condition_again(
    name: str, step: StepSpec, change: Change, context: Context
) -> dict[str, Any] | None:
    """Whether a skipped step's condition is false here too, if the seal has all that it reads."""
    from orchestrator.definitions.language import evaluation

    if "when" not in step or "foreach" in step or len(change.seals) != 1:
        return None
    if re.search(r"\bsteps\b", step["when"]):
        return None  # a seal has only the digests of outputs
    measured = measure_change(context.worktree, context.base_tree, context.tree)
    read = evaluation.Change(measured.paths, measured.lines, measured.docs_only)
    scope = evaluation.Scope(inputs=change.seals[0].inputs, change=lambda: read)
    try:
        holds = evaluation.holds(step["when"], scope)
        summary = (
            f"the condition of step {name} is {'true, yet it was skipped' if holds else 'false'}"
        )
    except ModegateError as error:
        holds, summary = True, str(error)
    status = "failed" if holds else "passed"
    return {"step": name, "gate": "when", "status": status, "summary": summary, "details": []}


def _is_automatic(spec: GateSpec) -> bool:
    """A commit carries no person's answers, no agent's artifacts and no signing key."""
    if spec["skip"] or registry.recheck_of(spec) != "again":
        return False
    kind = registry.kind(spec["kind"])
    personal = kind.needs_person or "answers" in kind.depends_on or issubclass(kind, Seals)
    return not (personal or kind.artifact)


def _check(spec: GateSpec, context: Context) -> Result:
    try:
        result = registry.build(spec).check(context)
    except ModegateError as error:
        return Result("error", str(error))
    if result.status == "waiting" and result.request:
        # Nobody can be asked here. That the gate passed in the run is on the seal's word.
        summary = f"on the seal's word, a person agreed to this: {result.request.title}"
        return Result("passed", summary, few(result.request.lines))
    return result


def _context(worktree: Worktree, snapshot: Snapshot, change: Change) -> Context:
    _require_checked_out(worktree, change)
    base_tree = worktree.compose(change.before)
    removed = [test for sealed in change.seals for test in sealed.removes_tests]
    removals = Unit(id="sealed", removes_tests=removed, acceptance="As sealed")
    return Context(
        root=worktree.root,
        config=snapshot["config"],
        runner=Runner(worktree.root),
        worktree=worktree,
        tree=worktree.compose(change.after),
        base_tree=base_tree,
        entry_tree=base_tree,
        base_commit=change.base_commit,
        plan=Plan(goal="As sealed", units=[removals]),
        once=once_in_memory(),
    )


def _is_untouched(path: str, sealed: Sealed, base: Entries) -> bool:
    return path in sealed.dirty and base.get(path, "") in sealed.alternatives.get(path, ())


def _require_checked_out(worktree: Worktree, change: Change) -> None:
    """Commands run where the project's tools are installed, so the files must be the commit's."""
    git = Git(worktree.root)
    if git.entries(git.commit()) != git.entries(change.commit):
        raise BadInput(f"--rerun runs commands in this checkout. Check out {change.commit}.")
    dirty = worktree.dirty(worktree.fingerprint())
    optional = {path for sealed in change.seals for path in sealed.alternatives}
    if edited := [path for path in dirty if path in change.after and path not in optional]:
        names = ", ".join(few(edited))
        raise BadInput(f"--rerun needs the commit's files, and these were edited: {names}.")
