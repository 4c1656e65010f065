"""Access to the web app: only with its link, and only from its own pages (G5).

The secrets live in this process's memory alone, never in a file, an argument or the environment.
"""

import secrets
from collections.abc import Awaitable, Callable

from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response

from orchestrator.audit.web.run_links import forwarding

HOST = "127.0.0.1"
_COOKIE = "modegate"
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'self' 'unsafe-inline'; img-src data:; form-action 'self'; "
    "frame-ancestors 'none'; base-uri 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def matches_secret(given: object, secret: str) -> bool:
    return isinstance(given, str) and given.isascii() and secrets.compare_digest(given, secret)


class Access:
    """A link works once in a browser. `announce` is then called with the next link."""

    def __init__(self, port: int, announce: Callable[[str], None]) -> None:
        self._port = port
        self._announce = announce
        # Browsers send a cookie to every port of a host, an agent's development server included.
        # So our cookie is limited to this random path, which no other server knows.
        self.base = f"/{secrets.token_urlsafe(9)}"
        self._token = secrets.token_urlsafe()
        self._session = secrets.token_urlsafe()
        self.form_token = secrets.token_urlsafe()

    @property
    def link(self) -> str:
        return f"http://{HOST}:{self._port}{self.base}/?token={self._token}"

    async def guard(
        self, request: Request, serve: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        response = self._refusal(request) or self._first_visit(request) or await serve(request)
        response.headers.update(_HEADERS)
        return response

    def _refusal(self, request: Request) -> Response | None:
        host = request.headers.get("host")
        own = f"http://{host}"
        # A posted form must have an Origin header. A browser sends none when following a link.
        origin = request.headers.get("origin", own if request.method in ("GET", "HEAD") else None)
        if host not in (f"{HOST}:{self._port}", f"localhost:{self._port}"):
            return PlainTextResponse(f"Refused: this app answers only as {HOST}.", 403)
        if origin != own:
            return PlainTextResponse("Refused: this request is not from the app's own pages.", 403)
        if self._has_token(request) or matches_secret(request.cookies.get(_COOKIE), self._session):
            return None
        advice = "Open the newest link that `modegate serve` printed."
        return forwarding(request) or PlainTextResponse(advice, 401)

    def _has_token(self, request: Request) -> bool:
        return matches_secret(request.query_params.get("token"), self._token)

    def _first_visit(self, request: Request) -> Response | None:
        """Swaps the link's token for a cookie, since a browser saves the link in its history."""
        if request.headers.get("sec-fetch-mode") != "navigate" or not self._has_token(request):
            return None
        self._token = secrets.token_urlsafe()
        self._announce(self.link)
        response = RedirectResponse(f"{self.base}/", 303)
        response.set_cookie(_COOKIE, self._session, path=self.base, httponly=True, samesite="lax")
        return response
