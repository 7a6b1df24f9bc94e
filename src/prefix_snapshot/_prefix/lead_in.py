"""The cached messages that conversations start from: few-shot examples, or a document ahead of the question."""

from collections import defaultdict
from collections.abc import Iterable

from prefix_snapshot._prefix.recipe import BlockPart, make_part
from prefix_snapshot._providers.blocks import Block
from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._text import common_prefix_length

_CONTEXT_TAGS = ("<system-reminder>", "<dynamic_context>")
LONG_TEXT = 500
MIN_TEMPLATE_LENGTH = 2000


def cached_messages_end(request: SimulatedRequest) -> int:
    """Return where the messages that a snapshot covers end.

    Where the provider caches by itself, the final message does not count unless it has a marker.
    """
    prompt = request.prompt
    if prompt.policy.needs_markers or not request.breakpoints or request.breakpoints[-1].explicit:
        return max(request.cached_end, prompt.messages_start)
    return max([prompt.last_message_start, *(point.position for point in request.breakpoints if point.explicit)])


def lead_in_end(request: SimulatedRequest) -> int:
    """Return the position after the lead-in: the examples, and a long text that is marked ahead of the question."""
    prompt, blocks = request.prompt, request.prompt.blocks
    start, cached = prompt.messages_start, cached_messages_end(request)
    if cached <= start:
        return start
    question, examples = _find_last_question(prompt), find_examples_end(prompt)
    marked = max((end for end in prompt.marker_positions if examples < end <= question), default=examples)
    long_enough = sum(block.weight for block in blocks[examples:marked] if block.kind != "result") >= LONG_TEXT
    has_media = any(block.kind == "media" for block in blocks[examples:marked])
    return min(marked if long_enough or has_media else examples, cached)


def find_examples_end(prompt: Prompt) -> int:
    """Return the position after the last reply ahead of the final question."""
    ends = range(_find_last_question(prompt), prompt.messages_start, -1)
    return next((end for end in ends if prompt.blocks[end - 1].role == "assistant"), prompt.messages_start)


def _find_last_question(prompt: Prompt) -> int:
    positions = range(len(prompt.blocks) - 1, prompt.messages_start, -1)
    return next((index for index in positions if _is_question(prompt.blocks[index])), prompt.messages_start)


def template_key(request: SimulatedRequest) -> tuple[bytes, str] | None:
    """Return a key that is equal for requests whose final message opens with the same long, cached text."""
    prompt, index = request.prompt, request.prompt.last_message_start
    if index >= len(prompt.blocks) or len(prompt.blocks[index].text) < MIN_TEMPLATE_LENGTH or prompt.approximate:
        return None
    if cached_messages_end(request) == index < request.cached_end and _is_question(prompt.blocks[index]):
        return prompt.digests_between(0, index), prompt.blocks[index].text[:MIN_TEMPLATE_LENGTH]
    return None


def find_templates(first_requests: Iterable[SimulatedRequest]) -> dict[SimulatedRequest, BlockPart]:
    """Return the start that the final messages of different requests share, without the line in which they differ."""
    groups = defaultdict(list)
    for request in first_requests:
        if key := template_key(request):
            groups[key].append(request)
    templates: dict[SimulatedRequest, BlockPart] = {}
    for requests in groups.values():
        if len({request.prompt.digests for request in requests}) > 1:
            blocks = [request.prompt.blocks[request.prompt.last_message_start] for request in requests]
            shared = blocks[0].text[: min(common_prefix_length(blocks[0].text, block.text) for block in blocks)]
            if any(block.text != shared for block in blocks):
                shared = shared[: (shared.rfind("\n", LONG_TEXT) + 1) or (shared.rfind(" ") + 1) or None]
            templates |= dict.fromkeys(requests, make_part(blocks[0], shared))
    return templates


def _is_question(block: Block) -> bool:
    return block.role == "user" and block.kind != "result" and not block.text[:80].lstrip().startswith(_CONTEXT_TAGS)
