"""Where a run stands, for `status` and for prompts. It reads the state that the hook enforces."""

from __future__ import annotations

from orchestrator.engine.run import markers
from orchestrator.engine.run.quorum import signed_by, still_needed
from orchestrator.errors import ModegateError
from orchestrator.journal.home import state_home

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from orchestrator.engine.run.state import Run
    from orchestrator.journal.events import ApprovalRequested


def prompt_text(cwd: str, session: str | None = None) -> str:
    """`[plan]`, `[code] feature:build` or nothing. It is on the hot path, and joins no run."""
    home = state_home()
    if not markers.may_be_governed(home, session, [cwd]):
        return ""
    from orchestrator.engine.run.members import Caller, locate_member
    from orchestrator.journal.store import Store

    store = Store(home)
    try:
        member = locate_member(store, Caller(session or "", cwd))
    except ModegateError:
        return "[modegate: journal error]"
    finally:
        store.close()
    if not (member and (member.mode or member.row.position.get("between"))):
        return ""
    words = [f"[{member.mode or 'no mode'}]"]
    if member.row.workflow:
        words.append(f"{member.row.workflow}:{member.step.partition('/')[0]}".rstrip(":"))
    if member.row.position.get("observed"):
        words.append("observed")
    if member.row.state != "active":
        words.append(member.row.state)
    return " ".join(words)


def step_state(run: Run, step: str) -> str:
    if step in run.done:
        return "skipped" if step in run.flow.skipped else "done"
    if step in run.flow.failures or (run.flow.stop and run.flow.stop.step == step):
        return "failed"
    if run.outcome == "failed" and step == run.step:
        return "failed"
    return (
        "active"
        if step in (*run.open, run.flow.running) or (run.open and step == run.step)
        else "pending"
    )


def summary(run: Run | None) -> dict[str, Any]:
    """What `status --json` prints."""
    if run is None:
        empty = dict.fromkeys(("run", "workflow", "step", "mode", "state", "task", "session"))
        return {**empty, "steps": [], "gates": [], "requests": [], "waivers": []}
    from orchestrator.engine.run.flow_notes import why_stopped  # not for the status line
    from orchestrator.engine.run.outputs import step_facts

    more = {"inputs": run.started.inputs, "failure": why_stopped(run), "observed": run.observed}
    order = run.workflow["order"] if run.workflow else []
    return {
        "run": run.id,
        "workflow": run.workflow and run.workflow["name"],
        "step": (run.flow.running or run.step or None) if run.workflow else None,
        "mode": None if run.outcome else run.mode_name(),
        "state": run.state,
        "task": run.task,
        "session": run.started.session,
        "steps": [
            {
                "name": step,
                "mode": run.steps[step]["mode"] or None,
                "needs": run.steps[step]["needs"],
                "state": step_state(run, step),
                **step_facts(run, step),
                **({"units": units} if (units := run.unit_states(step)) else {}),
            }
            for step in order
        ],
        "gates": [
            _gate(run, place, gate["name"]) for place in run.open for gate in run.gates(place)
        ],
        "requests": [request_summary(request, run) for request in run.requests.values()],
        "waivers": list(run.waivers),
        **{key: value for key, value in more.items() if value},
    }


def request_summary(request: ApprovalRequested, run: Run | None = None) -> dict[str, Any]:
    """With `run`, it says who has signed a request that names its approvers, and who may still."""
    named: dict[str, Any] = {"by": request.by, "count": request.count} if request.by else {}
    if named and run and request.seq in run.requests:
        named |= {"signed_by": signed_by(run, request), "still_needed": still_needed(run, request)}
    return {
        "id": request.seq,
        "kind": request.kind,
        "step": request.step,
        "title": request.title,
        "lines": request.lines,
        "blocking": request.blocking,
        **named,
    }


def _gate(run: Run, place: str, name: str) -> dict[str, Any]:
    """A gate's latest result in this visit. The tree may have changed since."""
    event = run.evidence.get((place, name))
    current = event is not None and event.seq > run.visits[place].seq
    status, summary = (event.status, event.summary) if event and current else (None, "")
    status = "waived" if name in run.waivers else status
    unit = {"unit": event.unit} if event and current and event.unit else {}
    return {"step": place, "gate": name, "status": status, "summary": summary, **unit}
