"""The cached messages that conversations start from: few-shot examples, or a document ahead of the question."""

from dataclasses import replace
from functools import lru_cache

from prefix_snapshot._cache.step import Step
from prefix_snapshot._providers.blocks import Block, text_block
from prefix_snapshot._providers.models import Scheme
from prefix_snapshot._text.live_values import first_live_value

_CONTEXT_TAGS = ("<system-reminder>", "<dynamic_context>")
_LONG_TEXT = 500


def cached_messages_end(step: Step) -> int:
    """For a snapshot. Where the provider caches by itself, the final message does not count unless it is marked."""
    prompt = step.prompt
    if prompt.limits.scheme is Scheme.MARKERS or not step.breakpoints or step.breakpoints[-1].explicit:
        return max(step.cached_end, prompt.messages_start)
    return max([prompt.final_start, *(point.position for point in step.breakpoints if point.explicit)])


def opening_end(step: Step) -> int:
    """Where the lead-in would end if it held no live value."""
    prompt, blocks = step.prompt, step.prompt.blocks
    start, cached = prompt.messages_start, cached_messages_end(step)
    if cached <= start:
        return start
    question = next((index for index in range(len(blocks) - 1, start, -1) if _is_question(blocks[index])), start)
    examples = next((end for end in range(question, start, -1) if blocks[end - 1].role == "assistant"), start)
    marked = max((end for end in prompt.marked if examples < end <= question), default=examples)
    long_enough = sum(block.weight for block in blocks[examples:marked] if block.kind != "result") >= _LONG_TEXT
    has_media = any(block.kind == "media" for block in blocks[examples:marked])
    return min(marked if long_enough or has_media else examples, cached)


def lead_in_of(step: Step) -> tuple[list[Block], int]:
    """The lead-in's blocks, and the position after its last whole one."""
    start, end = step.prompt.messages_start, opening_end(step)
    blocks = step.prompt.blocks[start:end]
    for number, block in enumerate(blocks):
        cut = None if block.kind == "media" else _first_live_value(block.text)
        if cut is not None:
            head = [replace(text_block(block.role, block.text[:cut]), label=block.label)] if cut >= _LONG_TEXT else []
            return blocks[:number] + head, start + number
    return blocks, end


_first_live_value = lru_cache(maxsize=256)(first_live_value)


def _is_question(block: Block) -> bool:
    return block.role == "user" and block.kind != "result" and not block.text[:80].lstrip().startswith(_CONTEXT_TAGS)
