from collections.abc import Iterator

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._rules.pair import RequestPair
from prefix_snapshot._rules.rule import DECLARE, Rule, per_conversation
from prefix_snapshot._rules.triggers import HISTORY_MOVED
from prefix_snapshot._text.similarity import are_unrelated

RULE = Rule(
    "side-call-uncached",
    "warning",
    "Cached history is sent under a wholly different prompt, without any tool, or through another API.",
    "A hand-off or a summariser with a prefix of its own pays for the whole history again.",
    f"Keep the conversation's tools and system text, and append the new task as a message.\n{DECLARE}",
    subject=per_conversation,
    order=1,
)


@HISTORY_MOVED.check(RULE)
def check(pair: RequestPair) -> Iterator[Finding]:
    old, new, tools_differ = pair.old, pair.new, pair.tools is not None
    if old.wire_format != new.wire_format and (tools_differ or old.settings != new.settings):
        how = "through another API"
    elif tools_differ and (not new.system_start or _resumes_tools(pair)):
        how = "with the tools back" if new.system_start else "without any tool"
    elif pair.system is not None and are_unrelated(_system_text(old), _system_text(new)):
        how = "under a different prompt"
    else:
        return
    path = new.path(0 if tools_differ else new.system_start)
    yield RULE.finding(
        f"history from {pair.earlier} is sent {how}", path=path, **pair.describe_loss(old.messages_start)
    )


def _resumes_tools(pair: RequestPair) -> bool:
    ancestor: SimulatedRequest | None = pair.parent
    while ancestor and not ancestor.shared_prompt.system_start:
        ancestor = ancestor.parent
    return bool(
        ancestor and ancestor is not pair.parent and _tool_digests(ancestor.shared_prompt) == _tool_digests(pair.new)
    )


def _tool_digests(prompt: Prompt) -> bytes:
    return prompt.digests_between(0, prompt.system_start)


def _system_text(prompt: Prompt) -> str:
    return "\n".join(block.text for block in prompt.blocks[prompt.system_start : prompt.messages_start])
