"""Cached text that may be the product's own or a test's input. Only what the product's files spell out is stored."""

from prefix_snapshot._prefix.lead_in import MIN_TEMPLATE_LENGTH, find_examples_end, template_key
from prefix_snapshot._prefix.prefix import FILLED_IN
from prefix_snapshot._prefix.recipe import BlockPart, Recipe, make_part
from prefix_snapshot._prefix.static import Boundaries
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._text.live_values import find_live_values


def list_dynamic_parts(request: SimulatedRequest, recipe: Recipe, boundaries: Boundaries) -> list[BlockPart]:
    """Return the unmarked system text, which the cache entry of a lead-in covers.

    Text after a boundary was declared to vary, and a test's own words need no record.
    """
    prompt = request.prompt
    blocks = prompt.blocks[request.static.end : prompt.messages_start]
    if not blocks or boundaries.first(prompt, prompt.messages_start):
        return []
    kept = recipe.keep_spelled_out(tuple(block.text for block in blocks))
    if not (any(map(_has_own_words, kept)) or any(find_live_values(block.text) for block in blocks)):
        return []
    return [*map(make_part, blocks, kept)]


def list_example_parts(request: SimulatedRequest, recipe: Recipe) -> list[BlockPart]:
    """Return the examples that open an approximate request. Its other messages may not be cached."""
    blocks = request.prompt.blocks[request.prompt.messages_start : find_examples_end(request.prompt)]
    # Most histories open with a test's question, and need no further search.
    if not (blocks and _is_mostly_own(blocks[0].text, *recipe.keep_spelled_out((blocks[0].text,)))):
        return []
    parts, end = [], 0
    for block, kept in zip(blocks, recipe.keep_spelled_out(tuple(block.text for block in blocks)), strict=True):
        if block.kind != "text" or not _is_mostly_own(block.text, kept):
            break
        parts.append(make_part(block, kept))
        end = len(parts) if block.role == "assistant" else end
    return parts[:end]


def find_template_part(request: SimulatedRequest, recipe: Recipe) -> BlockPart | None:
    """Return the lines that open the final message, if the provider caches them by itself, and they are long."""
    if not template_key(request):
        return None
    block = request.prompt.blocks[request.prompt.last_message_start]
    [kept] = recipe.keep_spelled_out((block.text,))
    start, filled_in, _ = kept.partition(FILLED_IN)
    template = start[: start.rfind("\n") + 1 or None] if filled_in else start
    return make_part(block, template) if len(template) >= MIN_TEMPLATE_LENGTH else None


def _has_own_words(kept: str) -> bool:
    return any(map(str.isalpha, kept.replace(FILLED_IN, "")))


def _is_mostly_own(text: str, kept: str) -> bool:
    return _has_own_words(kept) and 2 * len(kept.replace(FILLED_IN, "")) >= len(text)
