"""The notes under an audit: what the log did not tell, and what lowers the hit rate without being a loss."""

from collections.abc import Iterator

from prefix_snapshot._audit.window import AuditTotals
from prefix_snapshot._providers.models import AS_OF
from prefix_snapshot._replay.prices import prices_for, why_no_prices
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
        (traffic.requests - traffic.observed_requests, "no usage, so tokens are estimates and none is unexplained"),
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
    advice = "That counts as no loss. `prefix-snapshot analyze` on a sample says what to change."
    if unmarked := totals.gaps.without_breakpoint:
        yield f"{pluralize(unmarked, 'request')} could be cached, and had no marker. {advice}"
    used_once = sum(count.requests == count.conversations_opened == 1 for count in totals.prefixes.counts.values())
    if used_once > max(traffic.requests / 10, 2):
        yield f"{used_once:,} conversations each began with a static prefix that was never sent again. {advice}"


def _note_unknown_models(totals: AuditTotals) -> Iterator[str]:
    if note := why_no_prices():
        yield f"{note[0].upper()}{note[1:]}"
    elif unpriced := {name for provider, name in totals.bills.by_model if not (name and prices_for(provider, name))}:
        yield f"No price is known for {_list_models(unpriced)}. Such tokens are counted, and left out of all dollars."
    assumed = totals.gaps.assumed_rules
    for rules in sorted(set(assumed.values())):
        models = _list_models({name for name in assumed if assumed[name] == rules})
        yield f"The cache data of {AS_OF} lack {models}. The rules of {rules} were used."


def _list_models(models: set[str]) -> str:
    names = sorted(name or _UNNAMED for name in models)
    rest = len(names) - _MAX_NAMED_MODELS
    return ", ".join(names[:_MAX_NAMED_MODELS]) + (f" and {rest:,} more" if rest > 0 else "")
