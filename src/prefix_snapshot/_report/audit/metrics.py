"""An audit's figures as gauges: rendered as Prometheus text, or sent to an OpenTelemetry collector."""

from collections.abc import Iterator
from urllib.parse import urlsplit

from prefix_snapshot._core.errors import InputError, require_extra
from prefix_snapshot._core.exchange import public_url
from prefix_snapshot._report.audit.model import Audit
from prefix_snapshot._report.gauges import NAMESPACE, USAGE_MEANINGS, GaugeSample, render_gauges, sample_usage
from prefix_snapshot._text import escape_invisible

_EXPORT_SECONDS = 5
_MEANINGS = {
    **USAGE_MEANINGS,
    "dollars": "The bill for input tokens.",
    "lost_requests": "Requests that lost cached tokens.",
    "lost_tokens": "Tokens that were paid for, and not read.",
    "lost_dollars": "What the lost tokens cost, less what reading them would have.",
    "what_if_dollars": "How the bill would change. Negative for a saving.",
    "guarded_ratio": "Share of requests whose static prefix is in the store.",
    "skipped": "Lines, entries and files that were left out.",
}


def render(audit: Audit) -> str:
    """Return Prometheus text. A gauge without samples is left out."""
    samples = list(_sample_audit(audit))
    return render_gauges({sample.name: _MEANINGS[sample.name] for sample in samples}, samples)


def parse_endpoint(url: str) -> str:
    """Return the metrics endpoint of the collector at `url`.

    Raises `InputError` for a bad URL or a missing extra, which would otherwise fail only after the whole audit.
    """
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
    """Send the gauges to a collector over OTLP/HTTP. Raises `InputError` if they were not delivered."""
    # Imported late, because only --otlp needs these, and OpenTelemetry is an optional extra.
    import logging

    from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import InMemoryMetricReader, MetricExportResult
    from opentelemetry.sdk.resources import Resource

    # A periodic reader would export by itself, and hide a failure.
    reader = InMemoryMetricReader()
    provider = MeterProvider([reader], Resource.create({"service.name": "prefix-snapshot"}), shutdown_on_exit=False)
    meter = provider.get_meter(NAMESPACE)
    gauges = {
        name: meter.create_gauge(f"{NAMESPACE}_{name}", description=meaning) for name, meaning in _MEANINGS.items()
    }
    for name, labels, value in _sample_audit(audit):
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


def _sample_audit(audit: Audit) -> Iterator[GaugeSample]:
    """Yield a sample for each figure that is known."""
    for (provider, model), (traffic, dollars) in audit.models.items():
        labels = {"provider": escape_invisible(provider), "model": escape_invisible(model)}
        # A run has these gauges too. Without a label of their own, a textfile collector would refuse both files.
        shared = labels | {"origin": "audit"}
        yield GaugeSample("requests", shared, traffic.requests)
        if dollars is not None:
            yield GaugeSample("dollars", labels, dollars)
        yield from sample_usage(shared, traffic.predicted, traffic.observed)
    for cause in audit.causes:
        labels = {"cause": cause.name}
        yield GaugeSample("lost_requests", labels, cause.requests)
        yield GaugeSample("lost_tokens", labels, cause.tokens)
        if cause.dollars is not None:
            yield GaugeSample("lost_dollars", labels, cause.dollars)
    for change, dollars in audit.what_ifs.items():
        if dollars is not None:
            yield GaugeSample("what_if_dollars", {"change": change}, dollars)
    if audit.guarded is not None:
        yield GaugeSample("guarded_ratio", {}, audit.guarded)
    for reason, count in sorted(audit.skipped.items()):
        yield GaugeSample("skipped", {"reason": escape_invisible(reason)}, count)
