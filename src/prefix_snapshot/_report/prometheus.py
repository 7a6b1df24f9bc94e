"""Prometheus text, for a Pushgateway or node_exporter's textfile collector."""

from collections import Counter
from itertools import product

from prefix_snapshot._report.model import Report
from prefix_snapshot._report.totals import by_model

_BASES = {"predicted": "as the cache model estimates", "observed": "as the responses reported"}


def render(report: Report) -> str:
    from prometheus_client import CollectorRegistry, Gauge, generate_latest

    registry = CollectorRegistry()

    # Gauges, since each file describes one run and nothing adds up between files.
    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"prefix_snapshot_{name}", meaning, labels, registry=registry)

    models = by_model(report)
    requests = gauge("requests", "LLM requests in the run.", "provider", "model")
    for totals in models:
        requests.labels(totals.provider, totals.model).set(totals.requests)

    # Separate names, so that no sum over a label can mix an estimate with a measurement.
    for basis, how in _BASES.items():
        tokens = gauge(f"{basis}_tokens", f"Input tokens by how they are billed, {how}.", "provider", "model", "kind")
        ratio = gauge(f"{basis}_hit_ratio", f"Share of input tokens read from the cache, {how}.", "provider", "model")
        for totals in models:
            usage = getattr(totals, basis)
            if usage.total:
                ratio.labels(totals.provider, totals.model).set(usage.hit_rate)
                for kind, count in usage._asdict().items():
                    tokens.labels(totals.provider, totals.model, kind).set(count)

    findings = gauge("findings", "Findings in the run.", "severity")
    severities = Counter(finding.severity for finding in report.findings)
    for severity in ("error", "warning"):
        findings.labels(severity).set(severities[severity])
    if report.prefixes is not None:
        prefixes = gauge("prefixes", "Stored prefixes.", "verified", "approximate")
        kinds = Counter((prefix.verified, prefix.approximate) for prefix in report.prefixes)
        for verified, approximate in product((True, False), repeat=2):
            prefixes.labels(str(verified).lower(), str(approximate).lower()).set(kinds[verified, approximate])
        guarded = gauge("guarded_tokens", "Estimated tokens of the stored prefixes that the run verified.")
        guarded.set(sum(prefix.tokens for prefix in report.prefixes if prefix.verified))
    return generate_latest(registry).decode()
