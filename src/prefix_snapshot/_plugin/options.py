"""The flags, ini keys and markers. Each is public."""

import pytest

PROBE_VARIABLE = "PREFIX_SNAPSHOT_PROBE"
PROBED_RUN = "prefix-snapshot-probed-run"
FIXTURES = frozenset({"prefix_cache", "prefix_provider"})
MARKERS = (
    "prefix_snapshot(name=, scope=, ignore=, enabled=): name this test's prefix, narrow its check, or leave it out",
    "prefix_invalidation(reason=, rules=, times=): this test breaks its conversation's prompt cache on purpose",
)
IMPLYING = (
    *("prefix_snapshot", "prefix_snapshot_update", "prefix_snapshot_prune", "prefix_reason", "prefix_keep_caching"),
    *("prefix_probe", "prefix_strict", "prefix_report", "prefix_trace", "prefix_coverage"),
)
"""The options that turn the plugin on."""


def add_to(parser: pytest.Parser) -> None:
    group = parser.getgroup("prefix-snapshot", "prompt cache snapshots")
    for flag, purpose in (
        ("--prefix-snapshot", "record LLM requests, and check them against the rules and the stored snapshots"),
        ("--no-prefix-snapshot", "switch that off again, whatever other options say"),
        ("--prefix-snapshot-update", "write the snapshots of the tests that pass"),
        ("--prefix-snapshot-prune", "delete the records of tests that are gone"),
        ("--prefix-keep-caching", "with update: write nothing if a change loses caching"),
        ("--prefix-probe", "run the recording tests again, offline, under another date, hash seed, user and host"),
        ("--prefix-coverage", "show which LLM calls and prompt files are not guarded, and what would guard them"),
        ("--prefix-strict", "fail on warnings too"),
        ("--prefix-offline", "answer LLM calls that would reach the network with a built-in stand-in"),
    ):
        group.addoption(flag, action="store_true", help=purpose)
    group.addoption("--prefix-reason", metavar="TEXT", help="with update or prune: why the cache is invalidated")
    group.addoption("--prefix-report", action="append", metavar="PATH", help="write a .json, .md, .html or .prom file")
    group.addoption("--prefix-trace", metavar="PATH", help="write the recorded requests as JSON Lines")

    parser.addini("prefix_snapshot_dir", "the store's folder, from the root directory", default="snapshots")
    parser.addini("prefix_scope", "what a snapshot holds: all, or static", default="all")
    parser.addini("prefix_boundary", "patterns at which the static system text ends", "linelist", default=None)
    parser.addini("prefix_mask", "patterns for text that snapshots leave out", "linelist")
    parser.addini("prefix_watch", "functions whose arguments or result are a prompt, as module:name", "linelist")
    parser.addini("prefix_children", "whether the processes that tests start are recorded too", "bool", default=False)
    parser.addini("prefix_require", "patterns for prompt files that a whole run must guard", "linelist")
    parser.addini("prefix_rules", "severities, as rule=error|warning|off", "linelist")
    parser.addini("prefix_store_text", "whether the store and reports may hold prompt text", "bool", default=True)
    parser.addini("prefix_dynamic_budget", "tokens that the dynamic region may have", "int", default=256)
    parser.addini("prefix_min_hit_rate", "the lowest predicted hit rate of a run, from 0 to 1", "float", default=None)


def is_on(config: pytest.Config) -> bool:
    if config.option.no_prefix_snapshot or config.option.help:
        return False
    return any(config.getoption(name) not in (None, False) for name in IMPLYING)
