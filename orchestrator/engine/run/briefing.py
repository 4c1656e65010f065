"""What an agent is told about its run, beside its mode's own guidance."""

from __future__ import annotations

from orchestrator.engine.run import flow_notes
from orchestrator.engine.run.members import switch_note
from orchestrator.engine.run.offers import about_moves, finishes, next_moves
from orchestrator.engine.run.progress import origin_of
from orchestrator.guidance.compose import RunFacts, engaged
from orchestrator.journal import events
from orchestrator.journal.masking import mask
from orchestrator.policy.rules import can_write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from orchestrator.engine.run.state import Run

_SHOWN = 12  # items of a list; the rest are counted
_RETAKE = (
    "A gate that could not check the code excuses no old failure. If only the set-up is at fault, "
    'such as a missing package, put that right and use operation "verify" before your first edit.'
)
_NO_PLAN = "This run has no plan: work from the task, and read $plan as the whole worktree."
_OBSERVED = (
    "This run is only observed: a call or a move that breaks this mode's rules goes ahead and is "
    "recorded, and there is no seal. Keep to the rules all the same, and wait for no approval "
    "unless a reply asks you to."
)


def guidance(run: Run, place: str, mode: str, *, subagent: bool, driven: bool) -> str:
    facts = RunFacts(
        workflow=run.workflow["name"] if run.workflow else None,
        step=origin_of(place) if run.workflow else None,
        task=task(run),
        moves=next_moves(run),
        about_moves=about_moves(run),
        finishes=finishes(run, place),
        gates=[gate["name"] for gate in run.gates(place)],
        notes=notes(run, place),
        subagent=subagent,
        driven=driven,
        # The driver gives them to its own agent in the prompt.
        instructions="" if driven and not subagent else flow_notes.instructions(run, place),
    )
    return engaged(run.snapshot, mode, facts)


def task(run: Run) -> str:
    """What the change is to do. A plan with a new goal, once approved, overrides the task."""
    first, last = (plan and plan.artifact["goal"] for plan in (run.first_plan, run.plan))
    if first == last or not run.task:
        return run.task
    return f"{last}\n(That is the plan as last approved. Where it is silent: {run.task})"


def notes(run: Run, place: str) -> list[str]:
    """What has happened in this run that the agent must act on."""
    lines = [
        *flow_notes.notes(run, place),
        *_plan_notes(run, place),
        *_change_notes(run, place),
        *_findings_to_fix(run),
    ]
    if run.workflow and (switch := switch_note(run.root, run.base.branch)):
        lines.insert(0, switch)
    if run.observed:
        lines.insert(0, _OBSERVED)
    for reply in run.visits[place].replies.values():
        if isinstance(reply, events.ApprovalRejected):
            reason = reply.reason or "no reason was given"
            lines.append(f"A person rejected '{reply.title}': {reason}")
    lines += [f"Waiting for a person: {request.title}" for request in run.awaited()]
    if run.gates(place) and (mode := run.mode(place)) and can_write(mode):
        lines += (f"Already so before the run, in {line}" for line in _few(already_wrong(run)))
        unedited = not (run.change or run.base.is_late)
        if unedited and any(taken.problem for taken in run.baselines.values()):
            lines.append(_RETAKE)
    left_out = run.started.left_out
    if names := [gate["name"] for gate in run.declared_gates(place) if gate["name"] in left_out]:
        lines.append(f"Left out, as this project has not set them up: {', '.join(names)}.")
    return lines


def already_wrong(run: Run) -> list[str]:
    """What the gates found when they took their baselines."""
    lines = []
    for taken in run.baselines.values():
        found = taken.baseline.get("notes") if isinstance(taken.baseline, dict) else None
        listed = found if isinstance(found, list) else []
        lines += [f"{taken.gate}: {mask(str(note))}" for note in listed]
        if taken.problem:
            cause = taken.problem.partition("\n")[0]
            lines.append(f"{taken.gate}: it could not check the code as it was ({cause})")
    return lines


def _findings_to_fix(run: Run) -> Iterator[str]:
    """For the author and for the next reviewer alike: each objection that is still open (G10)."""
    for place in (place for place in run.submissions if place not in run.done):
        verdicts = run.submitted(place, events.VERDICT)
        findings = []
        for index, verdict in enumerate(verdicts):
            # Only a review of other files can have answered it.
            later = [
                each.artifact
                for each in verdicts[index + 1 :]
                if run.base.tree_of(each) != run.base.tree_of(verdict)
            ]
            resolved = {name for each in later for name in each.get("resolves", ())}
            stands = verdict.requests_changes and all(v["verdict"] != "approve" for v in later)
            if stands:
                yield f"The review asked for changes: {verdict.artifact['summary']}"
            for found in verdict.artifact.get("findings", ()):
                if found["id"] not in resolved and (stands or found["severity"] == "critical"):
                    where = ":".join(str(part) for part in (found["path"], found["line"]) if part)
                    findings.append(
                        f"{found['id']} ({found['severity']}) {where}: {found['message']}"
                    )
        yield from _few(list(dict.fromkeys(findings)))


def _change_notes(run: Run, place: str) -> list[str]:
    """For a step that judges the change. `git diff` would miss what is committed or untracked."""
    mode, change = run.mode(place), run.change
    if not (change and change.files and mode) or can_write(mode):
        return []
    base = f"commit {run.base.commit[:12]}" if run.base.commit else "an empty repository"
    files = ", ".join(_few([file["path"] for file in change.files]))
    return [f'The change, on {base}: {files}. The mode tool\'s "diff" gives its whole patch.']


def _plan_notes(run: Run, place: str) -> list[str]:
    if not run.plan:
        rules = mode["rules"] if (mode := run.mode(place)) else ()
        return [_NO_PLAN] if any(rule["scope"] == "$plan" for rule in rules) else []
    files = ", ".join(_few(list(dict.fromkeys(run.scope(place) or []))))
    lines = [f"Approved plan: {run.plan.artifact['goal']}"]
    index = run.active_unit(place)
    if index is None:
        return [*lines, f'Its files: {files}. The mode tool\'s "current" gives the whole plan.']
    opens = 'When it is done, the mode tool\'s "verify" opens the next.'
    if run.focus:
        opens = "Other agents build other units meanwhile, so stay in the worktree that you are in."
    elif group := run.flow.groups.get(origin_of(place)):
        opens = f"Each unit goes through these steps before the next: {', '.join(group)}."
    return [
        *lines,
        f"Open unit, {index + 1} of {len(run.units)}: {run.units[index]['id']}. Only its files are "
        f"writable: {files}. {opens}",
    ]


def _few(items: list[str]) -> list[str]:
    rest = len(items) - _SHOWN
    return items if rest <= 0 else [*items[:_SHOWN], f"and {rest} more"]
