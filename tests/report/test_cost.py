import socket
import subprocess
import sys

import pytest

from prefix_snapshot._replay import prices
from prefix_snapshot._report import cost
from tests.report.samples import drift, needs_prices


@pytest.fixture(autouse=True)
def offline_and_uncached(monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("prices must not be fetched"))
    prices._find_listed_model.cache_clear()
    yield
    prices._find_listed_model.cache_clear()


def dollars_a_million(**changes):
    finding = drift(**{"estimated_tokens_lost": 1_000_000, **changes})
    return cost.price_finding(finding).estimated_dollars_lost


@needs_prices
@pytest.mark.parametrize(
    ("provider", "model", "expected"),
    [
        ("anthropic", "claude-sonnet-4-6", 3.75 - 0.30),
        ("anthropic", "claude-sonnet-4-5@20250929", 3.75 - 0.30),
        ("other", "claude-sonnet-4-6", 3.75 - 0.30),
        ("anthropic", "anthropic/claude-sonnet-4.6", 3.75 - 0.30),
        ("anthropic", "us.anthropic.claude-sonnet-4-6", 4.125 - 0.33),
        ("bedrock", "amazon.nova-pro-v1:0", 0.80 - 0.20),
        ("openai", "gpt-4o", 2.50 - 1.25),
    ],
)
def test_a_rewrite_costs_the_write_price_less_the_read_price(provider, model, expected):
    assert dollars_a_million(provider=provider, model=model) == pytest.approx(expected)


@needs_prices
@pytest.mark.parametrize(("provider", "model"), [("google", "models/gemini-2.5-pro"), ("deepseek", "deepseek-chat")])
def test_other_providers_have_prices(provider, model):
    assert dollars_a_million(provider=provider, model=model) > 0


@needs_prices
def test_text_that_is_never_written_costs_the_input_price():
    assert dollars_a_million(rule="no-breakpoint") == pytest.approx(3.00 - 0.30)


@pytest.mark.parametrize(
    "changes",
    [
        {"model": "house-model"},
        {"model": "house-model", "provider": None},
        {"model": "lone \ud800 surrogate"},
        {"model": "gpt-4", "provider": "openai"},
        {"model": None},
        {"estimated_tokens_lost": 0},
    ],
)
def test_no_price_is_made_up(changes):
    assert dollars_a_million(**changes) is None


def test_without_the_extra_there_are_no_dollars(monkeypatch):
    monkeypatch.setitem(sys.modules, "genai_prices", None)
    assert dollars_a_million() is None


def test_optional_libraries_load_only_when_used():
    script = """
import sys
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._report import cost, files, github
cost.price_finding(Finding("ttl-order", "error", "", provider="openai", model="gpt-4o"))
print(sorted({"genai_prices", "jinja2", "prometheus_client", "pytest"} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "[]\n"
