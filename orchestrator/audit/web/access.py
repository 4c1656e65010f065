"""Who may use the web app: whoever was shown its link, from its own pages (G5).

The secrets live in this process's memory alone, never in a file, an argument or the environment.
"""

import secrets
from collections.abc import Awaitable, Callable

from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response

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


def same(given: object, secret: str) -> bool:
    return isinstance(given, str) and given.isascii() and secrets.compare_digest(given, secret)


class Access:
    """`announce` hears each link that replaces one which a browser has used."""

    def __init__(self, port: int, announce: Callable[[str], None]) -> None:
        self._port = port
        self._announce = announce
        # Browsers send a cookie to every port of a host, an agent's development server included.
        # So ours is for this path alone, which no other server knows.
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
        # A form must say where it is from. Following a link says nothing.
        origin = request.headers.get("origin", own if request.method in ("GET", "HEAD") else None)
        if host not in (f"{HOST}:{self._port}", f"localhost:{self._port}"):
            return PlainTextResponse(f"Refused: this app answers only as {HOST}.", 403)
        if origin != own:
            return PlainTextResponse("Refused: this request is not from the app's own pages.", 403)
        if self._has_token(request) or same(request.cookies.get(_COOKIE), self._session):
            return None
        return PlainTextResponse("Open the newest link that `modegate serve` printed.", 401)

    def _has_token(self, request: Request) -> bool:
        return same(request.query_params.get("token"), self._token)

    def _first_visit(self, request: Request) -> Response | None:
        """A browser writes the link to its history, on disk. So it trades the link for a cookie."""
        if request.headers.get("sec-fetch-mode") != "navigate" or not self._has_token(request):
            return None
        self._token = secrets.token_urlsafe()
        self._announce(self.link)
        response = RedirectResponse(f"{self.base}/", 303)
        response.set_cookie(_COOKIE, self._session, path=self.base, httponly=True, samesite="lax")
        return response
