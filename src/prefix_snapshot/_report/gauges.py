"""Defines the gauges that a run and an audit share, and renders any gauges as Prometheus text.

Every metric is a gauge, because a report describes one run, and nothing adds up between reports.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from prefix_snapshot._core.usage import Usage

NAMESPACE = "prefix_snapshot"
# Predicted and observed figures have separate names, so that no sum over a label mixes an estimate with a measurement.
USAGE_MEANINGS = {
    "requests": "LLM requests.",
    "predicted_tokens": "Input tokens by how they are billed, as the cache model estimates.",
    "predicted_hit_ratio": "Share of input tokens read from the cache, as the cache model estimates.",
    "observed_tokens": "Input tokens by how they are billed, as the responses reported.",
    "observed_hit_ratio": "Share of input tokens read from the cache, as the responses reported.",
}


class GaugeSample(NamedTuple):
    name: str
    """The gauge's name, without the namespace."""
    labels: dict[str, str]
    value: float


class _FixedCollector:
    """A prometheus_client collector of metrics that are already computed."""

    def __init__(self, families: list[Any]) -> None:
        self._families = families

    def collect(self) -> list[Any]:
        return self._families


def sample_usage(labels: dict[str, str], predicted: Usage, observed: Usage) -> Iterator[GaugeSample]:
    """Yield one model's samples of the predicted and observed gauges. A usage without tokens has none."""
    for basis, usage in ("predicted", predicted), ("observed", observed):
        if usage.hit_rate is not None:
            yield GaugeSample(f"{basis}_hit_ratio", labels, usage.hit_rate)
            for kind, tokens in usage._asdict().items():
                yield GaugeSample(f"{basis}_tokens", labels | {"kind": kind}, tokens)


def render_gauges(meanings: Mapping[str, str], samples: Iterable[GaugeSample]) -> str:
    """Return Prometheus text. `meanings` maps each gauge's name to its help text, in the order of the output."""
    # Imported late, because prometheus_client is an optional extra.
    from prometheus_client import CollectorRegistry, generate_latest
    from prometheus_client.core import GaugeMetricFamily

    families = {name: GaugeMetricFamily(f"{NAMESPACE}_{name}", meaning) for name, meaning in meanings.items()}
    for name, labels, value in samples:
        families[name].add_sample(families[name].name, labels, value)
    registry = CollectorRegistry()
    registry.register(_FixedCollector(list(families.values())))
    return generate_latest(registry).decode()
