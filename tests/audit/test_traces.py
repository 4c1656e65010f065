import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from tests.support.project import APPROVE, cli, ok
from tests.support.team import Team


@pytest.fixture
def team(tmp_path, monkeypatch):
    with Team(tmp_path / "shop", remote=False) as team:
        monkeypatch.chdir(team.root)
        team.start("light", "Écrire")
        yield team


@pytest.fixture
def collector(monkeypatch):
    """On loopback. It keeps each request's spans, and answers with its `code`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            [resource] = ExportTraceServiceRequest.FromString(body).resource_spans
            server.received.append((self.path, list(resource.scope_spans[0].spans)))
            self.send_response(server.code)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.code = [], 200
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


def test_a_run_is_received_as_a_trace_with_the_same_ids_each_time(team, collector, tmp_path):
    team.edit({"a.txt": "new\n"})
    ok(team.agent.mode("set", name="review"))
    assert not team.agent.mode("set", name="security").success
    ok(team.reviewer.mode("submit", name="verdict", artifact=APPROVE))
    team.finish()
    assert [cli("export", "--format", "otlp").code for _ in range(2)] == [0, 0]
    (path, spans), (_, again) = collector.received
    assert path == "/v1/traces" and spans == again
    names = {span.span_id: span.name for span in spans}
    assert len(names) == len(spans) and len({span.trace_id for span in spans}) == 1
    steps = [span for span in spans if span.name.startswith("step")]
    assert [span.name for span in steps] == ["step code", "step review", "step security"]
    assert {names[span.parent_span_id] for span in steps} == {"run light"}
    assert steps[0].end_time_unix_nano == steps[1].start_time_unix_nano
    assert "transition.refused" in [event.name for event in spans[0].events]
    failed, passed, _ = (span for span in spans if span.name == "gate verdict")
    assert names[failed.parent_span_id] == "step review"
    assert (failed.status.code, passed.status.code) == (Status.STATUS_CODE_ERROR, 0)

    assert cli("export", "--format", "otlp", "--output", tmp_path / "trace.json").code == 0
    [resource] = json.loads((tmp_path / "trace.json").read_text())["resourceSpans"]
    written = resource["scopeSpans"][0]["spans"]
    assert [span["spanId"] for span in written] == [span.span_id.hex() for span in spans]
    assert len(collector.received) == 2


def test_a_collector_that_refuses_is_an_error(team, collector):
    collector.code = 400
    sent = cli("export", "--format", "otlp")
    assert sent.code and "did not take the trace" in sent.err and "Traceback" not in sent.err


def test_g1_an_agent_cannot_send_a_trace(team, collector, monkeypatch):
    team.agent.mode("current")
    monkeypatch.setenv("MODEGATE_SESSION", "agent")
    assert "for people" in cli("export", "--format", "otlp").err and not collector.received


def test_without_the_extra_the_message_names_it(team, monkeypatch):
    monkeypatch.setitem(sys.modules, "opentelemetry.sdk", None)
    assert "[otlp]" in cli("export", "--format", "otlp").err
