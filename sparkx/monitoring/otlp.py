"""Sends the spans of ended turns to an OpenTelemetry collector, named by the GenAI semantic conventions.

Only the attributes that are spelled out here leave the process. A span's other details may come from a person.
"""

import os
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.trace import SpanKind, StatusCode, set_span_in_context

from sparkx import __version__
from sparkx.core.metering import ModelCall
from sparkx.core.tracing import STAGES, Span
from sparkx.core.watching import EndedTurn

_PATH = "/v1/traces"
_QUEUED_SPANS = 8192
_LAST_EXPORT_SECONDS = 3
# Other stages run side by side, so lying within one's time does not make a span part of it.
_ENCLOSING = {"understand", "retrieve", "act", "flow", "generate", "rewrite", "classify"}
_ROUNDING_MS = 0.02
_OPERATION = "gen_ai.operation.name"


@dataclass(frozen=True, slots=True)
class _Planned:
    """Times are milliseconds from the start of the turn."""

    name: str
    start: float
    end: float
    attributes: dict[str, Any]
    kind: SpanKind = SpanKind.INTERNAL
    failed: bool = False
    encloses: bool = False


class _GivenIds(RandomIdGenerator):
    trace_id = 0

    def generate_trace_id(self) -> int:
        return self.trace_id


class Exporter:
    """Spans are sent from a thread of their own, and dropped when the collector falls too far behind."""

    def __init__(self, url: str) -> None:
        self._ids = _GivenIds()
        service = {"service.name": os.environ.get("OTEL_SERVICE_NAME") or "sparkx", "service.version": __version__}
        self._provider = TracerProvider(
            resource=Resource.create(service), id_generator=self._ids, shutdown_on_exit=False
        )
        exporter = OTLPSpanExporter(url.removesuffix(_PATH) + _PATH)
        self._provider.add_span_processor(BatchSpanProcessor(exporter, max_queue_size=_QUEUED_SPANS))
        self._tracer = self._provider.get_tracer("sparkx", __version__)

    def turn_ended(self, turn: EndedTurn) -> None:
        self._ids.trace_id = turn.trace.id.int
        zero = time.time_ns() - int(turn.trace.elapsed() * 1e6)
        inner = [*map(_stage, turn.trace.spans), *filter(None, (_call(turn, call) for call in turn.calls))]
        parents: list[tuple[_Planned, Context]] = []
        for each in (_whole(turn), *sorted(inner, key=lambda each: (each.start, -each.end))):
            within = (context for outer, context in reversed(parents) if each.end <= outer.end + _ROUNDING_MS)
            parent = next(within, parents[0][1] if parents else Context())
            span = self._tracer.start_span(
                each.name, parent, each.kind, each.attributes, start_time=zero + int(each.start * 1e6)
            )
            if each.failed:
                span.set_attribute("error.type", "_OTHER")
                span.set_status(StatusCode.ERROR)
            if each.encloses:
                parents.append((each, set_span_in_context(span, Context())))
            span.end(zero + int(each.end * 1e6))

    def calls_ended(self, calls: Sequence[ModelCall]) -> None:
        """A call is exported with its turn."""

    def close(self) -> None:
        """Blocks for a moment to send what is left. A collector that is down does not hold up a shutdown."""
        flushing = threading.Thread(target=self._provider.shutdown, daemon=True)
        flushing.start()
        flushing.join(_LAST_EXPORT_SECONDS)


def _whole(turn: EndedTurn) -> _Planned:
    operation, subject = ("invoke_workflow", "workflow") if turn.is_flow else ("invoke_agent", "agent")
    attributes: dict[str, Any] = {
        _OPERATION: operation,
        "gen_ai.provider.name": "sparkx",
        f"gen_ai.{subject}.name": turn.agent,
        "gen_ai.conversation.id": str(turn.conversation_id),
        "sparkx.route": turn.route,
        "sparkx.status": turn.status,
    }
    if turn.trace.first_token is not None:
        attributes["sparkx.first_token_ms"] = turn.trace.first_token
    name = f"{operation} {turn.agent}"
    return _Planned(name, 0, turn.milliseconds, attributes, failed=turn.status == "error", encloses=True)


def _stage(span: Span) -> _Planned:
    stage, details = span.name if span.name in STAGES else "node", span.details | span.exported
    name, kind, attributes = stage, SpanKind.INTERNAL, {"sparkx.stage": stage}
    if stage == "retrieve":
        name, kind = "retrieval", SpanKind.CLIENT
        attributes[_OPERATION] = "retrieval"
    elif stage == "embed" and "model" in details:
        name, kind = f"embeddings {details['model']}", SpanKind.CLIENT
        attributes |= {_OPERATION: "embeddings", "gen_ai.request.model": details["model"]}
        attributes["gen_ai.provider.name"] = "compatible" if details["remote"] else "sparkx"
    elif stage == "call" and "tool" in details:
        name = f"execute_tool {details['tool']}"
        attributes |= {_OPERATION: "execute_tool", "gen_ai.tool.name": details["tool"]}
    end = span.start + span.milliseconds
    return _Planned(name, span.start, end, attributes, kind, bool(details.get("failed")), stage in _ENCLOSING)


def _call(turn: EndedTurn, call: ModelCall) -> _Planned | None:
    if (request := call.request) is None:
        return None
    attributes: dict[str, Any] = {
        _OPERATION: "chat",
        "gen_ai.provider.name": request.provider,
        "gen_ai.request.model": request.model_id,
        "gen_ai.usage.input_tokens": call.input_tokens,
        "gen_ai.usage.output_tokens": call.output_tokens,
        "sparkx.model": call.model,
    }
    if call.cost is not None:
        attributes["sparkx.cost"] = call.cost
    start, end = ((moment - turn.trace.origin) * 1000 for moment in (request.began, request.ended))
    return _Planned(f"chat {request.model_id}", start, end, attributes, SpanKind.CLIENT, not call.succeeded)
