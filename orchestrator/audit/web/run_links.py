"""`/runs/RUN`, the address of a run that a notice can carry.

The app's real pages lie under a secret path, which the server tells to no request without the
session. The browser keeps that path in the storage of this origin, which no other port can read.
"""

import re

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

_SCRIPT_PATH = "/runs/open.js"
_SCRIPT = "if (localStorage.base) location.replace(localStorage.base + location.pathname);\n"
_PAGE = f"""\
<!doctype html>
<html lang="en"><meta charset="utf-8"><title>Modegate</title><link rel="icon" href="data:,">
<script src="{_SCRIPT_PATH}"></script>
<p>Open the newest link that <code>modegate serve</code> printed, and then this one again.</p>
</html>
"""


def forwarding(request: Request) -> Response | None:
    """The same answer whether or not there is such a run."""
    if request.url.path == _SCRIPT_PATH:
        return Response(_SCRIPT, media_type="text/javascript")
    if re.fullmatch(r"/runs/[0-9a-f]+", request.url.path):
        return HTMLResponse(_PAGE, 401)
    return None
