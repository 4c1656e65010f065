"""The moments at which `notify` is due, and the JSON object that describes each."""

from __future__ import annotations

from orchestrator.engine.run.flow_notes import why_stopped
from orchestrator.engine.run.notify import outbox
from orchestrator.engine.run.status import request_summary
from orchestrator.journal.chain import now
from orchestrator.journal.home import project_of
from orchestrator.journal.masking import mask_all

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from orchestrator.engine.run.state import Run
    from orchestrator.journal.store import Store

FORMAT = 1
DEFAULT_URL = "http://127.0.0.1:7420"


class Watch:
    """A run as a transaction found it. Only a change from that is news, so each is told once."""

    def __init__(self, run: Run) -> None:
        self._state, self._stop, self._awaited = run.state, run.flow.stop, _awaited(run)

    def tell_after_commit(self, store: Store, run: Run) -> None:
        if event := self._news(run):
            notice = notice_of(run, event)
            store.after_commit(lambda: outbox.post(store.home, run, notice))

    def _news(self, run: Run) -> str | None:
        if run.state == "finished":
            return "finished" if run.workflow else None  # a bare mode is only switched off
        if run.state == "failed":
            is_new = run.flow.stop is not self._stop or self._state not in ("failed", "paused")
            return "failed" if is_new else None
        kinds = {kind for kind, _, _ in _awaited(run) - self._awaited}
        if self._state == "waiting":
            kinds.discard("call")  # an agent can pile up thousands
        return "waiting" if run.state == "waiting" and kinds else None


def tell_of_driver_failure(home: str, run: Run, why: str) -> None:
    """A driver that gives up leaves the run open, and no event says so."""
    if "notify" in run.snapshot["config"] and run.state in ("active", "waiting"):
        outbox.post(home, run, notice_of(run, "failed", why))


def notice_of(run: Run, event: str, why: str | None = None) -> dict[str, Any]:
    awaited = run.awaited()
    step = run.flow.stop.step if run.flow.stop else awaited[-1].step if awaited else run.step
    address = (run.snapshot["config"]["notify"]["url"] or DEFAULT_URL).rstrip("/")
    described = {
        "project": project_of(run.id, run.root, run.remote),
        "branch": run.base.branch,
        "task": run.title,
        "requests": [request_summary(request, run) for request in awaited],
        "failure": (why or why_stopped(run)) if event == "failed" else None,
    }
    return {
        "format": FORMAT,
        "id": f"{run.id}-{run.seq}-{event}",
        "event": event,
        "time": now(),
        "run": run.id,
        "link": f"{address}/runs/{run.id}",
        "workflow": run.workflow["name"] if run.workflow else None,
        "step": step if run.workflow and event != "finished" else None,
        "store": run.snapshot["config"].get("store"),
        "closed": bool(run.outcome),
        "observed": bool(run.snapshot["config"].get("observe")),
        **mask_all(described),
    }


def _awaited(run: Run) -> set[tuple[str, str, str]]:
    return {(request.kind, request.step, request.subject) for request in run.awaited()}
