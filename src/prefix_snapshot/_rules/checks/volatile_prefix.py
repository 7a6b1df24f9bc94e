from collections.abc import Callable, Iterator
from dataclasses import replace

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._prefix.lead_in import lead_in_end
from prefix_snapshot._prefix.recipe import Prefix
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._rules.clock import changed_clock, find_live_value, how_often
from prefix_snapshot._rules.context import RuleContext
from prefix_snapshot._rules.loss import loss_fields_from
from prefix_snapshot._rules.rule import Rule, per_path
from prefix_snapshot._rules.variants import SentPrefix, details_of, differing, live_difference, name_of
from prefix_snapshot._text.difference import describe_value

RULE = Rule(
    "volatile-prefix",
    "error",
    "The static prefix holds a live value, such as the clock, an id or a host name. In a lead-in it warns.",
    "Each new value starts a new cache entry, so the prefix is written again and again.",
    "Move the value behind the last marker: see prefix_snapshot.layout.with_dynamic_context.",
    subject=per_path,
)


@RULE.on("head")
def holds_a_live_value(request: SimulatedRequest, context: RuleContext) -> Iterator[Finding]:
    if request.sent_at is None or not request.static.key:
        return
    if request.parent is None or request.parent.static.key != request.static.key:
        yield from _live(context.recipe.static(request), request, 0, context)
    start = request.prompt.messages_start
    if request.parent is None and (blocks := request.prompt.blocks[start : lead_in_end(request)]):
        for found in _live(context.recipe.lead_in(request.prompt, blocks), request, start, context):
            yield replace(found, severity="warning")


@RULE.on("prefix")
def differs_by_one(
    use: SentPrefix, others: list[SentPrefix], appears_in_source: Callable[[str], bool]
) -> Iterator[tuple[SentPrefix, Finding]]:
    for other in others:
        if kind := live_difference(other.prefix, use.prefix, appears_in_source):
            value = {"clock": "a date or time", "id": "an id", "path": "a path"}[kind]
            message = f"the static prefix differs from that of {name_of(other, use)} only by {value}"
            yield (
                other,
                RULE.finding(
                    message, **details_of(other, use) | {"cause": kind} | how_often(kind, _changed_clock(other, use))
                ),
            )


def _live(prefix: Prefix | None, request: SimulatedRequest, start: int, context: RuleContext) -> Iterator[Finding]:
    if prefix and (live := find_live_value(prefix.entries, request.sent_at or 0, context.appears_in_source)):
        what = "the current date or time" if live.cause == "clock" else "a temporary path"
        text = live.entry.text or ""
        yield RULE.finding(
            f"the {'static prefix' if prefix.kind == 'static' else 'lead-in'} holds {what}",
            path=live.entry.path,
            cause=live.cause,
            **how_often(live.cause, text[live.start : live.end]),
            **describe_value(text, live.start, live.end),
            **loss_fields_from(request, start + prefix.entries.index(live.entry)),
        )


def _changed_clock(other: SentPrefix, use: SentPrefix) -> str:
    old, new = differing(other.prefix, use.prefix)[0]
    return changed_clock(old.text or "", new.text or "")
