from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, takewhile

from prefix_snapshot._core.bill import USUAL_RATIOS
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._providers.prompt import MESSAGES
from prefix_snapshot._replay.prices import prices_for
from prefix_snapshot._rules.pair import RequestPair
from prefix_snapshot._rules.rule import DECLARE, Rule, per_conversation
from prefix_snapshot._rules.triggers import PREFIX_BROKEN

RULE = Rule(
    "messages-changed",
    "error",
    "Cached history was edited, reordered or dropped.",
    "History is read up to the first changed block. All that follows is billed again.",
    f"Send earlier turns exactly as they were first sent. Shorten a history rarely, and in one piece.\n{DECLARE}",
    subject=per_conversation,
    order=5,
)


@PREFIX_BROKEN.check(RULE)
def check(pair: RequestPair) -> Iterator[Finding]:
    if pair.messages is None:
        return
    index = pair.old.messages_start + pair.messages
    if pair.is_bound or not (_only_final_message_replaced(pair, index) or _is_another_attempt(pair, index)):
        finding = pair.report_change(RULE, "the history differs", MESSAGES, pair.messages)
        is_explained = finding.path and not pair.is_bound
        yield replace(finding, fix=_advise_on_window(pair)) if is_explained and _window_slid(pair, index) else finding


def _window_slid(pair: RequestPair, index: int) -> bool:
    """Whether the oldest messages were dropped, and the others are still there."""
    old = [block.fingerprint for block in pair.old.blocks[index : pair.old.last_message_start]]
    new = [block.fingerprint for block in pair.new.blocks[index + pair.new.messages_start - pair.old.messages_start :]]
    return any(old[start:] == new[: len(old) - start] for start in range(1, len(old)) if [old[start]] == new[:1])


def _advise_on_window(pair: RequestPair) -> str:
    """Trimming in batches reads one and a half windows a turn on average, and writes two in each round."""
    prices = prices_for(pair.child.query_price(0)) or USUAL_RATIOS
    roles = [role for role, _ in groupby(block.role for block in pair.new.blocks[pair.new.messages_start :])]
    turns = roles.count("user")
    if 1.5 * prices.read + 2 * (prices.write - prices.read) / max(turns, 1) < prices.uncached:
        return (
            f"A sliding window is never read. Trim in batches: see prefix_snapshot.layout.trim_in_batches.\n{DECLARE}"
        )
    markers = " Put no marker on its messages." * pair.new.policy.has_breakpoints
    return f"At this model's prices, caching so short a sliding window does not pay.{markers}\n{DECLARE}"


def _only_final_message_replaced(pair: RequestPair, index: int) -> bool:
    """Whether only a trailing reminder or the last question changed, and the history before it is still read."""
    old, start = pair.old, pair.old.messages_start
    if index < old.last_message_start or any(block.kind == "result" for block in old.blocks[index:]):
        return False
    return (
        (old.last_message_start == start and not _returns_without_its_end(pair))
        or not old.policy.has_breakpoints
        or pair.child.matched_blocks > pair.new.messages_start
        or any(start < point.position <= index for point in pair.parent.breakpoints)
    )


def _returns_without_its_end(pair: RequestPair) -> bool:
    """Whether the first question comes back without its last part, and a reply follows it."""
    asked = "".join(block.text for block in pair.old.blocks[pair.old.messages_start :])
    history = pair.new.blocks[pair.new.messages_start :]
    question = [*takewhile(lambda block: block.role != "assistant", history)]
    kept = "".join(block.text for block in question)
    return 0 < len(question) < len(history) and len(kept) < len(asked.rstrip()) and asked.startswith(kept)


def _is_another_attempt(pair: RequestPair, index: int) -> bool:
    """Whether the two are retries or parallel samples: both go on from one question, each with one reply of its own."""
    offset = pair.new.messages_start - pair.old.messages_start
    rests = pair.old.blocks[index:], pair.new.blocks[index + offset :]
    for rest in rests:
        if [role for role, _ in groupby(block.role for block in rest)] not in (["assistant"], ["assistant", "user"]):
            return False
    replies = ({block.fingerprint for block in rest if block.role == "assistant"} - {0} for rest in rests)
    return pair.old.blocks[index - 1].role == "user" and set.isdisjoint(*replies)
