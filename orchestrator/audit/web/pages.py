"""What each page shows."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from starlette.requests import Request

from orchestrator.audit.authorship.search import search
from orchestrator.audit.reading.checking import verified
from orchestrator.audit.reading.figures import figures_of, runs_behind
from orchestrator.audit.reading.overview import overview_of
from orchestrator.audit.web.answering import number
from orchestrator.audit.web.approvals import Asking, Fate, Question
from orchestrator.audit.web.offers import offers
from orchestrator.journal.filters import STATES, Filter
from orchestrator.journal.records import ListedRun, Records
from orchestrator.worktree.roots import find_root

PAGE_SIZE = 50
WAITING = Filter(state="waiting")
_FILTERS = ("project", "workflow", "state", "since", "until", "actor", "search")
_SEARCHES = ("waivers", "figure", "commit", "path")

Values = dict[str, Any]


def here() -> Path:
    """The repository that the server was started in."""
    return Path(find_root(os.getcwd()))


def _filtering(request: Request, records: Records) -> Values:
    query = {name: request.query_params.get(name, "").strip() for name in (*_FILTERS, *_SEARCHES)}
    given: Values = {name: query[name] or None for name in _FILTERS}
    chosen = Filter(**given, waivers=bool(query["waivers"]))
    values: Values = {"query": query, "states": STATES, "sealed": []}
    if query["commit"] or query["path"]:
        chosen, values["sealed"] = search(records, chosen, here(), query["commit"], query["path"])
    if query["figure"]:
        chosen = replace(chosen, ids=frozenset(runs_behind(records, chosen, query["figure"])))
    return values | {"chosen": chosen, "workflows": records.workflows()}


def paging(request: Request, total: int, size: int = PAGE_SIZE) -> Values:
    """A page past the last is the last."""
    pages = max(-(-total // size), 1)
    page = min(max(number(request.query_params.get("page", "1")), 1), pages)
    return {"page": page, "pages": pages, "page_size": size, "offset": (page - 1) * size}


def runs(request: Request, records: Records) -> Values:
    values = _filtering(request, records)
    chosen = values["chosen"]
    total = records.total(chosen)
    values |= paging(request, total)
    listed, changed = _as_shown(request, records, records.runs(chosen, PAGE_SIZE, values["offset"]))
    checks = {run.id: verified(records, run) for run in listed}
    return {**values, "runs": listed, "checks": checks, "total": total, "changed": changed}


def _as_shown(
    request: Request, records: Records, listed: list[ListedRun]
) -> tuple[list[ListedRun], bool]:
    """An update keeps a list's rows in their places. Also says whether it should have others."""
    shown = request.query_params.getlist("shown")[:PAGE_SIZE]
    if shown in ([], [run.id for run in listed]):
        return listed, False
    return records.runs(Filter(ids=frozenset(shown))), True


def run(request: Request, records: Records) -> Values:
    listed = records.find(request.path_params["run"])
    asked, fates = _questions(Asking(records, listed), _shown(request).get(listed.id, {}))
    overview = overview_of(records, listed, verify=verified)
    return {
        "overview": overview,
        "asked": asked if overview.verification.ok else [],
        "fates": fates,
    }


def figures(request: Request, records: Records) -> Values:
    values = _filtering(request, records)
    chosen = values["chosen"]
    # Counted as the list behind each counts, where a stopped run is both failed and waiting.
    by_state = {
        state: records.total(replace(chosen, state=state)) if chosen.state in (None, state) else 0
        for state in STATES
    }
    return {**values, "figures": figures_of(records, chosen), "by_state": by_state}


def approvals(request: Request, records: Records) -> Values:
    offering, with_calls = offers(records)
    asking, shown = [*records.runs(WAITING)[::-1], *offering], _shown(request)
    values = paging(request, len(asking))
    values.update(asked=[], fates={}, unreadable=[], total=len(asking), with_calls=with_calls)
    listed = {run.id: run for run in asking[values["offset"] :][:PAGE_SIZE]}
    listed |= {run.id: run for run in records.runs(Filter(ids=frozenset(shown)))}
    for id, run in listed.items():
        asked, fates = _questions(Asking(records, run), shown.get(id, {}))
        if verified(records, run).ok:
            values["asked"] += asked
        elif not run.closed:
            values["unreadable"].append(run)
        values["fates"] |= fates
    return values


def _shown(request: Request) -> dict[str, dict[str, list[int]]]:
    """The questions that an open page has: by run and key, the ids of their requests."""
    shown: dict[str, dict[str, list[int]]] = {}
    for key in request.query_params.getlist("shown"):
        run, *ids = key.split("-")
        shown.setdefault(run, {})[key] = [number(id) for id in ids]
    return shown


def _questions(
    asking: Asking, shown: dict[str, list[int]]
) -> tuple[list[Question], dict[str, Fate]]:
    """Those that the page lacks, and the fate of each of its own that is no longer open."""
    fates = {key: fate for key, ids in shown.items() if (fate := asking.fate(ids)).kind != "open"}
    return asking.questions(shown.values()), fates
