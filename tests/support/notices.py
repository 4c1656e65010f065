"""Receivers for the `notify` command: a folder, and a chat's webhook on a loopback port."""

import json
import shlex
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from tests.support.driver import eventually


class Inbox:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        self.command = f"cd {shlex.quote(str(folder))} && cat > $$.part && mv $$.part $$.json"

    def wait_for(self, count):
        """The notices so far, oldest first."""
        eventually(lambda: len(list(self.folder.glob("*.json"))) >= count)
        notices = (json.loads(file.read_text()) for file in self.folder.glob("*.json"))
        return sorted(notices, key=lambda notice: notice["time"])


@contextmanager
def chat():
    """Yields the webhook's address, and the list of the texts that it is sent."""
    texts = []

    class Webhook(BaseHTTPRequestHandler):
        def do_POST(self):
            texts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"])
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Webhook) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.02,))
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/hooks/T0/k3y", texts
        finally:
            server.shutdown()
            thread.join()
