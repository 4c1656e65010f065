"""`scope`: every change was one that a step may make, or that a person allowed (G1, G6)."""

from collections.abc import Iterable, Iterator

from pydantic import Field, StrictBool

from orchestrator.gates.abilities import ChecksEdits, PerUnit
from orchestrator.gates.changes import PatternIndex, allowed_among, described, refusal, unadopted
from orchestrator.gates.protocol import Context, Gate, Options, Result
from orchestrator.gates.wording import counted
from orchestrator.policy.paths import RunPaths

_PROTECTED = "protected, so only a person may change it"
_UNPLANNED = "not in the approved plan"
_NOT_THE_UNITS = "not among this unit's files"


class ScopeOptions(Options):
    plan: StrictBool = Field(True, description="Whether the approved plan must name the files too")


class ScopeGate(Gate[ScopeOptions], PerUnit, ChecksEdits):
    options_model = ScopeOptions
    depends_on = ("plan", "answers")

    def check(self, context: Context) -> Result:
        # A unit that was built apart answers for its own change, and for nobody else's.
        since = context.on_trial[1] if context.on_trial else context.base_tree
        changes = unadopted(context, since)
        causes = dict(self._strays(context, changes))
        excusable = [p for p in causes if causes[p] not in (_PROTECTED, _NOT_THE_UNITS)]
        for path in _from_other_steps(context, excusable):
            del causes[path]
        if not causes:
            every = context.worktree.changes(since, context.tree) if context.adopted else changes
            adopted = f", and {len(every) - len(changes)} that a person adopted" * (
                every != changes
            )
            summary = f"{counted(len(changes), 'file')} changed, all within scope{adopted}"
            return Result("passed", summary)
        stray = {path: changes[path] for path in causes}
        lines = [
            f"{shown}: {why}" for shown, why in zip(described(stray), causes.values(), strict=True)
        ]
        summary = f"{counted(len(stray), 'file')} changed out of scope"
        if context.on_trial:  # its next agent reads this too, when the driver has put strays back
            remedy = "The unit passes only with these files as they were before its work."
            return refusal(context, summary, stray, lines, remedy)
        unplanned = _UNPLANNED in causes.values()
        replan = ", or go back and submit a plan that names the files" if unplanned else ""
        return refusal(context, summary, stray, lines, f"Undo these changes{replan}.")

    def _strays(self, context: Context, changes: dict[str, str]) -> Iterator[tuple[str, str]]:
        """Each change that this step may not make, and why."""
        run_paths = RunPaths(context.root, context.home, context.config)
        planned = PatternIndex(context.plan.files if context.plan and self.options.plan else ["**"])
        own = context.on_trial and PatternIndex(context.on_trial[0])
        allowed = allowed_among(context, changes)
        for path in changes:
            if run_paths.protected(str(context.root / path)):
                yield path, _PROTECTED
            elif path in allowed:
                continue
            elif own and not any(own.covering(path)):
                yield path, _NOT_THE_UNITS
            elif not any(planned.covering(path)):
                yield path, _UNPLANNED
            elif not context.scopes.may_write(path):
                yield path, "not among the files that this step's mode may write"


def _from_other_steps(context: Context, paths: Iterable[str]) -> set[str]:
    """Those of the files that are still as another step left them, and that it may write."""
    unexplained = set(paths)
    explained: set[str] = set()
    for tree, may_write in context.scopes.others() if unexplained else ():
        if theirs := set(filter(may_write, unexplained - explained)):
            explained |= theirs - context.worktree.changes(tree, context.tree).keys()
    return explained
