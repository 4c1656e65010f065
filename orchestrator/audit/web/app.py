"""The pages, and the server that they run in."""

import socket
from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from orchestrator.audit import reports
from orchestrator.audit.reading.figures import figures_of
from orchestrator.audit.reading.overview import RunOverview, overview_of
from orchestrator.audit.reading.stores import open_records
from orchestrator.audit.web import approvals
from orchestrator.audit.web.access import HOST, Access, matches_secret
from orchestrator.errors import BadInput, ModegateError, Refused
from orchestrator.journal.filters import STATES, Filter
from orchestrator.journal.records import LocalRecords, Records

PAGE_SIZE = 50
_MAX_FORM_BYTES = 64 << 10
_WAITING = Filter(state="waiting")

Values = dict[str, Any]


def serve(port: int, store: str | None, announce: Callable[[str], None]) -> None:
    """Serves until interrupted. `announce` is called with the link, and with each new one."""
    with open_records(store) as records:
        records.stamp()  # a store that cannot be read is reported now, and not on a page
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise BadInput(f"Port {port} cannot be used: {error.strerror}. Choose another.") from error
    with listener:
        access = Access(listener.getsockname()[1], announce)
        announce(access.link)
        server_for(access, store).run([listener])


def server_for(access: Access, store: str | None) -> uvicorn.Server:
    pages = _Pages(access, store)
    routes = [
        Route("/", pages.live("runs.html", _runs)),
        Route("/runs/{run}", pages.live("run.html", _run)),
        Route("/runs/{run}/answer", pages.answer, methods=["POST"]),
        Route("/figures", pages.live("figures.html", _figures)),
        Route("/approvals", pages.live("approvals.html", _approvals)),
        Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
    ]
    app = Starlette(
        routes=[Mount(access.base, routes=routes)],
        middleware=[Middleware(BaseHTTPMiddleware, access.guard)],
        exception_handlers={ModegateError: pages.problem, HTTPException: pages.problem},
    )
    # An access log would hold the token.
    config = uvicorn.Config(
        app, access_log=False, log_level="error", proxy_headers=False, server_header=False
    )
    return uvicorn.Server(config)


class _Pages:
    def __init__(self, access: Access, store: str | None) -> None:
        self._access = access
        self._store = store

    def live(
        self, template: str, gather: Callable[[Request, Records], Values]
    ) -> Callable[[Request], Response]:
        """An endpoint that an open page polls. It renders again only if the store has changed."""

        def endpoint(request: Request) -> Response:
            with open_records(self._store) as records:
                stamp = f'"{records.stamp()}"'
                if request.headers.get("if-none-match") == stamp:
                    return Response(status_code=304)
                waiting = sum(records.count(_WAITING).values())
                return self._page(
                    template, stamp=stamp, waiting=waiting, **gather(request, records)
                )

        return endpoint

    async def answer(self, request: Request) -> Response:
        form = await request.form(max_files=0, max_part_size=_MAX_FORM_BYTES)
        if not matches_secret(form.get("form_token"), self._access.form_token):
            raise HTTPException(403, "This form is not from this server. Load the page again.")
        if self._store:
            raise HTTPException(403, "A team's store is a copy. Answer on the run's own machine.")
        if form.get("answer") not in ("approve", "reject") or not form.getlist("request"):
            raise HTTPException(400, "This form gives no answer to any request.")
        run, shown = request.path_params["run"], [_number(id) for id in form.getlist("request")]
        granted, reason = form["answer"] == "approve", str(form.get("reason", ""))
        await run_in_threadpool(approvals.answer, run, shown, granted, reason)
        return RedirectResponse(f"{self._access.base}/runs/{run}", 303)

    def problem(self, request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            status, message = error.status_code, error.detail
        elif isinstance(error, BadInput):
            status, message = 404 if "run" in request.path_params else 400, str(error)
        else:
            status, message = 409 if isinstance(error, Refused) else 503, str(error)
        return self._page("problem.html", status, stamp="", waiting=0, message=message)

    def _page(self, template: str, status: int = 200, **values: object) -> Response:
        access = self._access
        values |= {"base": access.base, "form_token": access.form_token, "team": bool(self._store)}
        return HTMLResponse(reports.page(template, **values), status)


def _number(text: object) -> int:
    if not (isinstance(text, str) and text.isdecimal() and len(text) < 10):
        raise HTTPException(400, f"'{text}' is not a number.")
    return int(text)


def _filtering(request: Request, records: Records) -> Values:
    names = (field.name for field in fields(Filter))
    query: Values = {name: text for name in names if (text := request.query_params.get(name))}
    return {
        "chosen": replace(Filter(**query), waivers="waivers" in query),
        "query": urlencode(query),
        "states": STATES,
        "workflows": records.workflows(),
    }


def _runs(request: Request, records: Records) -> Values:
    values = _filtering(request, records)
    page = max(_number(request.query_params.get("page", "1")), 1)
    total = sum(records.count(values["chosen"]).values())
    runs = records.runs(values["chosen"], PAGE_SIZE, (page - 1) * PAGE_SIZE)
    return {**values, "runs": runs, "total": total, "page": page, "pages": -(-total // PAGE_SIZE)}


def _run(request: Request, records: Records) -> Values:
    overview = overview_of(records, records.find(request.path_params["run"]), quick=True)
    return {"overview": overview, "questions": _questions(records, overview)}


def _questions(records: Records, overview: RunOverview) -> list[list[approvals.Request]]:
    if not isinstance(records, LocalRecords):
        return approvals.questions(overview.requests)
    return approvals.questions(approvals.in_full(overview.run.id, overview.requests))


def _figures(request: Request, records: Records) -> Values:
    values = _filtering(request, records)
    return {**values, "figures": figures_of(records, values["chosen"])}


def _approvals(request: Request, records: Records) -> Values:
    overviews = (overview_of(records, run, quick=True) for run in records.runs(_WAITING, PAGE_SIZE))
    return {"asking": [(overview.run, _questions(records, overview)) for overview in overviews]}
