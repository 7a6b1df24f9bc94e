"""The price of what a run sent, against the store that it started from."""

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._cost.pricing import ChangePricer, list_cost_notes
from prefix_snapshot._cost.profile import read_profile
from prefix_snapshot._report.change_cost import ChangeCost
from prefix_snapshot._store.records import Store
from prefix_snapshot._suite.presenter import FindingPresenter
from prefix_snapshot._suite.project import Project
from prefix_snapshot._suite.run import Run


def price_run(run: Run, store: Store, gone: set[str], project: Project) -> tuple[ChangeCost | None, list[str]]:
    """Return the cost, and notes on what it leaves out. Raises `InputError` for a profile that cannot be read."""
    profile = read_profile(project.settings.store_folder)
    results = {owner: result for owner, result in run.results.items() if result.passed}
    if not (gone or any(result.drift for result in results.values())):
        return None, []
    # Only the project's files show that a changed value is no edit, and comes from the clock.
    add_advice = FindingPresenter(project.sources, shows_text=False).add_advice

    def list_findings(owner: str) -> list[Finding]:
        result = results[owner]
        return result.findings if result.is_volatile else [*map(add_advice, result.drift)]

    # A record that passes is the stored one, even if an update is about to give it today's hashes.
    records = {
        owner: result.record if result.drift else store.tests.get(owner, result.record)
        for owner, result in results.items()
    }
    cost = ChangePricer(store, profile, project.spelling.gains_test_input).price(
        records, run.prefixes, gone, list_findings
    )
    return cost, list_cost_notes(cost, profile, store)
