"""Evaluates a step's `when`, `foreach`, `prompt` and `env` over the run as it stands."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from orchestrator.engine.moves.gates import GateRound
from orchestrator.engine.run.ledger import Entry
from orchestrator.engine.run.outputs import Outputs
from orchestrator.engine.run.state import Run
from orchestrator.engine.run.subjects import ABOUT_A_CALL, ABOUT_A_MOVE
from orchestrator.errors import BadInput
from orchestrator.gates import registry
from orchestrator.gates.abilities import Attested
from orchestrator.journal import events
from orchestrator.journal.masking import mask
from orchestrator.worktree.documentation import is_documentation
from orchestrator.worktree.tree import Worktree

if TYPE_CHECKING:
    from orchestrator.definitions.language.evaluation import Scope

Measure = Callable[[], events.ChangeMeasured]
_BYTES_IN_A_LINE = 40  # of a binary or a very large file, whose lines git does not count


def measure_change(worktree: Worktree, base: str, tree: str) -> events.ChangeMeasured:
    files = worktree.line_counts(base, tree)
    lines = sum((file["added"] or 0) + (file["removed"] or 0) for file in files)
    # One NUL byte makes a file binary, and that must not make a large change look small.
    uncounted = {file["path"] for file in files if file["added"] is None}
    entries = [new or old for path, old, new in worktree.compare(base, tree) if path in uncounted]
    sizes = worktree.sizes(entries)
    lines += sum(sizes.get(entry, 0) // _BYTES_IN_A_LINE + 1 for entry in entries)
    return events.ChangeMeasured(
        base=base,
        tree=tree,
        paths=[file["path"] for file in files],
        lines=lines,
        docs_only=is_documentation(worktree, base, tree),
    )


class Reading:
    """The change at one moment. It is measured only if an expression reads it."""

    def __init__(self, gates: GateRound) -> None:
        self.tree, self._base, self._worktree = gates.tree, gates.run.base_tree, gates.worktree

    @cached_property
    def _measured(self) -> events.ChangeMeasured:
        return measure_change(self._worktree, self._base, self.tree)

    def __call__(self) -> events.ChangeMeasured:
        return self._measured


def scope_of(run: Run, step: str | None, measure: Measure) -> "Scope":
    """With `step`, it has that step's item. Jinja loads here, as most workflows need none of it."""
    from orchestrator.definitions.language.evaluation import NO_ITEM, Change, Scope

    index = run.flow.item_index(step) if step else None
    return Scope(
        inputs=run.started.inputs or {},
        outputs=Outputs(run),
        change=lambda: Change(measure().paths, measure().lines, measure().docs_only),
        item=NO_ITEM if index is None else run.flow.items[step or ""][index],
    )


def evaluate(run: Run, step: str, measure: Measure) -> events.ConditionTaken:
    """Raises `BadInput` if an expression has no value. The audit replays a record with this."""
    from orchestrator.definitions.language import evaluation

    read: list[str] = []

    def noting() -> events.ChangeMeasured:
        read[:] = measure().base, measure().tree
        return measure()

    spec, scope = run.steps[step], scope_of(run, None, noting)
    holds = "when" not in spec or evaluation.holds(spec["when"], scope)
    items = evaluation.items(spec["foreach"], scope) if holds and "foreach" in spec else None
    holds = holds and items != []
    if objected := not holds and _objection_stands(run, step):
        holds, items = True, run.flow.items.get(step)
    return events.ConditionTaken(
        step=step, holds=holds, items=items, change=read or None, objected=objected or None
    )


def _objection_stands(run: Run, step: str) -> bool:
    """Whether a reviewer or a person said no there, so that a skip would drop that (G10)."""
    replies = run.visits[step].replies if step in run.visits else {}
    objections = [
        reply.seq
        for subject, reply in replies.items()
        if isinstance(reply, events.ApprovalRejected)
        and not subject.startswith((ABOUT_A_MOVE, ABOUT_A_CALL))
    ]
    for verdict in run.submitted(step, events.VERDICT):
        severities = (finding["severity"] for finding in verdict.artifact["findings"])
        objections += [verdict.seq] * (verdict.requests_changes or "critical" in severities)
    if not objections:
        return False
    asking = {gate["name"] for gate in run.gates(step) if registry.can(gate, Attested)}
    later = (e for e in run.results if e.step == step and e.seq > max(objections))
    return bool(asking - {e.gate for e in later if e.status in ("passed", "waived")})


def take(entry: Entry, step: str, measure: Measure) -> events.ConditionTaken:
    """Evaluate the step's condition, on the record."""
    taken, known = evaluate(entry.run, step, measure), entry.run.flow.change
    if taken.change and not (known and [known.base, known.tree] == taken.change):
        entry.add(events.ENGINE, measure())
    return entry.add(events.ENGINE, taken)


def would_run(run: Run, step: str, measure: Measure) -> bool | None:
    """Whether the step would run if it were reached now. None if that cannot be told yet."""
    try:
        return evaluate(run, step, measure).holds
    except BadInput:
        return None


def prompt_of(run: Run, step: str | None, measure: Measure) -> str | None:
    """The step's own instructions. A `foreach` with none is still told its item."""
    if step not in run.steps or not run.steps[step].keys() & {"prompt", "foreach"}:
        return None
    from orchestrator.definitions.language.evaluation import render_prompt

    template = run.steps[step].get("prompt", "The item: {{ item }}")
    return render_prompt(template, scope_of(run, step, measure))


def _list_items_again(entry: Entry, step: str, measure: Measure) -> None:
    """A step that starts over its items takes them from the change as it is now (G4)."""
    flow = entry.run.flow
    if flow.conditions[step].change and flow.item_index(step) == 0:
        with suppress(BadInput):  # a way back must stay open, so the earlier items stand
            if evaluate(entry.run, step, measure).items not in (None, [], flow.items[step]):
                take(entry, step, measure)


def note_unevaluated(entry: Entry, step: str, error: BadInput) -> None:
    summary = mask(f"Step {step} cannot go on. {str(error).rstrip('.')}.")
    failed = events.StepFailed(step=step, how=events.UNEVALUATED, summary=summary, details=[])
    if not (entry.run.flow.stop and entry.run.flow.stop.data == failed.data):
        entry.add(events.ENGINE, failed)


def fill_prompt(entry: Entry, step: str | None, measure: Measure) -> None:
    """Record the prompt of a step that was just entered, as the hook cannot load Jinja."""
    if step is not None and step in entry.run.flow.items:
        _list_items_again(entry, step, measure)
    try:
        text = prompt_of(entry.run, step, measure)
    except BadInput as error:  # only on a way back, which must stay open
        text = f"This step's prompt could not be filled in. {error}"
    if step and text is not None:
        entry.add(events.ENGINE, events.PromptFilled(step=step, text=text))
