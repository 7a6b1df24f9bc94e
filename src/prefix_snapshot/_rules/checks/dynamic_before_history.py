from collections.abc import Iterator, Sequence

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._providers.prompt import SYSTEM
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._rules.clock import find_current_minute
from prefix_snapshot._rules.context import RuleContext
from prefix_snapshot._rules.loss import loss_fields_from
from prefix_snapshot._rules.pair import RequestPair
from prefix_snapshot._rules.rule import Rule, per_conversation
from prefix_snapshot._rules.triggers import ALL_REQUESTS, PREFIX_BROKEN
from prefix_snapshot._text.difference import describe_value

RULE = Rule(
    "dynamic-before-history",
    "warning",
    "The dynamic region of the system text changes within a conversation that caches its messages.",
    "The static prefix is still read. The history lies behind the changed text, so it is written on every turn.",
    "Keep the region fixed for a conversation, or move it behind the last marker:\n"
    "see prefix_snapshot.layout.with_dynamic_context.",
    subject=per_conversation,
    order=3,
)


@PREFIX_BROKEN.check(RULE)
def check(pair: RequestPair) -> Iterator[Finding]:
    if pair.system is not None and not (pair.static_changed or pair.is_bound):
        yield pair.report_change(RULE, "the dynamic region differs", SYSTEM, pair.system)


@ALL_REQUESTS.check(RULE)
def check_for_time_of_day(
    requests: Sequence[SimulatedRequest], context: RuleContext
) -> Iterator[tuple[SimulatedRequest, Finding]]:
    """A test's turns fall within one minute, and a person's do not."""
    checked = set()
    for request in requests:
        parent, prompt = request.parent, request.shared_prompt
        if not (parent and request.sent_at and request.extends_parent and parent.cached_end > prompt.messages_start):
            continue
        for index in range(request.static.end, prompt.messages_start) if request.conversation not in checked else ():
            text = prompt.blocks[index].readable_text()
            if span := find_current_minute(text, int(request.sent_at), context.appears_in_source):
                message = "the dynamic region holds the time of day, ahead of cached messages"
                details = describe_value(text, *span) | loss_fields_from(parent, index)
                yield request, RULE.finding(message, path=prompt.path(index), cause="clock", recurring=True, **details)
                break
        checked.add(request.conversation)
