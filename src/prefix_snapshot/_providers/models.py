"""What each model's cache does, as the providers documented it on `AS_OF`.

Sources:
- Anthropic: https://platform.claude.com/docs/en/build-with-claude/prompt-caching, and /effort beside it
- OpenAI: https://developers.openai.com/api/docs/guides/prompt-caching
- Gemini: https://ai.google.dev/gemini-api/docs/caching
- Bedrock: https://docs.aws.amazon.com/bedrock/latest/userguide/prompt-caching.html
- DeepSeek: https://api-docs.deepseek.com/guides/kv_cache

`scheme`, `instructions_cached` and the defaults decide what a snapshot holds. To change one of them for a model id
that already works is to change the hash recipe.
"""

import re
from enum import Enum
from functools import lru_cache
from typing import NamedTuple

AS_OF = "2026-12-25"


class Scheme(Enum):
    MARKERS = "entries only at markers, found within a lookback window"
    MESSAGE_ENDS = "entries at markers and at the end of the last message"
    INTERVALS = "any shared start is read, in steps"
    UNITS = "whole requests are read, and a shared start once it was seen twice"


class Limits(NamedTuple):
    provider: str
    scheme: Scheme
    minimum: int
    bytes_per_token: float
    step: int = 1
    tool_preamble: int = 0
    """Tokens that the provider adds when there are tools."""
    drops_old_thinking: bool = True
    instructions_cached: bool = True
    default_effort: str | None = None
    default_thinking: str = "disabled"
    assumed: str | None = None
    """For a model that is not listed: whose rules it gets."""


# Minimum tokens and default effort.
_CLAUDE: dict[tuple[str, float], tuple[int, str | None]] = {
    ("fable", 5): (512, "high"),
    ("fable", 5.1): (512, "high"),
    ("fable", 5.2): (512, "high"),
    ("mythos", 5): (512, "high"),
    ("mythos", 5.1): (512, None),
    ("mythos", 5.2): (512, None),
    ("opus", 4): (1024, None),
    ("opus", 4.1): (1024, None),
    ("opus", 4.5): (4096, "high"),
    ("opus", 4.6): (4096, "high"),
    ("opus", 4.7): (2048, "high"),
    ("opus", 4.8): (1024, "high"),
    ("opus", 5): (512, "high"),
    ("opus", 5.5): (512, "medium"),
    ("sonnet", 4): (1024, None),
    ("sonnet", 4.5): (1024, None),
    ("sonnet", 4.6): (1024, "high"),
    ("sonnet", 5): (1024, "high"),
    ("sonnet", 5.5): (512, "high"),
    ("haiku", 4.5): (4096, None),
    ("haiku", 5.5): (512, "medium"),
}
_UNLISTED_CLAUDE_EFFORT = {("sonnet", 5.6): "medium"}
_NEWEST_GPT = 6.3
_CLAUDE_ID = re.compile(r"claude-(?:([a-z]+)-)?(\d)(?:[-.](\d)(?!\d))?(?:-([a-z]+))?")
_GPT_ID = re.compile(r"gpt-(\d)(?:\.(\d))?|(?:^|[/.:])o\d(?:-|$)")
_GEMINI_ID = re.compile(r"gemini-(\d)")

UNKNOWN_WITH_MARKERS = Limits("other", Scheme.MARKERS, 512, 4.0, drops_old_thinking=False, assumed="the newest Claude")
UNKNOWN_AUTOMATIC = Limits("other", Scheme.INTERVALS, 1024, 4.6, step=128, assumed="an automatic prefix cache")


@lru_cache(maxsize=256)
def limits_of(model: str, unknown: Limits) -> Limits:
    """The model's name decides, not the host or the wire format: gateways serve any model in any format."""
    name = model.lower()
    if "claude" in name:
        return _claude(name)
    if gpt := _GPT_ID.search(name):
        return _gpt(float(f"{gpt[1] or 4}.{gpt[2] or 0}"))
    if "gemini" in name:
        generation = _GEMINI_ID.search(name)
        assumed = None if generation and generation[1] in "234" else "the newest Gemini"
        minimum = 2048 if generation and generation[1] == "2" else 4096
        return Limits("google", Scheme.INTERVALS, minimum, 4.6, assumed=assumed)
    if "deepseek" in name:
        return Limits("deepseek", Scheme.UNITS, 0, 4.2)
    if "glm" in name:
        return Limits("other", Scheme.INTERVALS, 0, 4.6)
    if "amazon.nova" in name:
        return Limits("bedrock", Scheme.MARKERS, 1024, 4.6, tool_preamble=300)
    return unknown


def _claude(name: str) -> Limits:
    match = _CLAUDE_ID.search(name)
    family, version = (match[1] or match[4] or "", float(f"{match[2]}.{match[3] or 0}")) if match else ("", 9.0)
    unlisted = (512 if version >= 5 else 1024, _UNLISTED_CLAUDE_EFFORT.get((family, version)))
    minimum, effort = _CLAUDE.get((family, version), unlisted)
    if (family, version) == ("opus", 4.7) and "anthropic.claude" in name:
        minimum = 4096  # Bedrock's own figure
    nearest = "the newest Claude" if version >= 5 else "Claude Sonnet 4"
    return Limits(
        "anthropic",
        Scheme.MARKERS,
        minimum,
        bytes_per_token=3.3 if version >= 4.7 else 4.4,
        tool_preamble=300 if version >= 4.7 else 500,
        drops_old_thinking=version <= (4.1 if family == "opus" else 4.5),
        default_effort=effort,
        default_thinking="adaptive" if version >= 5 else "disabled",
        assumed=None if (family, version) in _CLAUDE else nearest,
    )


def _gpt(version: float) -> Limits:
    if version < 5.6:
        return Limits("openai", Scheme.INTERVALS, 1024, 4.8, step=2048 if version == 5.5 else 128)
    return Limits(
        "openai",
        Scheme.MESSAGE_ENDS,
        1024,
        4.8,
        drops_old_thinking=False,
        instructions_cached=version < 6.2,
        assumed="the newest GPT" if version > _NEWEST_GPT else None,
    )
