"""The sentences that an audit's text, Markdown and HTML reports share."""

from dataclasses import replace

from prefix_snapshot._report import text
from prefix_snapshot._report.audit.model import (
    FIRST_CALLS,
    NEW_TEXT,
    Agent,
    Audit,
    BillPart,
    Cause,
    CauseExample,
    DearMiss,
    Deploy,
    PlanStep,
    PrefixUse,
    to_utc_datetime,
)
from prefix_snapshot._report.number_formats import format_dollars, format_percent
from prefix_snapshot._text import join_words, pluralize

_HEALTHY_HIT_RATE = 0.7


def format_time(time: float) -> str:
    return f"{to_utc_datetime(time):%Y-%m-%d %H:%M} UTC"


def format_headline(audit: Audit) -> str:
    if not audit.traffic.requests:
        return "Nothing could be checked"
    if audit.planned:
        verdict = _describe_saving(audit)
    elif not audit.causes:
        verdict = _describe_without_causes(audit)
    else:
        verdict = describe_losses(audit)
    return verdict + (", in the part that could be read" if audit.unreadable else "")


def describe_losses(audit: Audit) -> str:
    if audit.dollars and audit.lost_dollars:
        return f"Cache misses cost {format_dollars(audit.lost_dollars)} of a {format_dollars(audit.dollars)} input bill"
    return f"Cache misses lost {audit.traffic.lost:,} of {pluralize(audit.traffic.tokens, 'input token')}"


def _describe_saving(audit: Audit) -> str:
    if not (audit.avoidable and audit.dollars):
        agent = audit.planned[0]
        changes = join_words(step.change for step in agent.plan)
        return f"{agent.share:.0%} of the input bill of {agent.name} is avoidable, by {changes}"
    steps = [(step, agent) for agent in audit.planned for step in agent.plan]
    step, agent = max(steps, key=lambda pair: pair[0].dollars or 0)
    amounts = f"{format_dollars(audit.avoidable)} of a {format_dollars(audit.dollars)} input bill is avoidable"
    saving = f"{amounts}. The best step is {step.change} for {agent.name}"
    if (audit.lost_dollars or 0) > audit.avoidable:
        return f"{saving}. Misses cost {format_dollars(audit.lost_dollars)}"
    return saving


def describe_agent(agent: Agent) -> str:
    requests = pluralize(agent.requests, "request")
    return f"{agent.name} ({agent.model}, {requests}, hit rate {format_percent(agent.hit_rate)})"


def describe_bills(agent: Agent) -> str:
    """Return the agent's bill before and after its plan."""
    if agent.dollars is None or agent.avoidable is None:
        return f"{agent.share:.0%} less" if agent.plan else "no step pays"
    if not agent.plan:
        return f"{format_dollars(agent.dollars)}, and no step pays"
    return f"{format_dollars(agent.dollars)} now, {format_dollars(agent.dollars - agent.avoidable)} with the plan"


def describe_step(step: PlanStep) -> str:
    saving = "" if step.dollars is None else f" saves {format_dollars(step.dollars)}"
    return f"{step.change}{saving}" + (f", at {step.path}" if step.path else "")


def explain_step(step: PlanStep) -> list[str]:
    caution = " This changes what the model reads, so run your evaluations." * step.changes_what_is_read
    return [step.summary + caution, step.call]


def describe_gentle_saving(audit: Audit) -> str:
    """Return what can be saved without changing what the model reads, or "" if that is all of the saving."""
    if not audit.avoidable or audit.avoidable_without_edits == audit.avoidable:
        return ""
    if not audit.avoidable_without_edits:
        return "All of that saving needs a change to what the model reads."
    return f"About {format_dollars(audit.avoidable_without_edits)} can be saved without changing what the model reads."


def _describe_without_causes(audit: Audit) -> str:
    """No loss is an all-clear only if the log could have shown one, and most of its tokens were read."""
    traffic, rate = audit.traffic, format_percent(audit.traffic.hit_rate)
    if traffic.hit_rate is None:
        return "The log has neither prompts nor cache counts, so it says nothing of the cache"
    kind = "an estimated" if 2 * traffic.observed_requests < traffic.requests else "a"
    if not is_all_clear(audit) and (part := next(iter(_list_telling_parts(audit)), None)):
        return f"At {kind} hit rate of {rate}, the largest unread part of the bill is {describe_bill_part(part)}"
    if kind != "a":
        return (
            f"No cache loss is predicted, at an estimated hit rate of {rate}. The log has too few cache counts to tell"
        )
    return f"No cache loss found, at a hit rate of {rate}"


def is_all_clear(audit: Audit) -> bool:
    doubtful = sum(part.tokens for part in audit.rest if part.name not in (NEW_TEXT, FIRST_CALLS))
    is_healthy = (audit.traffic.hit_rate or 0) >= _HEALTHY_HIT_RATE and doubtful <= 0.02 * audit.traffic.tokens
    return is_healthy and not (audit.causes or audit.planned)


def _list_telling_parts(audit: Audit) -> list[BillPart]:
    """Where the hit rate is healthy, the new text is not what keeps the log from an all-clear."""
    is_healthy = (audit.traffic.hit_rate or 0) >= _HEALTHY_HIT_RATE
    return [part for part in audit.rest if not (is_healthy and part.name in (NEW_TEXT, FIRST_CALLS))]


def describe_bill_part(part: BillPart) -> str:
    return f"{part.name} ({pluralize(part.tokens, 'token') if part.dollars is None else format_dollars(part.dollars)})"


def describe_miss(miss: DearMiss) -> str:
    size = pluralize(miss.tokens, "token") if miss.dollars is None else format_dollars(miss.dollars)
    when = [] if miss.time is None else [format_time(miss.time)]
    return ", ".join([size, miss.cause, *when, f"{miss.source}:{miss.line}"])


def describe_extent(audit: Audit) -> str:
    """Return how many requests and tokens the log holds, and the time that it spans."""
    parts = [pluralize(audit.traffic.requests, "request"), pluralize(audit.traffic.tokens, "input token")]
    if audit.timeline:
        parts.append(f"{format_time(min(audit.timeline))} to {format_time(max(audit.timeline) + audit.period)}")
    return ", ".join(parts)


def list_facts(audit: Audit) -> list[tuple[str, str]]:
    """Return the audit's main figures as pairs of a label and a sentence."""
    traffic, tokens = audit.traffic, audit.tokens
    rates = {
        "observed": traffic.observed.hit_rate,
        "predicted": traffic.predicted.hit_rate,
        "without losses": traffic.without_losses,
    }
    kinds = f"{tokens.read:,} tokens read, {tokens.write:,} written, {tokens.uncached:,} uncached"
    labelled = [
        ("traffic", describe_extent(audit)),
        ("bill", f"{format_dollars(audit.dollars)} for {kinds}"),
        ("hit rate", ", ".join(f"{format_percent(rate)} {name}" for name, rate in rates.items() if rate is not None)),
        (
            "not read",
            ", ".join(map(describe_bill_part, audit.rest))
            + (", and the losses" if audit.causes and audit.rest else ""),
        ),
        *(("what if", describe_what_if(change, amount)) for change, amount in audit.what_ifs.items() if amount),
        *(("deploy", line) for line in text.truncate_lines([*map(describe_deploy, audit.deploys)], "deploys")),
        ("guarded", describe_guarded(audit)),
        ("skipped", describe_skipped(audit)),
    ]
    return [(label, fact) for label, fact in labelled if fact]


def describe_what_if(change: str, amount: float) -> str:
    """Return a sentence on what a scenario would do to the bill. A negative `amount` is a saving."""
    effect = f"save {format_dollars(-amount)}" if amount < 0 else f"cost {format_dollars(amount)} more"
    subject = f"a {change.removeprefix('ttl-')} lifetime on every marker" if change.startswith("ttl-") else change
    return f"{subject} would {effect}"


def describe_deploy(deploy: Deploy) -> str:
    when = "" if deploy.time is None else f"{format_time(deploy.time)}, "
    return f"{when}prefix {deploy.old[:8]} gave way to {deploy.new[:8]}: {pluralize(deploy.tokens, 'token')} lost"


def describe_guarded(audit: Audit) -> str:
    """Return how much of the traffic the tests guard, or "" if no snapshot store was given."""
    if audit.guarded is None:
        return ""
    stored = sum(bool(prefix.stored) for prefix in audit.prefixes)
    prefixes = pluralize(len(audit.prefixes), "prefix", "prefixes")
    return f"tests guard the prefix of {format_percent(audit.guarded)} of the requests ({stored:,} of {prefixes})"


def describe_skipped(audit: Audit) -> str:
    return "; ".join(f"{reason} ({count:,})" for reason, count in sorted(audit.skipped.items()))


def describe_size(cause: Cause) -> str:
    """Return a cause's loss in dollars, requests and tokens."""
    price = [] if cause.dollars is None else [format_dollars(cause.dollars)]
    return ", ".join([*price, pluralize(cause.requests, "request"), pluralize(cause.tokens, "token")])


def describe_example(example: CauseExample) -> str:
    finding = example.finding
    place = text.format_position(replace(finding, request=None))
    return f"{finding.source}:{example.line}: {finding.message}" + (f", at {place}" if place else "")


def explain_first_example(cause: Cause) -> list[str]:
    """Return lines that show the cause's first example, with its diff and likely origin."""
    finding = cause.examples[0].finding
    return [
        describe_example(cause.examples[0]),
        *text.format_diff(finding),
        *filter(None, [text.describe_likely_cause(finding)]),
    ]


def list_unguarded(audit: Audit) -> list[PrefixUse]:
    return [prefix for prefix in audit.prefixes if prefix.stored is False]


def describe_prefix(prefix: PrefixUse) -> str:
    likeness = f"differs from {prefix.nearest}" if prefix.nearest else "is in no test"
    opening = f' "{prefix.opening}"' if prefix.opening else ""
    return f"{prefix.hash[:8]}{opening} on {prefix.model}, {pluralize(prefix.requests, 'request')}, {likeness}"
