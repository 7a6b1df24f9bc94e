"""The figures as gauges: in Prometheus text, or sent to an OpenTelemetry collector."""

import logging
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import urlsplit

from prefix_snapshot._core.errors import InputError, require_extra
from prefix_snapshot._core.exchange import public_url
from prefix_snapshot._report.audit.model import Audit
from prefix_snapshot._text import escape_invisible

_NAMESPACE = "prefix_snapshot"
_EXPORT_SECONDS = 5
_MEANINGS = {
    "requests": "LLM requests in the log.",
    "predicted_tokens": "Input tokens by how they are billed, as the cache model estimates.",
    "observed_tokens": "Input tokens by how they are billed, as the responses reported.",
    "predicted_hit_ratio": "Share of input tokens read from the cache, as the cache model estimates.",
    "observed_hit_ratio": "Share of input tokens read from the cache, as the responses reported.",
    "dollars": "The bill for input tokens.",
    "lost_requests": "Requests that lost cached tokens.",
    "lost_tokens": "Tokens that were paid for, and not read.",
    "lost_dollars": "What the lost tokens cost, less what reading them would have.",
    "what_if_dollars": "How the bill would change. Negative for a saving.",
    "guarded_ratio": "Share of requests whose static prefix is in the store.",
    "skipped": "Lines, entries and files that were left out.",
}


class _Sample(NamedTuple):
    name: str
    labels: dict[str, str]
    value: float


def render(audit: Audit) -> str:
    from prometheus_client import CollectorRegistry, Gauge, generate_latest

    registry, gauges = CollectorRegistry(), {}
    for name, labels, value in _samples(audit):
        if name not in gauges:
            gauges[name] = Gauge(name, _MEANINGS[name], labels, _NAMESPACE, registry=registry)
        (gauges[name].labels(**labels) if labels else gauges[name]).set(value)
    return generate_latest(registry).decode()


def endpoint_of(url: str) -> str:
    """Refuses now what would otherwise fail only after the whole run."""
    for module in "opentelemetry", "opentelemetry.sdk", "opentelemetry.exporter":
        require_extra(module, "otlp", "--otlp")
    try:
        parts = urlsplit(url.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError
    except ValueError:
        raise InputError("--otlp takes a collector's OTLP/HTTP address, such as http://localhost:4318") from None
    path = parts.path.rstrip("/").removesuffix("/v1/metrics")
    return parts._replace(path=f"{path}/v1/metrics").geturl()


def export(audit: Audit, endpoint: str) -> None:
    from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import InMemoryMetricReader, MetricExportResult
    from opentelemetry.sdk.resources import Resource

    # A periodic reader would export by itself, and hide a failure.
    reader = InMemoryMetricReader()
    provider = MeterProvider([reader], Resource.create({"service.name": "prefix-snapshot"}), shutdown_on_exit=False)
    meter = provider.get_meter(_NAMESPACE)
    gauges = {name: meter.create_gauge(f"{_NAMESPACE}_{name}", description=why) for name, why in _MEANINGS.items()}
    for name, labels, value in _samples(audit):
        gauges[name].set(value, labels)
    if (data := reader.get_metrics_data()) is None:
        raise InputError("--otlp: no metrics were sent, since OTEL_SDK_DISABLED is set")
    # Without a handler, Python prints the exporter's warnings, and they quote the URL with its query.
    logging.getLogger("opentelemetry").addHandler(logging.NullHandler())
    exporter = OTLPMetricExporter(endpoint, timeout=_EXPORT_SECONDS)
    try:
        is_sent = exporter.export(data) is MetricExportResult.SUCCESS
    except OSError:
        is_sent = False
    finally:
        exporter.shutdown()
    if not is_sent:
        raise InputError(f"--otlp: the collector at {public_url(endpoint)} is down, or refused the metrics")


def _samples(audit: Audit) -> Iterator[_Sample]:
    """A figure that is not known has no sample."""
    for name, labels, value in _figures(audit):
        if value is not None:
            yield _Sample(name, {key: escape_invisible(label) for key, label in labels.items()}, value)


def _figures(audit: Audit) -> Iterator[tuple[str, dict[str, str], float | None]]:
    for (provider, model), (traffic, dollars) in audit.models.items():
        labels = {"provider": provider, "model": model}
        yield "requests", labels, traffic.requests
        yield "dollars", labels, dollars
        for basis, usage in ("predicted", traffic.predicted), ("observed", traffic.observed):
            yield f"{basis}_hit_ratio", labels, usage.hit_rate
            for kind, tokens in usage._asdict().items() if usage.total else ():
                yield f"{basis}_tokens", labels | {"kind": kind}, tokens
    for cause in audit.causes:
        for unit in "requests", "tokens", "dollars":
            yield f"lost_{unit}", {"cause": cause.name}, getattr(cause, unit)
    yield from (("what_if_dollars", {"change": change}, dollars) for change, dollars in audit.what_ifs.items())
    yield "guarded_ratio", {}, audit.guarded
    yield from (("skipped", {"reason": reason}, count) for reason, count in sorted(audit.skipped.items()))
