"""A run that `default_workflow` began has no task, so its first prompt names it for people."""

from contextlib import suppress

from orchestrator.engine.run.ledger import Ledger
from orchestrator.errors import Refused
from orchestrator.journal import events, lookups
from orchestrator.journal.masking import mask
from orchestrator.journal.store import RunRow, Store

MAX_TITLE = 200
_MASKED = 20_000


def name_after(store: Store, row: RunRow, prompt: str) -> None:
    """Only the first line is kept, as the rest is often a pasted file or log."""
    if not (row.workflow and prompt.strip() and lookups.lacks_title(store, row.id)):
        return
    first, _, rest = prompt.strip().partition("\n")
    first = mask(first[:_MASKED]).strip()  # before the cut, which could leave half a secret
    text = f"{first[:MAX_TITLE]}..." if rest or len(first) > MAX_TITLE else first
    with suppress(Refused), Ledger(store).writing(row.id) as entry:  # it may just have closed
        if not entry.run.title:
            entry.add(events.ENGINE, events.TaskNoted(text=text))
