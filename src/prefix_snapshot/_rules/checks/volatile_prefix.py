from collections.abc import Callable, Iterator
from dataclasses import replace

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._prefix.lead_in import lead_in_end
from prefix_snapshot._prefix.prefix import Prefix
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._rules.clock import find_changed_clock, find_live_value, period_fields
from prefix_snapshot._rules.context import RuleContext
from prefix_snapshot._rules.loss import loss_fields_from
from prefix_snapshot._rules.rule import Rule, per_path
from prefix_snapshot._rules.triggers import NEW_PREFIX, SIMILAR_PREFIXES
from prefix_snapshot._rules.variants import (
    SentPrefix,
    classify_live_difference,
    describe_variant,
    list_differing_blocks,
    name_other_use,
)
from prefix_snapshot._text.difference import describe_value

RULE = Rule(
    "volatile-prefix",
    "error",
    "The static prefix holds a live value, such as the clock, an id or a host name. In a lead-in it warns.",
    "Each new value starts a new cache entry, so the prefix is written again and again.",
    "Move the value behind the last marker: see prefix_snapshot.layout.with_dynamic_context.",
    subject=per_path,
)


@NEW_PREFIX.check(RULE)
def check_for_live_values(request: SimulatedRequest, context: RuleContext) -> Iterator[Finding]:
    if request.sent_at is None or not request.static.key:
        return
    if request.parent is None or request.parent.static.key != request.static.key:
        yield from _report_live_value(context.recipe.static(request), request, 0, context)
    start = request.prompt.messages_start
    if request.parent is None and (blocks := request.prompt.blocks[start : lead_in_end(request)]):
        for finding in _report_live_value(context.recipe.lead_in(request.prompt, blocks), request, start, context):
            yield replace(finding, severity="warning")


@SIMILAR_PREFIXES.check(RULE)
def check_for_varying_values(
    use: SentPrefix, others: list[SentPrefix], appears_in_source: Callable[[str], bool]
) -> Iterator[tuple[SentPrefix, Finding]]:
    for other in others:
        if kind := classify_live_difference(other.prefix, use.prefix, appears_in_source):
            value = {"clock": "a date or time", "id": "an id", "path": "a path"}[kind]
            message = f"the static prefix differs from that of {name_other_use(other, use)} only by {value}"
            yield (
                other,
                RULE.finding(
                    message,
                    **describe_variant(other, use)
                    | {"cause": kind}
                    | period_fields(kind, _find_changed_clock(other, use)),
                ),
            )


def _report_live_value(
    prefix: Prefix | None, request: SimulatedRequest, start: int, context: RuleContext
) -> Iterator[Finding]:
    if prefix and (live := find_live_value(prefix.entries, request.sent_at or 0, context.appears_in_source)):
        what = "the current date or time" if live.cause == "clock" else "a temporary path"
        text = live.entry.text or ""
        yield RULE.finding(
            f"the {'static prefix' if prefix.kind == 'static' else 'lead-in'} holds {what}",
            path=live.entry.path,
            cause=live.cause,
            **period_fields(live.cause, text[live.start : live.end]),
            **describe_value(text, live.start, live.end),
            **loss_fields_from(request, start + prefix.entries.index(live.entry)),
        )


def _find_changed_clock(other: SentPrefix, use: SentPrefix) -> str:
    old, new = list_differing_blocks(other.prefix, use.prefix)[0]
    return find_changed_clock(old.text or "", new.text or "")
