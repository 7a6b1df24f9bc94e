"""Checks that need the results of several tests."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from prefix_snapshot._analysis.finding_counter import group_key
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._prefix.record import UNCACHED, Conversation
from prefix_snapshot._rules.catalog import make_finding
from prefix_snapshot._rules.similar_prefixes import find_variants
from prefix_snapshot._rules.variants import SentPrefix, list_differing_blocks
from prefix_snapshot._store.change_findings import ChangeDescriber
from prefix_snapshot._store.pairing import PrefixPairing
from prefix_snapshot._store.records import Store, function_of, hashes_of, module_of
from prefix_snapshot._suite.project import Project
from prefix_snapshot._suite.results import CheckResult
from prefix_snapshot._suite.run import Run
from prefix_snapshot._text import common_prefix_length, pluralize

PRUNE = 'pytest --prefix-snapshot-update --prefix-snapshot-prune --prefix-reason "why"'
_RENAMED = (
    "If the test was renamed, record it and delete its old record:\n"
    "  pytest --prefix-snapshot-update --prefix-snapshot-prune"
)
UNSEEN_CHILDREN = "unseen children"
"""In `Run.gathered`: whether a test started a process whose requests nothing records."""
_CHILDREN_FIX = "A test started a process. If that sends the requests, set:\n  prefix_children = true"
_MIN_TEMPLATE_LENGTH = 8
_MIN_SIMILARITY = 0.4
_TEMPLATE_FIX = (
    "Send the template as system text, or watch the function that builds it:\n"
    "  prefix_watch = module:function -> return"
)


def check_variants(run: Run, project: Project) -> Iterator[Finding]:
    """Compare the static prefixes of different tests. Also mark the results whose prefix turns out to be volatile."""
    first_uses: dict[str, SentPrefix] = {}
    users: defaultdict[str, dict[str, CheckResult]] = defaultdict(dict)
    for result in run.list_results():
        for digest, request, provider, wire_format in result.prefix_uses if result.passed else ():
            users[digest][result.owner] = result
            if digest not in first_uses:
                first_uses[digest] = SentPrefix(run.prefixes[digest], result.owner, request, provider, wire_format)
    for finding, pair in find_variants(first_uses.values(), project.sources.contains):
        first, second = (users[use.prefix.hash] for use in pair)
        ignored = [rule for use in pair for rule in run.results[use.source].marker_options.ignore]
        if finding.rule == "prefix-fragmented" and not _come_from_one_template(*pair, project):
            continue
        # A test that sent both has reported them itself.
        if first.keys().isdisjoint(second) and (graded := project.apply_severities([finding], ignored)):
            finding = replace(graded[0], group=group_key(graded[0]))
            for result in (*first.values(), *second.values()):
                result.is_volatile |= finding.rule == "volatile-prefix" and finding.severity == "error"
            yield finding


def _come_from_one_template(first: SentPrefix, second: SentPrefix, project: Project) -> bool:
    """Prefixes of unrelated tests differ by what each test made up, unless the product's own template differs."""
    if function_of(first.source) == function_of(second.source):
        return True
    old, new = (entry.text or "" for entry in list_differing_blocks(first.prefix, second.prefix)[0])
    at = common_prefix_length(old, new)
    words_before = old[old.rfind("\n", 0, at) + 1 : at].rpartition(" ")[0][-40:].strip()
    return len(words_before) >= _MIN_TEMPLATE_LENGTH and "product" in project.sources.list_roles(words_before)


def advise_prune_after_rename(findings: list[Finding], gone: set[str]) -> list[Finding]:
    """A test without a record beside a record without a test was most likely renamed."""
    modules = set(map(module_of, gone))
    return [
        replace(finding, fix=_RENAMED)
        if finding.rule == "snapshot-missing" and module_of(finding.source) in modules
        else finding
        for finding in findings
    ]


def report_unused_records(gone: set[str]) -> list[Finding]:
    return [
        make_finding("snapshot-unused", "a recorded test is gone", source=test, group="gone") for test in sorted(gone)
    ]


def find_abandoned_prefixes(store: Store, gone: set[str], run: Run) -> Iterator[Finding]:
    """Renaming a test along with an edit leaves the old prefix to tests that are gone."""
    live = hashes_of(
        conversation for test, record in store.tests.items() if test not in gone for conversation in record
    )
    sent = hashes_of(conversation for result in run.results.values() for conversation in result.record)
    for digest in sorted(store.prefixes.keys() - live - sent, key=store.names.__getitem__):
        yield report_abandoned_prefix(digest, store, run)


def report_abandoned_prefix(digest: str, store: Store, run: Run) -> Finding:
    """If a test without a record sends a prefix much like it, the finding shows the edit."""
    fix = f"If it was edited or retired on purpose:\n  {PRUNE}"
    unrecorded = (result.record for result in run.list_results() if result.owner not in store.tests)
    senders: dict[str, Conversation] = {
        new: sender for record in unrecorded for sender in record for new in sender.hashes
    }
    pairing = PrefixPairing(store.prefixes | run.prefixes)
    successor = pairing.find_successors([digest], senders.keys() - store.prefixes.keys() - {UNCACHED})[digest]
    if successor and pairing.measure_similarity((digest, successor)) >= _MIN_SIMILARITY:
        finding = ChangeDescriber(store).changed(digest, successor, senders[successor], run.prefixes)
        return replace(finding, message=f"{finding.message}, and its recorded tests are gone", fix=fix)
    name, model = store.names[digest], store.prefixes[digest].model
    message = f"{f'{name} ({model})' if model else name}: no test sends it any more, and its recorded tests are gone"
    return make_finding("snapshot-drift", message, fix=fix)


def check_something_is_guarded(store: Store, run: Run) -> Iterator[Finding]:
    """A green run must not look as if it guarded a prompt."""
    results = run.list_results()
    if not any(result.requests for result in results):
        if not (store.tests or store.prefixes):
            finding = make_finding("nothing-recorded", "no test sent an LLM request that could be recorded")
            has_unseen_children = any(run.gathered[UNSEEN_CHILDREN])
            yield replace(finding, fix=f"{_CHILDREN_FIX}\n{finding.fix}") if has_unseen_children else finding
        return
    senders: defaultdict[str, dict[bytes, str]] = defaultdict(dict)
    for result in results:
        for start, request in result.unstored_templates:
            senders[start].setdefault(request, result.owner)
    for tests in (list(requests.values()) for requests in senders.values() if len(requests) > 1):
        message = (
            f"{pluralize(len(tests), 'request')} open their final message with one long template, which is not stored"
        )
        yield make_finding("nothing-guarded", message, source=tests[0], fix=_TEMPLATE_FIX, group="template")
    is_on_its_way = any(result.is_volatile or hashes_of(result.record) - store.prefixes.keys() for result in results)
    if not (is_on_its_way or any(prefix.blocks for prefix in store.prefixes.values())):
        yield make_finding("nothing-guarded", "requests were seen, but the store holds no prompt text of theirs")


def list_unchecked(run: Run) -> Iterator[str]:
    """Yield notes on what ran but was not checked."""
    results = run.list_results()
    yield from sorted({note for result in results for note in result.notes})
    if uncached := [
        result.owner for result in results if any(UNCACHED in conversation.prefixes for conversation in result.record)
    ]:
        who = uncached[0] if len(uncached) == 1 else f"{uncached[0]} and {pluralize(len(uncached) - 1, 'other test')}"
        yield f"{who} sent requests with no breakpoint. Nothing of them is cached, so their text may change freely"
    for test, count in sorted(run.unattributed_requests.items()):
        when = f"from a thread or process that outlived {test}" if test else "outside any test"
        yield f"not checked: {pluralize(count, 'request')} {when}"
