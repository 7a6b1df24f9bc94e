"""What a change keeps of the cache, and what it loses."""

from typing import Any

from prefix_snapshot._providers.prompt import TIER_NAMES, Prompt
from prefix_snapshot._replay.request import SimulatedRequest


def loss_fields(paid: SimulatedRequest, kept_until: int, kept_characters: int = 0) -> dict[str, Any]:
    """The fields of a finding for a request whose entries are now read only up to a position."""
    prompt = paid.prompt
    kept_until = min(kept_until, paid.cached_end)
    total = prompt.tokens_before(paid.cached_end)
    kept = prompt.tokens_before(kept_until, kept_characters) if kept_until < paid.cached_end else total
    extents = [
        (name, prompt.tier_start(tier), min(prompt.tier_start(tier + 1), paid.cached_end))
        for tier, name in enumerate(TIER_NAMES)
    ]
    return {
        **model_fields(prompt),
        "kept": tuple(name for name, start, end in extents if start < min(end, kept_until)),
        "lost": tuple(name for name, start, end in extents if start < end > kept_until),
        "estimated_tokens_kept": kept,
        "estimated_tokens_lost": total - kept,
    }


def loss_fields_from(paid: SimulatedRequest, index: int) -> dict[str, Any]:
    """The same for a change in one block: only an entry that ends before it is still read."""
    if paid.prompt.policy.reads_within_blocks:
        return loss_fields(paid, index)
    return loss_fields(paid, max((point.position for point in paid.breakpoints if point.position <= index), default=0))


def missed(request: SimulatedRequest) -> dict[str, Any]:
    """The same for an entry that time or a partition kept from a request. Empty if its usage shows that it was read."""
    miss, prompt, usage = request.miss, request.prompt, request.reply.usage
    assert miss
    if usage and 2 * usage.read > miss.tokens + request.predicted.read:
        return {}
    return {
        **model_fields(prompt),
        "path": prompt.path(min(max(miss.position, 1), len(prompt.blocks)) - 1),
        "estimated_tokens_kept": request.predicted.read,
        "estimated_tokens_lost": miss.tokens - request.predicted.read,
    }


def model_fields(prompt: Prompt) -> dict[str, Any]:
    return {"provider": prompt.policy.provider, "model": prompt.model}
