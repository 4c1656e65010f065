"""The web app on a free loopback port, and Debian's Chromium to look at it with."""

import shutil
import socket
import threading
from contextlib import contextmanager
from importlib.util import find_spec

from orchestrator.audit.web.access import HOST, Access
from orchestrator.audit.web.app import server_for
from tests.support.hosts.world import require


@contextmanager
def serving(store=None):
    """Yields the app's `Access`, whose `link` opens it."""
    with socket.create_server((HOST, 0)) as listener:
        access = Access(listener.getsockname()[1], lambda link: None)
        server = server_for(access, store)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield access
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def chromium():
    program = shutil.which("chromium")
    require(program and find_spec("playwright"), "Needs Playwright and .ci/install-services")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program,
            # No name resolves, so the browser cannot reach anything but the server under test.
            args=[f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {HOST}"],
        )
        yield browser
        browser.close()


def visit(page, app, path=""):
    if app.base not in page.url:
        page.goto(app.link)
    page.goto(app.link.partition("?")[0] + path)
