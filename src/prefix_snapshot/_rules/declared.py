"""The rules without a module in `checks`. A provider's policy, the store or the test run reports them."""

from prefix_snapshot._rules.rule import ANTHROPIC, Rule

RULES = (
    # A provider's policy finds these three.
    Rule(
        "too-many-breakpoints",
        "error",
        "A request has more than four breakpoints.",
        "The API answers 400. A top-level cache_control takes one of the four.",
        "Remove old markers as you add new ones: see prefix_snapshot.layout.mark_recent_messages.",
        references=(ANTHROPIC,),
    ),
    Rule(
        "ttl-order",
        "error",
        "A 1h marker follows a 5m marker.",
        "The API answers 400. Longer lifetimes must come first, in the order tools, system, messages.",
        "Give the earlier markers the 1h lifetime too, or the later one 5m.",
        references=(ANTHROPIC,),
    ),
    Rule(
        "invalid-breakpoint",
        "error",
        "A marker is on something that cannot take one.",
        "The API answers 400 to a marker on empty text, thinking, a deferred tool or a turn-scoped system message.",
        "Remove the marker, or put it on the nearest block before it that takes one.",
        references=(ANTHROPIC,),
        subject=lambda request, finding: finding.message,
    ),
    Rule(
        "snapshot-missing",
        "error",
        "A test sends LLM requests, but the store has no record of it.",
        "Without a record, a later change to this test's prefix would pass unseen.",
        "Record it:\n  pytest --prefix-snapshot-update",
        references=(),
    ),
    Rule(
        "snapshot-drift",
        "error",
        "A prefix, a breakpoint or a cached turn differs from the record, or a recorded conversation is gone.",
        "A cache entry is read only on an exact match, so everything from the change on is written and billed again.",
        'If this is intended:\n  pytest --prefix-snapshot-update --prefix-reason "why"',
    ),
    Rule(
        "nothing-recorded",
        "error",
        "The store is empty and the run saw no LLM request.",
        "A gate that checks nothing must not look green.",
        "Find the lines of configuration that would guard your prompts:\n"
        "  prefix-snapshot init\n"
        "For live tests that are skipped without a key, add --prefix-offline.\n"
        "For websockets and native transports, pass the body to prefix_cache.record.",
        references=(),
    ),
    Rule(
        "hit-rate-below",
        "error",
        "The predicted hit rate of a whole run is under prefix_min_hit_rate.",
        "The hit rate is the share of input tokens that are read from the cache. Each test starts from a cold cache.",
        "Fix the other findings first. The HTML report shows which requests read least.",
        references=(),
    ),
    Rule(
        "prompt-unguarded",
        "error",
        "In a whole run, prefix_require matches no file, or one with no text of its own in a verified prefix.",
        "An edit to that prompt would pass unseen.",
        "See which prefix_watch line would guard it:\n  pytest --prefix-coverage",
        references=(),
    ),
    Rule(
        "prefix-unchecked",
        "warning",
        "A whole run skipped every test of a stored prefix.",
        "Only the prefix's source files were compared with the store. Another change to it would pass unseen.",
        "Run one of its tests in CI. For a live test that is skipped without a key, add --prefix-offline.",
        references=(),
    ),
    Rule(
        "cost-above-limit",
        "error",
        "A change costs more in a month than the gate's `--max-monthly-cost`.",
        "A declaration says that a change is intended. It does not say that its price is accepted.",
        "Make the change cheaper, or raise the limit in the CI job.",
        references=(),
    ),
    Rule(
        "snapshot-unused",
        "warning",
        "The test that a record belongs to is gone.",
        "An update never deletes, so that a partial run cannot lose a record.",
        "Delete the record:\n  pytest --prefix-snapshot-prune",
        references=(),
    ),
    Rule(
        "unused-invalidation",
        "warning",
        "A declaration in a test excused nothing.",
        "It would hide the next real break in that test.",
        "Remove the declaration.",
        references=(),
    ),
    Rule(
        "unreadable-request",
        "warning",
        "A request went to an LLM route, but its body could not be read.",
        "The request went out untouched, and no rule or snapshot covers it.",
        "Send the body as plain JSON in UTF-8, or pass it to prefix_cache.record(body).",
        references=(),
    ),
    Rule(
        "nothing-guarded",
        "warning",
        "Requests were seen, but the store holds no prefix.",
        "With no prefix stored, no edit to a prompt can fail the run.",
        "See what a line of configuration would guard:\n  pytest --prefix-coverage",
        references=(),
    ),
    Rule(
        "request-rejected",
        "warning",
        "The offline stand-in answered 400, as the provider would.",
        "An application that swallows the error falls back in silence, so its real prompt is never answered or cached.",
        "Correct the request. If the test means to send it, ignore this rule in its prefix_snapshot marker.",
        references=(),
    ),
    Rule(
        "capture-failed",
        "warning",
        "A call looked like an LLM request, but could not be recorded.",
        "The call went ahead untouched, and no rule or snapshot covers it.",
        "Pass lists where the message names a generator, or hand the body to prefix_cache.record(body).\n"
        "The requests of a thread or a process count only while its test runs.",
        references=(),
    ),
)
