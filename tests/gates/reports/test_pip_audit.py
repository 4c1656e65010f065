"""The real pip-audit, asking a stand-in for the advisory service on this machine."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from tests.support.tools import need, said, watch


class Advisories(BaseHTTPRequestHandler):
    """Each package whose name starts with `bad` has one advisory."""

    def do_POST(self):
        package = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["package"]
        span = {"type": "ECOSYSTEM", "events": [{"introduced": "0"}, {"fixed": "2.0"}]}
        flaw = {
            "id": f"TEST-{package['name']}",
            "affected": [{"package": package, "ranges": [span]}],
        }
        self.send_response(200)
        self.end_headers()
        found = {"vulns": [flaw]} if package["name"].startswith("bad") else {}
        self.wfile.write(json.dumps(found).encode())

    def log_message(self, *_):
        pass


@pytest.mark.service
def test_only_an_advisory_that_the_change_brings_in_blocks(tmp_path, monkeypatch):
    need(monkeypatch, "pip-audit")
    with HTTPServer(("127.0.0.1", 0), Advisories) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        run = "pip-audit -r requirements.txt --no-deps --disable-pip -f json -o {report} "
        run += f"-s osv --osv-url http://127.0.0.1:{server.server_port}"
        watched = watch(tmp_path, {"requirements.txt": "bad-old==1.0\n"}, "dependencies", run=run)
        harmless = watched.check({"requirements.txt": "bad-old==1.0\ngood==1.0\n"})
        harmful = watched.check({"requirements.txt": "bad-old==1.0\nbad-new==1.0\n"})
        server.shutdown()
    assert harmless.status == "passed" and "1 from before the run" in harmless.summary
    assert harmful.facts["blocking"] == ["TEST-bad-new"] and "fixed in 2.0" in said(harmful)
