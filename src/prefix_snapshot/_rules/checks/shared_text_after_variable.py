from collections.abc import Iterator

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._rules.context import RuleContext
from prefix_snapshot._rules.loss import model_fields
from prefix_snapshot._rules.rule import Rule
from prefix_snapshot._rules.triggers import FIRST_REQUEST
from prefix_snapshot._text import common_prefix_length
from prefix_snapshot._text.difference import LIVE_CAUSES, describe_difference
from prefix_snapshot._text.sketch import SimilarityIndex, make_sketch

_ANCHOR = 64

RULE = Rule(
    "shared-text-after-variable",
    "warning",
    "Requests share a long text, but only after a short one that differs.",
    "A cache matches from the start, so all that follows the first difference is paid for again.",
    "Send the shared text first, with a marker at its end, and what differs after it.",
    subject=lambda request, finding: (request.prompt.model, finding.path),
)


class RequestsWithSharedText(set[SimulatedRequest]):
    """The requests whose long text another request has too."""


class _LongTexts:
    """The long texts of earlier first requests. The first request's are sketched only once there is a second."""

    def __init__(self) -> None:
        self.index: SimilarityIndex[tuple[SimulatedRequest, int]] = SimilarityIndex()
        self.waiting: list[tuple[SimulatedRequest, int]] | None = None


@FIRST_REQUEST.check(RULE)
def check(request: SimulatedRequest, context: RuleContext) -> Iterator[Finding]:
    prompt = request.prompt
    min_tokens = max(prompt.policy.minimum, 1024)
    if request.predicted.total - request.predicted.read < min_tokens:
        return
    unread = enumerate(prompt.blocks[request.matched_blocks :], request.matched_blocks)
    places = [index for index, block in unread if block.kind == "text" and prompt.tokens_of(block) >= min_tokens]
    texts = context.memory(_LongTexts)
    if texts.waiting is None:
        texts.waiting = [(request, index) for index in places]
        return
    while texts.waiting:
        earlier, index = texts.waiting.pop()
        texts.index.add(make_sketch(earlier.shared_prompt.blocks[index].text), (earlier, index))
    findings: list[Finding] = []
    for index in places:
        features = make_sketch(prompt.blocks[index].text)
        for earlier, other in texts.index.find_nearest(features, 2):
            if stranded := [*_report_stranded_text(request, index, earlier, other, min_tokens)]:
                context.memory(RequestsWithSharedText).update((earlier, request))
                findings += stranded
        texts.index.add(features, (request, index))
    # A live value in the static prefix has a rule of its own.
    in_static = request.matched_blocks < request.static.end and all(index < prompt.messages_start for index in places)
    yield from (finding for finding in findings[:1] if not (in_static and finding.cause in LIVE_CAUSES))


def _report_stranded_text(
    request: SimulatedRequest, index: int, earlier: SimulatedRequest, other: int, min_tokens: int
) -> Iterator[Finding]:
    new, old = request.prompt, earlier.shared_prompt
    fork, characters = new.common_prefix(old)
    if new.model != old.model or not (new.system_start <= fork <= index and old.system_start <= fork <= other):
        return
    text = new.blocks[index].text
    start, end = _find_common_run(text, old.blocks[other].text)
    tokens = new.tokens_before(index, end) - new.tokens_before(index, start)
    variable = new.tokens_before(index, start) - new.tokens_before(fork, characters)
    # A reply or a tool result in between cannot be moved behind the shared text.
    movable = all(block.kind == "text" and block.role != "assistant" for block in new.blocks[fork:index])
    if (
        tokens >= min_tokens
        and (fork < index or start > characters or fork < other)
        and variable <= tokens / 2
        and movable
    ):
        yield RULE.finding(
            f"~{tokens:,} tokens shared with request {earlier.number} come after a short text that differs",
            path=new.path(fork),
            estimated_tokens_lost=tokens,
            recurring=True,
            **describe_difference(old.blocks[fork].readable_text(), new.blocks[fork].readable_text()),
            **model_fields(new),
        )


def _find_common_run(text: str, other: str) -> tuple[int, int]:
    """Return the span of the longest part of a text that the other has too. It is sought from a few points only."""
    runs = [(0, 0)]
    for at in range(len(text) // 4, len(text) - _ANCHOR, len(text) // 4):
        # In a text that repeats itself, the right match is as far from the end.
        places = {other.find(text[at : at + _ANCHOR]), max(at + len(other) - len(text), 0)} - {-1}
        runs += [
            (
                at - common_prefix_length(text[:at][::-1], other[:to][::-1]),
                at + common_prefix_length(text[at:], other[to:]),
            )
            for to in sorted(places)
        ]
    return max(runs, key=lambda run: run[1] - run[0])
