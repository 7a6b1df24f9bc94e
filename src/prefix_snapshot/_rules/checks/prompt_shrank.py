from collections.abc import Iterator, Sequence

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._replay.accounting import measure_shrinkage
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._rules.context import RuleContext
from prefix_snapshot._rules.loss import model_fields
from prefix_snapshot._rules.rule import Rule
from prefix_snapshot._rules.triggers import ALL_REQUESTS

_SCHEMA_FIELDS = ('"parameters"', '"input_schema"', '"inputSchema"', '"parametersJsonSchema"')

RULE = Rule(
    "prompt-shrank",
    "warning",
    "A request only adds to the one before, yet far fewer input tokens are billed.",
    "The server's chat template renders the same start in another way, so its cache does not match.",
    "See whether the template moves the tools or the system text to the last message, or the server cuts the prompt.",
    references=(),
)


@ALL_REQUESTS.check(RULE)
def check(requests: Sequence[SimulatedRequest], context: RuleContext) -> Iterator[tuple[SimulatedRequest, Finding]]:
    for request in requests:
        if (counts := measure_shrinkage(request)) and not _may_shrink(prompt := request.prompt):
            message = "the request only grew, but its billed input fell from {:,} to {:,} tokens".format(*counts)
            yield request, RULE.finding(message, recurring=True, **model_fields(prompt))


def _may_shrink(prompt: Prompt) -> bool:
    """A hosted tool's results count for one request only. The server may also drop thinking, or compact the history."""
    tools = prompt.blocks[: prompt.system_start]
    has_hosted_tool = any(not any(field in tool.text for field in _SCHEMA_FIELDS) for tool in tools)
    is_managed = prompt.previous_response_id or prompt.thread_id or prompt.edits_its_context
    return bool(has_hosted_tool or is_managed or prompt.traits & {"thinking", "compaction", "server tools"})
