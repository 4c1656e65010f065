"""The pages, and the server that they run in."""

import socket
from collections.abc import Callable
from pathlib import Path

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
from orchestrator.audit.reading.stores import open_records
from orchestrator.audit.web import answering, branch_page, change_page, pages
from orchestrator.audit.web.access import HOST, Access, matches_secret
from orchestrator.errors import BadInput, ModegateError, Refused
from orchestrator.journal.records import Records

_MAX_FORM_BYTES = 1 << 20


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
    site = _Site(access, store)
    routes = [
        Route("/", site.live("runs.html", pages.runs)),
        Route("/runs/{run}", site.live("run.html", pages.run)),
        Route("/runs/{run}/change", site.still("change.html", change_page.change)),
        Route("/runs/{run}/answer", site.answer, methods=["POST"]),
        Route("/branch", site.still("branch.html", branch_page.branch)),
        Route("/figures", site.live("figures.html", pages.figures)),
        Route("/approvals", site.live("approvals.html", pages.approvals)),
        Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
    ]
    app = Starlette(
        routes=[Mount(access.base, routes=routes)],
        middleware=[Middleware(BaseHTTPMiddleware, access.guard)],
        exception_handlers={ModegateError: site.problem, HTTPException: site.problem},
    )
    # An access log would hold the token.
    config = uvicorn.Config(
        app, access_log=False, log_level="error", proxy_headers=False, server_header=False
    )
    return uvicorn.Server(config)


class _Site:
    def __init__(self, access: Access, store: str | None) -> None:
        self._access = access
        self._store = store

    def live(
        self, template: str, gather: Callable[[Request, Records], pages.Values]
    ) -> Callable[[Request], Response]:
        """An endpoint that an open page polls. It renders again only if the store has changed."""

        def endpoint(request: Request) -> Response:
            with open_records(self._store) as records:
                stamp = f'"{records.stamp()}"'
                if request.headers.get("if-none-match") == stamp:
                    return Response(status_code=304)
                waiting = records.total(pages.WAITING)
                values: pages.Values = {"stamp": stamp, "waiting": waiting}
                values |= gather(request, records)
                return self._page(request, template, **values)

        return endpoint

    def still(
        self, template: str, gather: Callable[[Request, Records], pages.Values]
    ) -> Callable[[Request], Response]:
        """An endpoint for a page that is read from git, and is not updated."""
        return self.live(template, lambda *given: gather(*given) | {"stamp": ""})

    async def answer(self, request: Request) -> Response:
        form = await request.form(max_files=0, max_part_size=_MAX_FORM_BYTES)
        if not matches_secret(form.get("form_token"), self._access.form_token):
            raise HTTPException(403, "This form is not from this server. Load the page again.")
        if self._store:
            raise HTTPException(403, "A team's store is a copy. Answer on the run's own machine.")
        run = request.path_params["run"]
        outcome = await run_in_threadpool(answering.take, run, form)
        status, values = 200 if outcome.done else 409, vars(outcome)
        if _is_htmx(request):
            with_run = "with_run" in form
            response = self._page(request, "answered.html", status, with_run=with_run, **values)
            if outcome.replacement:
                response.headers["HX-Retarget"] = "closest form"
            return response
        if outcome.done:
            return RedirectResponse(f"{self._access.base}/runs/{run}", 303)
        if outcome.replacement:
            return self._page(request, "replaced.html", status, **values)
        raise Refused("That request is no longer open, so your answer was not recorded.")

    def problem(self, request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            status, message = error.status_code, error.detail
        elif isinstance(error, BadInput):
            status, message = 404 if "run" in request.path_params else 400, str(error)
        else:
            status, message = 409 if isinstance(error, Refused) else 503, str(error)
        if _is_htmx(request) and request.method == "POST":
            target = request.headers.get("hx-target", "")
            values = {"target": target, "message": message, "fate": None, "replacement": None}
            return self._page(request, "answered.html", status, **values)
        return self._page(request, "problem.html", status, message=message)

    def _page(self, request: Request, template: str, code: int = 200, **values: object) -> Response:
        common = {
            "base": self._access.base,
            "form_token": self._access.form_token,
            "team": bool(self._store),
            "polling": _is_htmx(request),
            "stamp": "",
            "waiting": 0,
        }
        return HTMLResponse(reports.page(template, **(common | values)), code)


def _is_htmx(request: Request) -> bool:
    return "hx-request" in request.headers
