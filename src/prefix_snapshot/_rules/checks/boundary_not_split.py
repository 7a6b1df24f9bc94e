from collections.abc import Iterator

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._prefix.static import last_system_marker
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._rules.context import RuleContext
from prefix_snapshot._rules.loss import loss_fields_from
from prefix_snapshot._rules.rule import Rule
from prefix_snapshot._rules.triggers import NEW_PREFIX
from prefix_snapshot._text.difference import describe_value

RULE = Rule(
    "boundary-not-split",
    "error",
    "A boundary and dynamic text lie inside a marked system block.",
    "The provider knows nothing of the boundary. The entry ends at the marker, and includes the dynamic text.",
    "Split the text there and mark only the first half: see prefix_snapshot.layout.split_system.",
    needs_markers=True,
)


@NEW_PREFIX.check(RULE)
def check(request: SimulatedRequest, context: RuleContext) -> Iterator[Finding]:
    prompt = request.prompt
    marked_until = last_system_marker(prompt)
    boundary = context.boundaries.first(prompt, marked_until)
    if boundary is None or prompt.policy.reads_within_blocks:
        return
    block = prompt.blocks[boundary.block]
    if boundary.block + 1 < marked_until or block.text[boundary.end :].strip():
        readable = block.readable_text()
        start = max(readable.find(block.text[boundary.start : boundary.end], max(boundary.start - 200, 0)), 0)
        yield RULE.finding(
            "the marked system text goes on past the boundary",
            path=prompt.path(boundary.block),
            recurring=True,
            **describe_value(readable, start, start + boundary.end - boundary.start),
            **loss_fields_from(request, boundary.block),
        )
