"""The fields of a finding that say what a request still reads from the cache, and what it loses."""

from dataclasses import replace
from typing import Any

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._providers.prompt import TIER_NAMES, Prompt
from prefix_snapshot._replay.accounting import Account
from prefix_snapshot._replay.request import SimulatedRequest


def loss_fields(writer: SimulatedRequest, kept_until: int, kept_characters: int = 0) -> dict[str, Any]:
    """Return the fields for a request that reads what `writer` cached only up to a position."""
    prompt = writer.prompt
    kept_until = min(kept_until, writer.cached_end)
    total = prompt.tokens_before(writer.cached_end)
    kept = prompt.tokens_before(kept_until, kept_characters) if kept_until < writer.cached_end else total
    extents = [
        (name, prompt.tier_start(tier), min(prompt.tier_start(tier + 1), writer.cached_end))
        for tier, name in enumerate(TIER_NAMES)
    ]
    return {
        **model_fields(prompt),
        "kept": tuple(name for name, start, end in extents if start < min(end, kept_until)),
        "lost": tuple(name for name, start, end in extents if start < end > kept_until),
        "estimated_tokens_kept": kept,
        "estimated_tokens_lost": total - kept,
    }


def loss_fields_from(writer: SimulatedRequest, index: int) -> dict[str, Any]:
    """Return the fields for a change in the block at `index`. Only an entry that ends before it is still read."""
    if writer.prompt.policy.reads_within_blocks:
        return loss_fields(writer, index)
    earlier_entries = (point.position for point in writer.breakpoints if point.position <= index)
    return loss_fields(writer, max(earlier_entries, default=0))


def miss_fields(request: SimulatedRequest, account: Account) -> dict[str, Any]:
    """Return the fields for a request whose loss is an entry that time or a partition kept from it."""
    prompt = request.prompt
    assert request.miss
    assert account.loss
    path = prompt.path(min(max(request.miss.position, 1), len(prompt.blocks)) - 1)
    return {**model_fields(prompt), "path": path, **_account_fields(account, account.loss.tokens)}


def settle_break(finding: Finding, account: Account) -> Finding:
    """Return a break with the loss that the request's bill shows, where that differs from the break's own estimate."""
    paid_for = account.bill.write + account.bill.uncached
    if account.is_observed and account.loss and account.loss.cause == finding.rule:
        return replace(finding, **_account_fields(account, account.loss.tokens))
    if finding.estimated_tokens_lost > paid_for:
        return replace(finding, **_account_fields(account, paid_for))
    return finding


def model_fields(prompt: Prompt) -> dict[str, Any]:
    return {"provider": prompt.policy.provider, "model": prompt.model}


def _account_fields(account: Account, lost: int) -> dict[str, Any]:
    extra_bill = account.price_as_extra(lost)
    return {"estimated_tokens_kept": account.bill.read, "estimated_tokens_lost": lost, "extra_bill": extra_bill}
