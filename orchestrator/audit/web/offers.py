"""The runs that do not wait, but that have a request which a person can approve."""

from typing import NamedTuple

from orchestrator.audit.web.approvals import Asking
from orchestrator.journal import events
from orchestrator.journal.filters import Filter
from orchestrator.journal.records import ListedRun, Records


class Offers(NamedTuple):
    """Both are oldest first."""

    with_questions: list[ListedRun]
    with_calls: list[ListedRun]  # that a host has asked about itself, or that were rejected


# What the last look found in each run. A page looks every two seconds, and most runs stand still.
_known: dict[ListedRun, tuple[bool, bool]] = {}


def offers(records: Records) -> Offers:
    """No index has them, so the record of each active run that has ever asked is read."""
    global _known
    asked = records.across(Filter(state="active"), [events.ApprovalRequested])
    ids = frozenset(run for run, event in asked if not event.data.get("blocking"))
    listed = records.runs(Filter(ids=ids))[::-1]
    _known = found = {run: _known.get(run) or _look(Asking(records, run)) for run in listed}
    return Offers(
        [run for run, (questions, _) in found.items() if questions],
        [run for run, (_, calls) in found.items() if calls],
    )


def _look(asking: Asking) -> tuple[bool, bool]:
    return asking.has_questions, asking.has_calls_left_out
