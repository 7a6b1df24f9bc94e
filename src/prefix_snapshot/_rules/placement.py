"""Rules on one request: text that could be cached and is not, and dynamic text in the wrong place."""

from collections.abc import Iterator

from prefix_snapshot._cache.step import Static, Step
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._prefix.static import Boundaries, last_system_marker
from prefix_snapshot._providers.models import Scheme
from prefix_snapshot._providers.prompt import DIGEST_SIZE
from prefix_snapshot._rules.catalog import finding
from prefix_snapshot._rules.loss import loss_from, model_of
from prefix_snapshot._text import common_length
from prefix_snapshot._text.difference import describe_value


def boundary_not_split(step: Step, boundaries: Boundaries) -> Iterator[Finding]:
    prompt = step.prompt
    marked_until = last_system_marker(prompt)
    boundary = boundaries.first(prompt, marked_until)
    if boundary is None or prompt.limits.scheme is Scheme.INTERVALS:
        return
    block = prompt.blocks[boundary.block]
    if boundary.block + 1 < marked_until or block.text[boundary.end :].strip():
        readable = block.readable()
        start = max(readable.find(block.text[boundary.start : boundary.end], max(boundary.start - 200, 0)), 0)
        yield finding(
            "boundary-not-split",
            "the marked system text goes on past the boundary",
            path=prompt.path(boundary.block),
            recurring=True,
            **describe_value(readable, start, start + boundary.end - boundary.start),
            **loss_from(step, boundary.block),
        )


def dynamic_too_large(step: Step, static: Static, budget: int) -> Iterator[Finding]:
    prompt = step.prompt
    # With a marker on the tools alone, the system text is not dynamic but simply uncached.
    if not static.closed or step.cached_end <= prompt.system_start or static.end == prompt.messages_start:
        return
    tokens = prompt.tokens_in(sum(block.weight for block in prompt.blocks[static.end : prompt.messages_start]))
    tokens -= prompt.tokens_in(static.partial.weight) if static.partial else 0
    if tokens > budget:
        yield finding(
            "dynamic-too-large",
            f"the dynamic region has ~{tokens:,} tokens, over the budget of {budget:,}",
            path=prompt.path(static.end),
            estimated_tokens_lost=tokens - budget,
            recurring=True,
            **model_of(prompt),
        )


def no_breakpoint(step: Step) -> Iterator[Finding]:
    if step.breakpoints or (step.parent and step.parent.breakpoints):
        return
    prompt = step.prompt
    end = prompt.messages_start
    if step.parent:
        end = max(end, common_length(step.parent.prompt.digests, prompt.digests) // DIGEST_SIZE)
    # Converse also serves models that cache nothing, and an unknown model may cache by itself.
    known_to_cache = prompt.limits.provider in ("anthropic", "bedrock") or prompt.platform != "bedrock"
    if (tokens := prompt.tokens(end)) >= max(prompt.limits.minimum, 1) and known_to_cache:
        yield finding(
            "no-breakpoint",
            f"~{tokens:,} tokens could be cached, but the request has no breakpoint",
            path=prompt.path(end - 1),
            estimated_tokens_lost=tokens,
            recurring=True,
            **model_of(prompt),
        )


def below_minimum(longest: Step) -> Iterator[Finding]:
    """Takes a conversation's longest request: a short first turn is normal."""
    prompt = longest.prompt
    asked_for = prompt.limits.scheme is Scheme.MARKERS or any(point.explicit for point in longest.breakpoints)
    tokens = prompt.tokens(longest.cached_end)
    if longest.breakpoints and asked_for and tokens < prompt.limits.minimum:
        message = f"~{tokens:,} tokens are marked, but {prompt.model} caches nothing under {prompt.limits.minimum:,}"
        yield finding("below-minimum", message, path=prompt.path(longest.cached_end - 1), **model_of(prompt))


def uncached_instructions(step: Step, budget: int) -> Iterator[Finding]:
    prompt = step.prompt
    if prompt.instructions is None:
        return
    tokens = prompt.tokens_in(prompt.instructions.weight)
    # Short instructions beside a developer message are the right place for per-request context.
    if tokens > budget or prompt.messages_start == prompt.system_start:
        yield finding(
            "uncached-instructions",
            f"{prompt.model} does not cache instructions (~{tokens:,} tokens)",
            path="instructions",
            estimated_tokens_lost=tokens,
            recurring=True,
            **model_of(prompt),
        )


def unread_breakpoint(earlier: Step, step: Step) -> Iterator[Finding]:
    """Takes the first requests of two conversations with one static prefix."""
    old, new = earlier.prompt, step.prompt
    if new.limits.scheme not in (Scheme.MARKERS, Scheme.MESSAGE_ENDS):
        return
    shared = common_length(old.digests, new.digests) // DIGEST_SIZE
    if shared >= min(step.cached_end, earlier.cached_end):
        return
    partial = common_length(old.blocks[shared].text, new.blocks[shared].text)
    unread = new.tokens(shared) + new.tokens_in(partial) - new.tokens(step.reach)
    if unread >= max(new.limits.minimum, 512):
        yield finding(
            "unread-breakpoint",
            f"~{unread:,} tokens shared with request {earlier.number} are not read, as no breakpoint ends them",
            path=new.path(max(shared - 1, 0) if new.tokens_in(partial) < unread / 2 else shared),
            estimated_tokens_lost=unread,
            recurring=True,
            **model_of(new),
        )
