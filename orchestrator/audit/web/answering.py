"""The form that approves or rejects."""

from dataclasses import dataclass

from starlette.datastructures import FormData
from starlette.exceptions import HTTPException

from orchestrator.audit.reading.stores import open_records
from orchestrator.audit.web import approvals
from orchestrator.audit.web.approvals import Asking, Fate, Question
from orchestrator.errors import Refused

MAX_REASON = 20_000
_FATES = {"approve": "granted", "reject": "rejected", "compare": None}


@dataclass
class Outcome:
    """`done` is also true of an answer that was given already, as by a double click."""

    done: bool
    key: str
    fate: Fate
    reason: str
    replacement: Question | None


def number(text: object) -> int:
    if not (isinstance(text, str) and text.isdecimal() and len(text) < 10):
        raise HTTPException(400, f"'{text}' is not a number.")
    return int(text)


def take(run: str, form: FormData) -> Outcome:
    if form.get("answer") not in _FATES or not form.getlist("request"):
        raise HTTPException(400, "This form gives no answer to any request.")
    ids, wanted = [number(id) for id in form.getlist("request")], _FATES[str(form["answer"])]
    reason = str(form.get("reason", "")).replace("\r\n", "\n").strip()
    if len(reason) > MAX_REASON:
        raise HTTPException(400, f"The reason is over {MAX_REASON:,} characters. Shorten it.")
    asking = _asking(run)
    if wanted and (fate := asking.fate(ids)).kind == "open":
        try:
            approvals.answer(run, [r.seq for r in fate.requests], wanted == "granted", reason)
        except Refused:
            if _asking(run).fate(ids).kind == "open":
                raise
        asking = _asking(run)
    fate = asking.fate(ids)
    replacement = asking.replacement(ids) if fate.kind == "replaced" else None
    return Outcome(fate.kind == wanted, "-".join([run, *map(str, ids)]), fate, reason, replacement)


def _asking(run: str) -> Asking:
    with open_records() as records:
        return Asking(records, records.find(run))
