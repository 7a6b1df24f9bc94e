"""The steps that an agent's sample suggests. Only a replay tells which of them pay."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from prefix_snapshot._core.exchange import Json
from prefix_snapshot._plan.rewriting import describe_messages
from prefix_snapshot._plan.steps import MARK, MOVE, SORT, TRIM, TTL_1H, TTL_5M, Step
from prefix_snapshot._plan.variable_lines import VariableText
from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._text import join_words, pluralize
from prefix_snapshot.layout._blocks import is_context

_USUAL_SHARE = 0.8


class MarkerPlaces(NamedTuple):
    """The arguments of `place_markers` that the requests call for."""

    system_blocks: int | None
    shared_blocks: int
    skip_last: int


def suggest_move(texts: Sequence[VariableText], *, all_to_the_end: bool = False) -> Step | None:
    lasting = [text for text in texts if text.holds_for_conversation and not all_to_the_end]
    trailing = [text for text in texts if text not in lasting]
    arguments, parts = [], []
    for name, group, where in (
        ("per_request", trailing, "behind the last message"),
        ("per_conversation", lasting, "to the end of the system text"),
    ):
        if group:
            arguments.append((name, tuple(pattern for text in group for pattern in text.patterns)))
            parts.append(f"""{join_words(f'"{text.shown}"' for text in group)} {where}""")
    return Step(MOVE, tuple(arguments), f"Move {', and '.join(parts)}.", texts[0].path) if texts else None


def suggest_sort(prompts: Sequence[Prompt]) -> Step | None:
    orders = {tuple(block.digest for block in prompt.blocks[: prompt.system_start]) for prompt in prompts}
    is_shuffled = len(orders) > len({frozenset(order) for order in orders})
    return Step(SORT, (), "Send the tools in one order.", "tools") if is_shuffled else None


def suggest_trim(bodies: dict[SimulatedRequest, Json]) -> Step | None:
    """A window slides where a request lacks messages that its parent had, and has the parent's later ones."""
    histories = {request: describe_messages(body) for request, body in bodies.items()}
    slides: list[tuple[int, int]] = []
    for request, new in histories.items():
        if request.parent and (old := histories.get(request.parent, [])[:-1]):
            pinned = next(
                (index for index, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), len(old)
            )
            if any(old[start:] == new[pinned : pinned + len(old) - start] for start in range(pinned + 1, len(old))):
                slides.append((pinned, len(new)))
    if len(slides) < 2:
        return None
    pinned = min(pinned for pinned, _ in slides)
    window = max(length for _, length in slides) - pinned
    summary = (
        f"Replace the sliding window: pass the whole history, and let it grow from {window} to {2 * window} messages."
    )
    return Step(TRIM, (("window", window), *([("keep_first", pinned)] if pinned else [])), summary, "messages")


def suggest_markers(places: MarkerPlaces, has_turns: bool) -> list[Step]:
    """Return the ways to place markers: on all that repeats, on the shared start alone, and on nothing."""
    shared = [("system_blocks", places.system_blocks)] * (places.system_blocks is not None)
    shared += [("shared_blocks", places.shared_blocks)] * bool(places.shared_blocks)
    what = "the static prefix" + (
        f" and the {pluralize(places.shared_blocks, 'message block')} that all requests share"
        if places.shared_blocks
        else ""
    )
    skipped = [("skip_last", places.skip_last)] * bool(places.skip_last)
    steps = [
        Step(MARK, (*shared, *skipped), f"Mark {what}, and the newest message that the next request sends again."),
        Step(MARK, (("history", False), *shared), f"Mark only {what}. The other messages are not read again."),
        Step(MARK, (("static", False), ("history", False)), "Send no markers. What they write is not read again."),
    ]
    return steps if has_turns else steps[1:]


def suggest_lifetimes(prompts: Sequence[Prompt], has_long_pause: bool) -> list[Step]:
    if prompts[0].policy.long_ttl != "1h":
        return []
    used = {ttl for prompt in prompts for _, ttl in prompt.markers()} | {prompt.automatic for prompt in prompts}
    steps = [Step(TTL_1H, (("ttl", "1h"),), "Give the markers a lifetime of one hour.")] * has_long_pause
    return steps + [Step(TTL_5M, (("ttl", "5m"),), "Give the markers the default lifetime of five minutes.")] * (
        "1h" in used
    )


def find_marker_places(prompts: dict[SimulatedRequest, Prompt]) -> MarkerPlaces:
    """Takes each request's prompt as the other steps leave it."""
    openers = [*{request.conversation: prompt for request, prompt in reversed(prompts.items())}.values()]
    systems = [
        [block.digest for block in prompt.blocks[prompt.system_start : prompt.messages_start]] for prompt in openers
    ]
    static = _count_usual_blocks(systems)
    is_default = all(
        all(is_context(block.text) for block in prompt.blocks[prompt.system_start + static : prompt.messages_start])
        for prompt in openers
    )
    openings = [[block.digest for block in prompt.blocks[prompt.messages_start : -1]] for prompt in openers]
    shared = (
        _count_usual_blocks(openings) if len(openers) > 1 and all(len(system) == static for system in systems) else 0
    )

    tails: Counter[int] = Counter()
    for request, prompt in prompts.items():
        if request.parent and (old := prompts.get(request.parent)):
            resent = {block.digest for block in prompt.blocks[prompt.messages_start :]}
            own = old.blocks[old.messages_start :][::-1]
            tails[next((count for count, block in enumerate(own) if block.digest in resent), 0)] += 1
    return MarkerPlaces(None if is_default else static, shared, tails.most_common(1)[0][0] if tails else 0)


def _count_usual_blocks(lists: list[list[bytes]]) -> int:
    """Return how many blocks most of the lists start with."""
    length = 0
    while starts := Counter(tuple(digests[: length + 1]) for digests in lists if len(digests) > length):
        # Two versions, as around a deploy, are each still shared.
        usual = sum(count for _, count in starts.most_common(2) if count > 1 or len(lists) == 1)
        if usual < _USUAL_SHARE * len(lists):
            break
        length += 1
    return length
