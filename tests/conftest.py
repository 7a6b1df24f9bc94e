from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.plugin.suite")

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_itemcollected(item):
    """These tests send broken requests on purpose. Only the examples belong in the project's own store."""
    if Path(__file__).parent in item.path.parents:
        item.add_marker(pytest.mark.prefix_snapshot(enabled=False))


@pytest.fixture(autouse=True)
def outside_github_actions(monkeypatch):
    """Or the runs under test would annotate the real job."""
    for name in ("GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY", "GITHUB_WORKSPACE"):
        monkeypatch.delenv(name, raising=False)
