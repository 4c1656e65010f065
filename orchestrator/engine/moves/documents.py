"""What an approver reads beside a request: the work itself, which the record never holds."""

from collections.abc import Iterator, Sequence
from copy import copy
from pathlib import Path

from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.outputs import step_facts
from orchestrator.engine.run.state import Run
from orchestrator.errors import ModegateError
from orchestrator.gates import registry
from orchestrator.gates.wording import readable
from orchestrator.journal import events
from orchestrator.journal.masking import mask
from orchestrator.worktree.tree import Worktree

MAX_LINES = 2_000
_DOCUMENTS = (".md", ".markdown", ".mdx", ".rst", ".txt", ".adoc")


def with_documents(
    engine: Engine, run: Run, requests: Sequence[events.ApprovalRequested]
) -> list[events.ApprovalRequested]:
    """Copies of the requests. One that asks to approve the files ends with their documents."""
    shown = []
    for request in requests:
        try:
            lines = _documents(engine, run, request)
        except ModegateError as error:
            lines = [f"The documents cannot be shown: {error}"]
        shown.append(_extended(request, lines))
    return shown


def with_outputs(run: Run, request: events.ApprovalRequested) -> events.ApprovalRequested:
    """As much of `with_documents` as the record has, for an approver on another machine."""
    is_about_files = _tree_of(run, request) is not None
    return _extended(request, list(_outputs_before(run, request.step)) if is_about_files else [])


def _extended(request: events.ApprovalRequested, lines: list[str]) -> events.ApprovalRequested:
    copied = copy(request)
    copied.data = {**request.data, "lines": [*request.lines, *lines]}
    return copied


def _documents(engine: Engine, run: Run, request: events.ApprovalRequested) -> list[str]:
    tree = _tree_of(run, request)
    if tree is None:
        return []
    worktree = Worktree(Path(run.root), engine.scratch(run.id))
    # What a person approved in an earlier step is not shown again.
    earlier = [e for e in run.results if e.status == "passed" and e.kind == "approval"]
    since = next((e.tree for e in reversed(earlier) if e.step in run.done), run.base_tree)
    changes = worktree.changes(run.base_tree, tree).keys() & worktree.changes(since, tree).keys()
    lines = list(_outputs_before(run, request.step))
    for path in sorted(path for path in changes if path.lower().endswith(_DOCUMENTS)):
        if (content := worktree.read(tree, path)) is not None and len(lines) <= MAX_LINES:
            text = mask(content.decode("utf-8-sig", "replace"))
            lines += [f"{path}:", *(f"  | {line}" for line in text.splitlines())]
    if len(lines) > MAX_LINES:
        return [
            *lines[:MAX_LINES],
            "The rest is left out. See `modegate diff` and `modegate show`.",
        ]
    return lines


def _outputs_before(run: Run, step: str) -> Iterator[str]:
    """A step that gives nothing itself is there to approve what the steps just before it gave."""
    if step not in run.steps or "output" in run.steps[step]:
        return
    for need in run.steps[step]["needs"]:
        if (output := step_facts(run, need).get("output")) not in (None, ""):
            yield f"The output of step {need}:"
            yield from (f"  | {line}" for line in readable(output))


def _tree_of(run: Run, request: events.ApprovalRequested) -> str | None:
    """The tree that an approval gate asks about."""
    gates = (gate for gate in run.gates(request.step) if gate["name"] == request.gate)
    if not (run.base_tree and any(registry.declared(gate).needs_person for gate in gates)):
        return None
    tree = request.subject.rpartition(":")[2]
    is_about_files = request.subject.startswith(f"{request.gate}:") and not request.adopts
    return tree if is_about_files and len(tree) == len(run.base_tree) else None
