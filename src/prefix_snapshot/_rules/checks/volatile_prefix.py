from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._prefix.lead_in import lead_in_end
from prefix_snapshot._prefix.prefix import Prefix, PrefixEntry
from prefix_snapshot._prefix.surroundings import DAY_KINDS, DESCRIPTIONS, PATH_KINDS, PYTEST_FOLDER
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._rules.clock import (
    find_changed_clock,
    find_current_minute,
    is_now,
    list_clock_values,
    list_random_ids,
    period_fields,
)
from prefix_snapshot._rules.context import RuleContext
from prefix_snapshot._rules.loss import loss_fields_from
from prefix_snapshot._rules.rule import Rule
from prefix_snapshot._rules.triggers import NEW_PREFIX, SIMILAR_PREFIXES
from prefix_snapshot._rules.variants import (
    SentPrefix,
    classify_live_difference,
    describe_variant,
    list_differing_blocks,
    name_other_use,
)
from prefix_snapshot._text import join_words
from prefix_snapshot._text.difference import describe_value
from prefix_snapshot._text.live_values import TIME_OF_DAY

RULE = Rule(
    "volatile-prefix",
    "error",
    "The static prefix holds a live value, such as the clock or an id. For a fact of the machine, it warns.",
    "Each new value starts a new cache entry, so the prefix is written again and again.",
    "Move the value behind the last marker: see prefix_snapshot.layout.with_dynamic_context.",
    subject=lambda request, finding: finding.group or finding.path,
)
_STORED_AS_PLACEHOLDER = (
    "The store holds a placeholder for it, but each machine or day writes a cache entry of its own.\n"
    "If production caches this text, move the value behind the last marker."
)


class _LiveValue(NamedTuple):
    entry: PrefixEntry
    start: int
    end: int
    cause: str
    description: str


@NEW_PREFIX.check(RULE)
def check_for_live_values(request: SimulatedRequest, context: RuleContext) -> Iterator[Finding]:
    if request.sent_at is None or not (static := context.recipe.static(request)):
        return
    if request.parent is None or request.parent.static.key != request.static.key:
        yield from _check_static_prefix(static, request, context)
    if request.parent is None and (end := lead_in_end(request)) > request.prompt.messages_start:
        # The lead-in's cache entry covers the dynamic region too.
        start = request.static.end
        lead_in = context.recipe.lead_in(request.prompt, request.prompt.blocks[start:end], start)
        if live := next(_find_clock_values(lead_in, int(request.sent_at), context), None):
            yield replace(_report(live, lead_in, request, start), severity="warning")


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


def _check_static_prefix(prefix: Prefix, request: SimulatedRequest, context: RuleContext) -> Iterator[Finding]:
    now = int(request.sent_at or 0)
    clock_values = [*_find_clock_values(prefix, now, context)]
    times = [live for live in clock_values if TIME_OF_DAY.search(live.entry.literal[live.start : live.end])]
    if varying := next(iter(times), None) or next(_find_random_ids(prefix, context), None):
        yield _report(varying, prefix, request, 0)
        return

    local = [(entry, value) for entry in prefix.entries for value in entry.local_values if value.kind != PYTEST_FOLDER]
    days: list[_LiveValue] = clock_values
    machine: list[_LiveValue] = []
    for entry, (start, end, kind, _) in local:
        cause = "clock" if kind in DAY_KINDS else "path" if kind in PATH_KINDS else "machine"
        (days if kind in ("date", "weekday") else machine).append(
            _LiveValue(entry, start, end, cause, DESCRIPTIONS[kind])
        )
    if days and not prefix.approximate:
        yield _report(days[0]._replace(description="the current date or time"), prefix, request, 0)
    for values in (days if prefix.approximate else []), machine:
        if values:
            description = join_words(dict.fromkeys(live.description for live in values))
            finding = _report(values[0]._replace(description=description), prefix, request, 0)
            finding = finding if values is days else replace(finding, recurring=False, period="machine")
            yield replace(finding, severity="warning", fix=_STORED_AS_PLACEHOLDER, group=description)


def _find_clock_values(prefix: Prefix, now: int, context: RuleContext) -> Iterator[_LiveValue]:
    finder = context.recipe.finder if prefix.kind == "static" else None
    for entry in prefix.entries:
        for value, start in list_clock_values(entry.literal):
            # Whether today's bare date is typed or filled in was settled when the placeholders were put in.
            is_settled = finder and not TIME_OF_DAY.search(value) and finder.list_candidates(value)
            if is_now(value, now) and not is_settled and not context.appears_in_source(value):
                yield _LiveValue(entry, start, start + len(value), "clock", "the current date or time")
        # Beside today's date, even a time without seconds is the clock.
        for date in (value for value in entry.local_values if value.kind in ("date", "weekday")):
            line = entry.literal[date.end :].partition("\n")[0]
            if span := find_current_minute(line, now, context.appears_in_source):
                yield _LiveValue(entry, date.start, date.end + span[1], "clock", "the current date or time")


def _find_random_ids(prefix: Prefix, context: RuleContext) -> Iterator[_LiveValue]:
    for entry in prefix.entries:
        for value, start in list_random_ids(entry.literal):
            is_in_placeholder = any(local.start <= start < local.end for local in entry.local_values)
            if not (is_in_placeholder or context.appears_in_source(value) or context.is_spelled_out(value)):
                yield _LiveValue(entry, start, start + len(value), "id", "an id that differs in every run")


def _report(live: _LiveValue, prefix: Prefix, request: SimulatedRequest, first_block: int) -> Finding:
    return RULE.finding(
        f"the {'static prefix' if prefix.kind == 'static' else 'lead-in'} holds {live.description}",
        path=live.entry.path,
        cause=live.cause,
        **period_fields(live.cause, live.entry.literal[live.start : live.end]),
        **describe_value(live.entry.literal, live.start, live.end),
        **loss_fields_from(request, first_block + prefix.entries.index(live.entry)),
    )


def _find_changed_clock(other: SentPrefix, use: SentPrefix) -> str:
    old, new = list_differing_blocks(other.prefix, use.prefix)[0]
    return find_changed_clock(old.text or "", new.text or "")
