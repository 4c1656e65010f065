"""What a run's state means for the hook and for the agent who reads its guidance."""

from __future__ import annotations

from orchestrator.journal import events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from orchestrator.engine.run.state import Run

_SHOWN = 12  # of a list in guidance; the rest is counted


def position(run: Run) -> dict[str, Any]:
    """All that the hook needs of a run's state. It is stored beside the run, and stays small."""
    return {
        "step": run.place,
        "mode": run.mode_name(),
        "open": {place: run.mode_name(place) for place in run.open},
        "scope": run.scope(run.place),
        "moved": run.moved,
        "next": next_moves(run),
        "finishes": finishes(run, run.place),
    }


def finishes(run: Run, place: str) -> bool:
    """Whether this is the last open step of a workflow."""
    return place in run.steps and len(run.done) + (place not in run.done) == len(run.steps)


def has_edge(run: Run, source: str, target_mode: str) -> bool:
    """G2. Going from one step to another of the same mode changes no mode, so needs no edge."""
    mode = run.mode(source)
    if mode is None or mode["allowed_transitions"] is None:
        return True
    stays = run.workflow is not None and mode["name"] == target_mode
    return stays or target_mode in mode["allowed_transitions"]


def unfinished_needs(run: Run, step: str, besides: str | None = None) -> list[str]:
    return [need for need in run.steps[step]["needs"] if need not in run.done and need != besides]


def next_moves(run: Run) -> list[str]:
    """The names that lead forward from here, at most a screenful."""
    mode = run.mode()
    if run.in_detour:
        return [run.step]
    if run.workflow is None:
        modes = run.snapshot["modes"]
        names = (mode and mode["allowed_transitions"]) or []
        return [name for name in names if name in modes and modes[name]["advertised"]][:_SHOWN]
    ready = (
        step
        for step in run.workflow["order"]
        if step not in run.done
        and step != run.place
        and not unfinished_needs(run, step, besides=run.place)
        and has_edge(run, run.place, run.steps[step]["mode"])
    )
    return [step for step, _ in zip(ready, range(_SHOWN), strict=False)]


def notes(run: Run, place: str) -> list[str]:
    """What has happened in this run that the agent must act on."""
    lines = [*_plan_notes(run, place), *findings_to_fix(run)]
    for reply in run.visits[place].replies.values():
        if reply.type == events.ApprovalRejected.TYPE:
            reason = reply.data["reason"] or "no reason was given"
            lines.append(f"A person rejected '{reply.data['title']}': {reason}")
    lines += [f"Waiting for a person: {request.data['title']}" for request in run.awaited()]
    left_out = run.started.data["left_out"]
    if names := [gate["name"] for gate in run.declared_gates(place) if gate["name"] in left_out]:
        lines.append(f"Left out, as this project has not set them up: {', '.join(names)}.")
    return lines


def findings_to_fix(run: Run) -> list[str]:
    lines = []
    for place, artifacts in run.submissions.items():
        verdict = artifacts["verdict"][-1].data["artifact"] if "verdict" in artifacts else None
        if verdict and verdict["verdict"] == "request_changes" and place not in run.done:
            lines.append(f"The review asked for changes: {verdict['summary']}")
            lines += _few([_finding(finding) for finding in verdict["findings"]])
    return lines


def _finding(finding: dict[str, Any]) -> str:
    where = ":".join(str(part) for part in (finding["path"], finding["line"]) if part)
    return f"{finding['id']} ({finding['severity']}) {where}: {finding['message']}"


def _plan_notes(run: Run, place: str) -> list[str]:
    if not run.plan:
        return []
    files = ", ".join(_few(list(dict.fromkeys(run.scope(place) or []))))
    lines = [f"Approved plan: {run.plan.data['artifact']['goal']}"]
    index = run.active_unit(place)
    if index is None:
        return [*lines, f'Its files: {files}. The mode tool\'s "current" gives the whole plan.']
    return [
        *lines,
        f"Open unit, {index + 1} of {len(run.units)}: {run.units[index]['id']}. Only its files are "
        f'writable: {files}. When it is done, the mode tool\'s "verify" opens the next.',
    ]


def _few(items: list[str]) -> list[str]:
    rest = len(items) - _SHOWN
    return items if rest <= 0 else [*items[:_SHOWN], f"and {rest} more"]


def engaged_text(run: Run, place: str, mode: str, *, subagent: bool, driven: bool) -> str:
    from orchestrator.guidance.compose import RunFacts, engaged

    situation = RunFacts(
        workflow=run.workflow["name"] if run.workflow else None,
        step=place.partition("/")[0] if run.workflow else None,
        task=run.task,
        moves=next_moves(run),
        finishes=finishes(run, place),
        gates=[gate["name"] for gate in run.gates(place)],
        notes=notes(run, place),
        subagent=subagent,
        driven=driven,
    )
    return engaged(run.snapshot, mode, situation)
