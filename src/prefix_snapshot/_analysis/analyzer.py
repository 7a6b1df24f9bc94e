"""The engine as the library and `analyze` use it."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from prefix_snapshot._analysis.config import Config, apply_severities
from prefix_snapshot._analysis.engine import AnalysisContext, Engine
from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._core.usage import Usage
from prefix_snapshot._logs.lines import parse_line
from prefix_snapshot._logs.skipped import NO_REQUEST, Skipped
from prefix_snapshot._report.cost import price_finding
from prefix_snapshot._report.model import Report
from prefix_snapshot._rules.catalog import make_finding


class Analyzer:
    """Checks requests one at a time, against one cache that starts cold. Not for use by several threads at once."""

    def __init__(self, config: Config | None = None) -> None:
        if not isinstance(config, Config | None):
            raise TypeError(f"Analyzer takes a Config, not {type(config).__name__}")
        self._config = config or Config()
        self._engine = Engine("", AnalysisContext(self._config), shares_prompts=True)
        self._skipped: Counter[str] = Counter()

    def feed(self, line: Mapping[str, Any]) -> list[Finding]:
        """Take a trace line or a request body, and return the findings that are new with it.

        Raises `ValueError` for a line that is no LLM request. It is counted as skipped, and changes nothing else.
        """
        if not isinstance(line, Mapping):
            raise InputError(f"feed takes a trace line as a dict, not {type(line).__name__}")
        seen = len(self._engine.requests)
        try:
            findings = self._engine.add(parse_line(json.loads(json.dumps(dict(line), default=_convert_as_sdk_would))))
            if len(self._engine.requests) == seen and not findings:
                raise Skipped(NO_REQUEST)
        except (TypeError, RecursionError) as error:
            self._skipped[NO_REQUEST] += 1
            raise InputError(f"the line is not JSON data: {error}") from error
        except ValueError as error:
            self._skipped[str(error) if isinstance(error, Skipped) else NO_REQUEST] += 1
            raise
        return prepare_for_report(findings, self._config)

    def finish(self) -> Report:
        """Return the report on all that was fed so far. Some findings, and every count, are known only here."""
        report = Report(
            self._engine.findings, self._engine.rows(), notes=sorted(self._engine.notes), skipped=self._skipped.copy()
        )
        report.findings = prepare_for_report(
            [*report.findings, *check_min_hit_rate(report.predicted, self._config)], self._config
        )
        return report


def _convert_as_sdk_would(value: object) -> object:
    # Imported late, because importing `_capture` loads all the SDK patches.
    from prefix_snapshot._capture.json_data import to_json_data

    converted = to_json_data(value)
    if converted == f"<{type(value).__name__}>":
        raise TypeError(f"it holds a {type(value).__name__}")
    return converted


def prepare_for_report(findings: Iterable[Finding], config: Config) -> list[Finding]:
    """Return the findings graded and priced, and without prompt text if the configuration forbids it."""
    return [
        replace(price_finding(finding), needles=(), excerpt=finding.excerpt if config.store_text else None)
        for finding in apply_severities(findings, config)
    ]


def check_min_hit_rate(predicted: Usage, config: Config) -> list[Finding]:
    minimum = config.min_hit_rate
    if minimum is None or (rate := predicted.hit_rate) is None or rate >= minimum:
        return []
    return [make_finding("hit-rate-below", f"the predicted hit rate is {rate:.1%}, and the minimum is {minimum:.1%}")]
