import pytest
from prometheus_client.parser import text_string_to_metric_families

from prefix_snapshot._report import prometheus
from prefix_snapshot._report.log_escaping import escape_for_log
from prefix_snapshot._report.model import Report
from tests.report.samples import AWKWARD, ROW, full_report, report_full_of


def series(report, name):
    """Values by their labels' values, in the alphabetical order of the labels."""
    return {
        tuple(value for _, value in sorted(sample.labels.items())): sample.value
        for family in text_string_to_metric_families(prometheus.render(report))
        for sample in family.samples
        if sample.name == f"prefix_snapshot_{name}"
    }


def test_observed_and_predicted_are_kept_apart():
    report = full_report()
    report.requests.append(ROW._replace(provider="openai", model="gpt-4o"))
    claude, gpt = ("claude-sonnet-4-6", "anthropic"), ("gpt-4o", "openai")
    assert series(report, "requests") == {claude: 2, gpt: 1}
    assert series(report, "predicted_hit_ratio") == {claude: 0.45, gpt: 0}
    assert series(report, "observed_hit_ratio") == {claude: 0.8}
    assert series(report, "predicted_tokens")[("write", *claude)] == 950
    assert series(report, "observed_tokens") == {
        ("read", *claude): 800,
        ("write", *claude): 100,
        ("uncached", *claude): 100,
    }


def test_findings_are_counted_even_when_there_are_none():
    assert series(Report(), "findings") == {("error",): 0, ("warning",): 0}
    assert series(full_report(), "findings") == {("error",): 1, ("warning",): 1}


@pytest.mark.parametrize("content", AWKWARD, ids=range(len(AWKWARD)))
def test_a_model_name_stays_one_label(content):
    assert series(report_full_of(content), "requests") == {(escape_for_log(content), "anthropic"): 1}
