"""A run as an OpenTelemetry trace: a span for the run, each stay in a step, and each gate's check.

Ids come from the events' hashes, so a run has the same ones however often it is exported.
"""

import json
import os
from base64 import b64decode
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TextIO

from google.protobuf.json_format import MessageToDict
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk import trace
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, Status, StatusCode, TraceFlags

from orchestrator.audit.reading.timeline import describe
from orchestrator.engine.run.state import Run
from orchestrator.errors import BadInput, ModegateError, StoreDamaged
from orchestrator.journal import events
from orchestrator.journal.chain import Event, digest

_BATCH = 512  # spans in one request, as in OpenTelemetry's own batches
_IDS = ("traceId", "spanId", "parentSpanId")
# These are events of the run's span.
_NOTABLE = (
    events.ApprovalAnswered,
    events.ApprovalRequested,
    events.BaseMoved,
    events.CallDenied,
    events.CallObserved,
    events.GateWaived,
    events.MoveObserved,
    events.RunPaused,
    events.RunResumed,
    events.RunSealed,
    events.TransitionRefused,
)


@dataclass
class _Span:
    name: str
    id: int
    parent: "_Span | None"
    start: int  # nanoseconds
    attributes: dict[str, str | bool]
    end: int | None = None  # None while it lasts
    failure: str | None = None
    events: list[trace.Event] = field(default_factory=list)


def spans_of(record: Iterable[Event]) -> list[trace.ReadableSpan]:
    """The spans of an open run end at its last event."""
    rest = iter(record)
    if not isinstance(last := next(rest, None), events.RunStarted):
        raise StoreDamaged("This run's record has no first event. See `modegate verify`.")
    run, trace_id = Run(last), int(digest(last.hash)[-32:], 16)
    root = _opened(f"run {last.workflow or last.step}", last, None, run=run.id, task=run.title)
    spans, steps = [root], dict[str, _Span]()

    def follow(event: Event) -> None:
        now = [place for place in (*run.open, run.flow.running) if place]
        for place in [place for place in steps if place not in now]:
            steps.pop(place).end = _time(event)
        for place in (place for place in now if place not in steps):
            mode = run.mode_name(place) or ""
            steps[place] = _opened(f"step {place}", event, root, step=place, mode=mode)
            spans.append(steps[place])

    follow(last)
    for event in rest:
        if isinstance(event, events.GateChecked):
            spans.append(_gate(event, steps.get(event.step, root)))
        elif isinstance(event, events.CommandEnded) and not event.succeeded:
            steps[event.step].failure = "The command failed."
        elif isinstance(event, _NOTABLE):
            told = {"modegate.actor": event.actor, "modegate.summary": describe(event).title}
            root.events.append(trace.Event(event.type, told, _time(event)))
        run.apply(event)
        follow(event)
        last = event
    root.attributes["modegate.state"] = run.state
    if run.observed:
        root.attributes["modegate.observed"] = True
    root.failure = f"The run {run.state}." if run.state in ("failed", "aborted") else None
    resource = Resource.create({"service.name": os.environ.get("OTEL_SERVICE_NAME", "modegate")})
    return [_finished(span, trace_id, resource, _time(last)) for span in spans]


def write(spans: Sequence[trace.ReadableSpan], stream: TextIO) -> None:
    """One line of OTLP/JSON, which differs from protobuf's own JSON in having ids in hex."""
    request = MessageToDict(encode_spans(spans), use_integers_for_enums=True)
    for span in request["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        span |= {key: b64decode(span[key]).hex() for key in _IDS if key in span}
    stream.write(json.dumps(request, separators=(",", ":")) + "\n")


def has_endpoint() -> bool:
    return bool(_setting("ENDPOINT"))


def send(spans: Sequence[trace.ReadableSpan]) -> None:
    if (protocol := _setting("PROTOCOL")) not in ("", "http/protobuf"):
        raise BadInput(
            f"Traces are sent as http/protobuf, and OTEL_EXPORTER_OTLP_PROTOCOL is '{protocol}'. "
            "Unset it and name the collector's HTTP port, or write a file with --output."
        )
    exporter: SpanExporter = OTLPSpanExporter()
    try:
        for first in range(0, len(spans), _BATCH):
            if exporter.export(spans[first : first + _BATCH]) is not SpanExportResult.SUCCESS:
                raise ModegateError(
                    "The collector did not take the trace. Check OTEL_EXPORTER_OTLP_ENDPOINT and "
                    "send it again, or write a file with --output."
                )
    finally:
        exporter.shutdown()


def _setting(name: str) -> str:
    values = (os.environ.get(f"OTEL_EXPORTER_OTLP_{kind}{name}") for kind in ("TRACES_", ""))
    return next(filter(None, values), "")


def _opened(name: str, event: Event, parent: _Span | None, **facts: str | bool) -> _Span:
    id_ = int(digest([event.hash, name])[-16:], 16)
    attributes = {f"modegate.{key}": value for key, value in facts.items()}
    return _Span(name, id_, parent, _time(event), attributes)


def _gate(result: events.GateChecked, parent: _Span) -> _Span:
    span = _opened(
        f"gate {result.gate}",
        result,
        parent,
        step=result.step,
        kind=result.kind,
        status=result.status,
        summary=result.summary,
        reused=result.reused,
    )
    span.start, span.end = span.start - round(result.seconds * 1e9), span.start
    span.failure = result.summary if result.status in ("failed", "error") else None
    return span


def _finished(span: _Span, trace_id: int, resource: Resource, end: int) -> trace.ReadableSpan:
    def context(of: _Span) -> SpanContext:
        return SpanContext(trace_id, of.id, False, TraceFlags(TraceFlags.SAMPLED))

    return trace.ReadableSpan(
        span.name,
        context(span),
        context(span.parent) if span.parent else None,
        resource,
        span.attributes,
        span.events,
        status=Status(StatusCode.ERROR, span.failure) if span.failure else Status(),
        start_time=span.start,
        end_time=span.end or end,
        instrumentation_scope=InstrumentationScope("modegate"),
    )


def _time(event: Event) -> int:
    return round(datetime.fromisoformat(event.time).timestamp() * 1000) * 1_000_000
