"""The notes under an audit: what the log did not tell, and what lowers the hit rate without being a loss."""

from collections.abc import Iterator

from prefix_snapshot._audit.window import AuditTotals
from prefix_snapshot._providers.models import AS_OF
from prefix_snapshot._replay.prices import why_no_prices
from prefix_snapshot._report.audit.model import Traffic
from prefix_snapshot._text import pluralize

_MAX_NAMED_MODELS = 10
_UNNAMED = "a model without a name"


def write_notes(totals: AuditTotals, traffic: Traffic, untimed: int) -> list[str]:
    return [*_note_gaps(totals, traffic, untimed), *_note_never_cached(totals, traffic), *_note_unknown_models(totals)]


def _note_gaps(totals: AuditTotals, traffic: Traffic, untimed: int) -> Iterator[str]:
    gaps = [
        (untimed, "no time, so expired and concurrent cannot be told, and such a miss can show as unexplained"),
        (totals.gaps.without_duration, "no duration, so concurrent cannot be told"),
        (
            traffic.requests - traffic.observed_requests - totals.gaps.without_cache_counts,
            "no usage with cache counts, so tokens are estimates and none is unexplained",
        ),
        (totals.gaps.without_cache_counts, "neither a prompt nor cache counts, so all tokens are billed as uncached"),
        (
            totals.gaps.without_conversation,
            "neither a prompt nor a conversation, so no miss can be told. Name one with --field conversation=PATH",
        ),
        (totals.gaps.without_prompt, "no prompt, so a miss is told from the usage of the call before it"),
        (
            totals.gaps.with_hidden_markers,
            "no markers, so a loss counts only where usage shows that the conversation had cached it,"
            " and there is no what-if",
        ),
    ]
    for count, consequence in gaps:
        if count:
            share = "The log has" if count == traffic.requests else f"For {pluralize(count, 'request')} the log has"
            yield f"{share} {consequence}."


def _note_never_cached(totals: AuditTotals, traffic: Traffic) -> Iterator[str]:
    advice = "That counts as no loss. The plan says what would pay."
    if unmarked := totals.gaps.without_breakpoint:
        yield f"{pluralize(unmarked, 'request')} could be cached, and had no marker. {advice}"
    if unlisted := totals.prefixes.unlisted.prefixes:
        yield f"{unlisted:,} static prefixes that only one conversation sent are not listed."
    used_once = totals.prefixes.add_up().used_once
    if used_once > max(traffic.requests / 10, 2):
        yield f"{used_once:,} conversations each began with a static prefix that was never sent again. {advice}"


def _note_unknown_models(totals: AuditTotals) -> Iterator[str]:
    if note := why_no_prices():
        yield f"{note[0].upper()}{note[1:]}"
    elif unpriced := {name for (_, name), prices in totals.bills.by_tariff if not prices}:
        yield f"No price is known for {_list_models(unpriced)}. Such tokens are counted, and left out of all dollars."
    dear_writes = {
        tariff: bill
        for tariff, bill in totals.bills.by_tariff.items()
        if tariff.prices and tariff.prices.write > tariff.prices.uncached
    }
    written = {tariff.model[1] for tariff, bill in dear_writes.items() if bill.write}
    if read_only := {tariff.model[1] for tariff, bill in dear_writes.items() if bill.read} - written:
        models = _list_models(read_only)
        yield f"The log shows reads and no writes for {models}. If it leaves writes out, the bill is higher."
    assumed = totals.gaps.assumed_rules
    for rules in sorted(set(assumed.values())):
        models = _list_models({name for name in assumed if assumed[name] == rules})
        yield f"The cache data of {AS_OF} lack {models}. The rules of {rules} were used."


def _list_models(models: set[str]) -> str:
    names = sorted(name or _UNNAMED for name in models)
    rest = len(names) - _MAX_NAMED_MODELS
    return ", ".join(names[:_MAX_NAMED_MODELS]) + (f" and {rest:,} more" if rest > 0 else "")
