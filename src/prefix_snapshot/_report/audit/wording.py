"""The sentences that the terminal, the Markdown report and the page share."""

from dataclasses import replace

from prefix_snapshot._report import text
from prefix_snapshot._report.audit.model import Audit, Cause, CauseExample, Deploy, PrefixUse, in_utc
from prefix_snapshot._text import pluralize


def dollars(amount: float | None) -> str:
    if amount is None:
        return "no price"
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${amount:.4f}"


def percent(share: float | None) -> str:
    """Rounded down, so that 100% means all."""
    return "n/a" if share is None else f"{int(share * 1000 + 1e-9) / 10:.1f}%"


def moment(time: float) -> str:
    return f"{in_utc(time):%Y-%m-%d %H:%M} UTC"


def headline(audit: Audit) -> str:
    if not audit.traffic.requests:
        return "Nothing could be checked"
    if not audit.causes:
        verdict = f"No cache loss found, at a hit rate of {percent(audit.traffic.hit_rate)}"
    elif audit.dollars and audit.lost_dollars:
        verdict = f"Cache misses cost {dollars(audit.lost_dollars)} of a {dollars(audit.dollars)} input bill"
    else:
        verdict = f"Cache misses lost {audit.traffic.lost:,} of {pluralize(audit.traffic.tokens, 'input token')}"
    return verdict + (", in the part that could be read" if audit.unreadable else "")


def extent(audit: Audit) -> str:
    parts = [pluralize(audit.traffic.requests, "request"), pluralize(audit.traffic.tokens, "input token")]
    if audit.timeline:
        parts.append(f"{moment(min(audit.timeline))} to {moment(max(audit.timeline) + audit.period)}")
    return ", ".join(parts)


def facts(audit: Audit) -> list[tuple[str, str]]:
    """Each under its label."""
    traffic, tokens = audit.traffic, audit.tokens
    rates = {
        "observed": traffic.observed.hit_rate,
        "predicted": traffic.predicted.hit_rate,
        "without losses": traffic.without_losses,
    }
    kinds = f"{tokens.read:,} tokens read, {tokens.write:,} written, {tokens.uncached:,} uncached"
    found = [
        ("traffic", extent(audit)),
        ("bill", f"{dollars(audit.dollars)} for {kinds}"),
        ("hit rate", ", ".join(f"{percent(rate)} {name}" for name, rate in rates.items() if rate is not None)),
        *(("what if", what_if(change, amount)) for change, amount in audit.what_ifs.items() if amount),
        *(("deploy", line) for line in text.truncate_lines([*map(deploy, audit.deploys)], "deploys")),
        ("guarded", guarded(audit)),
        ("skipped", skipped(audit)),
    ]
    return [(label, fact) for label, fact in found if fact]


def what_if(change: str, amount: float) -> str:
    effect = f"save {dollars(-amount)}" if amount < 0 else f"cost {dollars(amount)} more"
    return f"a {change.removeprefix('ttl-')} lifetime on every marker would {effect}"


def deploy(made: Deploy) -> str:
    when = "" if made.time is None else f"{moment(made.time)}, "
    return f"{when}prefix {made.old[:8]} gave way to {made.new[:8]}: {pluralize(made.tokens, 'token')} lost"


def guarded(audit: Audit) -> str:
    if audit.guarded is None:
        return ""
    stored = sum(bool(prefix.stored) for prefix in audit.prefixes)
    prefixes = pluralize(len(audit.prefixes), "prefix", "prefixes")
    return f"tests guard the prefix of {percent(audit.guarded)} of the requests ({stored:,} of {prefixes})"


def skipped(audit: Audit) -> str:
    return "; ".join(f"{reason} ({count:,})" for reason, count in sorted(audit.skipped.items()))


def size(cause: Cause) -> str:
    price = [] if cause.dollars is None else [dollars(cause.dollars)]
    return ", ".join([*price, pluralize(cause.requests, "request"), pluralize(cause.tokens, "token")])


def example(case: CauseExample) -> str:
    found = case.finding
    place = text.position(replace(found, request=None))
    return f"{found.source}:{case.line}: {found.message}" + (f", at {place}" if place else "")


def account(cause: Cause) -> list[str]:
    """Its first example, with the diff."""
    found = cause.examples[0].finding
    return [example(cause.examples[0]), *text.excerpt_lines(found), *filter(None, [text.likely_cause(found)])]


def unguarded(audit: Audit) -> list[PrefixUse]:
    return [prefix for prefix in audit.prefixes if prefix.stored is False]


def prefix_title(prefix: PrefixUse) -> str:
    likeness = f"differs from {prefix.nearest}" if prefix.nearest else "is in no test"
    opening = f' "{prefix.opening}"' if prefix.opening else ""
    return f"{prefix.hash[:8]}{opening} on {prefix.model}, {pluralize(prefix.requests, 'request')}, {likeness}"
