"""Checks that need the results of several tests."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from prefix_snapshot._analysis.finding_counter import group_key
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._prefix.record import UNCACHED
from prefix_snapshot._rules.catalog import make_finding
from prefix_snapshot._rules.similar_prefixes import find_variants
from prefix_snapshot._rules.variants import SentPrefix
from prefix_snapshot._store.records import Store, hashes_of
from prefix_snapshot._suite.project import Project
from prefix_snapshot._suite.results import CheckResult
from prefix_snapshot._suite.run import Run
from prefix_snapshot._text import pluralize

PRUNE = 'pytest --prefix-snapshot-update --prefix-snapshot-prune --prefix-reason "why"'
_TEMPLATE_FIX = (
    "Send the template as system text, or watch the function that builds it:\n"
    "  prefix_watch = module:function -> return"
)


def variant_findings(run: Run, project: Project) -> Iterator[Finding]:
    """Also marks the results whose prefix turns out to be volatile."""
    first_uses: dict[str, SentPrefix] = {}
    users: defaultdict[str, dict[str, CheckResult]] = defaultdict(dict)
    for result in run.list_results():
        for digest, request, provider, wire_format in result.prefix_uses if result.passed else ():
            users[digest][result.owner] = result
            if digest not in first_uses:
                first_uses[digest] = SentPrefix(run.prefixes[digest], result.owner, request, provider, wire_format)
    for found, pair in find_variants(first_uses.values(), project.sources.contains):
        first, second = (users[use.prefix.hash] for use in pair)
        ignored = [rule for use in pair for rule in run.results[use.source].marker_options.ignore]
        # A test that sent both has reported them itself.
        if first.keys().isdisjoint(second) and (counting := project.apply_severities([found], ignored)):
            found = replace(counting[0], group=group_key(counting[0]))
            for result in (*first.values(), *second.values()):
                result.is_volatile |= found.rule == "volatile-prefix" and found.severity == "error"
            yield found


def unused_records(gone: set[str]) -> list[Finding]:
    return [
        make_finding("snapshot-unused", "a recorded test is gone", source=test, group="gone") for test in sorted(gone)
    ]


def abandoned_prefixes(store: Store, gone: set[str], run: Run) -> Iterator[Finding]:
    """Renaming a test along with an edit leaves the old prefix to tests that are gone."""
    live = hashes_of(each for test, record in store.tests.items() if test not in gone for each in record)
    sent = hashes_of(each for result in run.results.values() for each in result.record)
    for name, digest in sorted((store.names[digest], digest) for digest in store.prefixes.keys() - live - sent):
        yield abandoned(name, store.prefixes[digest].model)


def abandoned(name: str, model: str) -> Finding:
    title = f"{name} ({model})" if model else name
    message = f"{title}: no test sends it any more, and its recorded tests are gone"
    return make_finding("snapshot-drift", message, fix=f"If it was edited or retired on purpose:\n  {PRUNE}")


def unguarded(store: Store, run: Run) -> Iterator[Finding]:
    """A green run must not look as if it guarded a prompt."""
    results = run.list_results()
    if not any(result.requests for result in results):
        if not (store.tests or store.prefixes):
            yield make_finding("nothing-recorded", "no test sent an LLM request that could be recorded")
        return
    senders: defaultdict[str, dict[bytes, str]] = defaultdict(dict)
    for result in results:
        for start, request in result.unstored_templates:
            senders[start].setdefault(request, result.owner)
    for tests in (list(each.values()) for each in senders.values() if len(each) > 1):
        message = (
            f"{pluralize(len(tests), 'request')} open their final message with one long template, which is not stored"
        )
        yield make_finding("nothing-guarded", message, source=tests[0], fix=_TEMPLATE_FIX, group="template")
    is_on_its_way = any(result.is_volatile or hashes_of(result.record) - store.prefixes.keys() for result in results)
    if not (is_on_its_way or any(prefix.blocks for prefix in store.prefixes.values())):
        yield make_finding("nothing-guarded", "requests were seen, but the store holds no prompt text of theirs")


def limits_of_the_check(run: Run) -> Iterator[str]:
    """What ran but was not checked."""
    results = run.list_results()
    yield from sorted({note for result in results for note in result.notes})
    if uncached := [result.owner for result in results if any(UNCACHED in each.prefixes for each in result.record)]:
        who = uncached[0] if len(uncached) == 1 else f"{uncached[0]} and {pluralize(len(uncached) - 1, 'other test')}"
        yield f"{who} sent requests with no breakpoint. Nothing of them is cached, so their text may change freely"
    for test, count in sorted(run.unattributed_requests.items()):
        when = f"from a thread that outlived {test}" if test else "outside any test"
        yield f"not checked: {pluralize(count, 'request')} {when}"
