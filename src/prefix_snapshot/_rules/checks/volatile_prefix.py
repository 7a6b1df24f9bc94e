from collections.abc import Callable, Iterator
from dataclasses import replace

from prefix_snapshot._cache.step import Step
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._prefix.lead_in import opening_end
from prefix_snapshot._prefix.recipe import Prefix
from prefix_snapshot._rules.clock import changed_clock, how_often, live_value
from prefix_snapshot._rules.context import Context
from prefix_snapshot._rules.loss import loss_from
from prefix_snapshot._rules.rule import Rule, per_path
from prefix_snapshot._rules.variants import Use, details_of, differing, live_difference, name_of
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
def holds_a_live_value(step: Step, context: Context) -> Iterator[Finding]:
    if step.sent_at is None or not step.static.key:
        return
    if step.parent is None or step.parent.static.key != step.static.key:
        yield from _live(context.recipe.static(step), step, 0, context)
    start = step.prompt.messages_start
    if step.parent is None and (blocks := step.prompt.blocks[start : opening_end(step)]):
        for found in _live(context.recipe.lead_in(step.prompt, blocks), step, start, context):
            yield replace(found, severity="warning")


@RULE.on("prefix")
def differs_by_one(use: Use, others: list[Use], project_holds: Callable[[str], bool]) -> Iterator[tuple[Use, Finding]]:
    for other in others:
        if kind := live_difference(other.prefix, use.prefix, project_holds):
            value = {"clock": "a date or time", "id": "an id", "path": "a path"}[kind]
            message = f"the static prefix differs from that of {name_of(other, use)} only by {value}"
            yield (
                other,
                RULE.finding(
                    message, **details_of(other, use) | {"cause": kind} | how_often(kind, _changed_clock(other, use))
                ),
            )


def _live(prefix: Prefix | None, step: Step, start: int, context: Context) -> Iterator[Finding]:
    if prefix and (live := live_value(prefix.entries, step.sent_at or 0, context.project_holds)):
        what = "the current date or time" if live.cause == "clock" else "a temporary path"
        text = live.entry.text or ""
        yield RULE.finding(
            f"the {'static prefix' if prefix.kind == 'static' else 'lead-in'} holds {what}",
            path=live.entry.path,
            cause=live.cause,
            **how_often(live.cause, text[live.start : live.end]),
            **describe_value(text, live.start, live.end),
            **loss_from(step, start + prefix.entries.index(live.entry)),
        )


def _changed_clock(other: Use, use: Use) -> str:
    old, new = differing(other.prefix, use.prefix)[0]
    return changed_clock(old.text or "", new.text or "")
