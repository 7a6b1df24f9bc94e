"""A run's report as Prometheus text, for a Pushgateway or node_exporter's textfile collector."""

from collections import Counter
from collections.abc import Iterator
from itertools import product

from prefix_snapshot._report.gauges import USAGE_MEANINGS, GaugeSample, render_gauges, sample_usage
from prefix_snapshot._report.model import Report, StoredPrefix
from prefix_snapshot._report.totals import total_by_model

_RUN_MEANINGS = {**USAGE_MEANINGS, "findings": "Findings in the run."}
_STORE_MEANINGS = {
    "prefixes": "Stored prefixes.",
    "guarded_tokens": "Estimated tokens of the stored prefixes that the run verified.",
}


def render(report: Report) -> str:
    if report.prefixes is None:
        return render_gauges(_RUN_MEANINGS, _sample_run(report))
    return render_gauges(_RUN_MEANINGS | _STORE_MEANINGS, [*_sample_run(report), *_sample_store(report.prefixes)])


def _sample_run(report: Report) -> Iterator[GaugeSample]:
    for totals in total_by_model(report):
        labels = {"provider": totals.provider, "model": totals.model}
        yield GaugeSample("requests", labels, totals.requests)
        yield from sample_usage(labels, totals.predicted, totals.observed)
    severities = Counter(finding.severity for finding in report.findings)
    for severity in ("error", "warning"):
        yield GaugeSample("findings", {"severity": severity}, severities[severity])


def _sample_store(prefixes: list[StoredPrefix]) -> Iterator[GaugeSample]:
    counts = Counter((prefix.verified, prefix.approximate) for prefix in prefixes)
    for verified, approximate in product((True, False), repeat=2):
        labels = {"verified": str(verified).lower(), "approximate": str(approximate).lower()}
        yield GaugeSample("prefixes", labels, counts[verified, approximate])
    yield GaugeSample("guarded_tokens", {}, sum(prefix.tokens for prefix in prefixes if prefix.verified))
