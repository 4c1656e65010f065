"""Where a run stands, once anything that happened unseen is on its record."""

from contextlib import suppress
from typing import Any

from orchestrator.engine.run.engine import Engine
from orchestrator.engine.run.status import request_summary, summary
from orchestrator.errors import ModegateError
from orchestrator.journal.store import RunRow


def report(engine: Engine, row: RunRow | None) -> dict[str, Any]:
    """What `status --json` prints. The imports wait, as most reports need neither."""
    run = engine.ledger.load(row.id) if row else None
    if run and run.flow.running:
        from orchestrator.engine.moves.commands import catch_up

        with suppress(ModegateError):  # a run can be read while it cannot be written
            run = catch_up(engine, run)
    facts = summary(run)
    if run and any(request.kind == "gate" for request in run.requests.values()):
        from orchestrator.engine.moves.documents import with_documents

        shown = with_documents(engine, run, list(run.requests.values()))
        facts["requests"] = [request_summary(request, run) for request in shown]
    return facts
