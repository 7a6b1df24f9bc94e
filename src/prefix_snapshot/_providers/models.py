"""What each model's cache does, as the providers documented it on `AS_OF`.

Sources:
- Anthropic: https://platform.claude.com/docs/en/build-with-claude/prompt-caching, and /effort beside it
- OpenAI: https://developers.openai.com/api/docs/guides/prompt-caching
- Gemini: https://ai.google.dev/gemini-api/docs/caching
- Bedrock: https://docs.aws.amazon.com/bedrock/latest/userguide/prompt-caching.html
- DeepSeek: https://api-docs.deepseek.com/guides/kv_cache

The policy's class, `instructions_cached` and the defaults decide what a snapshot holds. To change one of them for a
model id that already works is to change the hash recipe.
"""

import re
from functools import lru_cache
from math import inf

from prefix_snapshot._providers import tokenizers
from prefix_snapshot._providers.marker_policy import FiveMinutePolicy, MarkerPolicy, NovaPolicy
from prefix_snapshot._providers.message_end_policy import MessageEndPolicy
from prefix_snapshot._providers.policy import Policy, WholeRequestPolicy
from prefix_snapshot._providers.routes import Platform

AS_OF = "2026-12-25"
DAY = 24 * 3600.0
IN_MEMORY_SECONDS = 600.0
_UNNUMBERED = 9.0
"""The version of a Claude id that has none, such as Mythos Preview."""

# Minimum tokens and default effort.
_CLAUDE: dict[tuple[str, float], tuple[int, str | None]] = {
    ("fable", 5): (512, "high"),
    ("fable", 5.1): (512, "high"),
    ("fable", 5.2): (512, "high"),
    ("mythos", 5): (512, "high"),
    ("mythos", 5.1): (512, None),
    ("mythos", 5.2): (512, "high"),
    ("mythos", _UNNUMBERED): (2048, None),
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
    ("haiku", 3.5): (2048, None),
    ("haiku", 4.5): (4096, None),
    ("haiku", 5.5): (512, "medium"),
}
_UNLISTED_CLAUDE_EFFORT = {("sonnet", 5.6): "medium"}
_BINDING_SINCE = {"fable": (5.1, 5.2), "mythos": (5.1, 5.1), "opus": (5.5, 5.6), "sonnet": (5.5, 6), "haiku": (5.5, 6)}
_NEWEST_GPT = 6.3
_CLAUDE_ID = re.compile(r"claude-(?:([a-z]+)-)?(\d)(?:[-.](\d)(?!\d))?(?:-([a-z]+))?")
_GPT_ID = re.compile(r"gpt-(\d)(?:\.(\d))?|(?:^|[/.:])o\d(?:-|$)")
_GEMINI_ID = re.compile(r"gemini-(\d)(?:\.\d)?")
_LONGER_ON_VERTEX = re.compile(r"gemini-(?:3-flash-preview|3\.1-pro-preview|3\.[78]-flash(?!-lite))")

UNKNOWN_WITH_MARKERS = MarkerPolicy(
    "other", 512, tokenizers.OTHER_WITH_MARKERS, drops_old_thinking=False, assumed_rules="the newest Claude"
)
UNKNOWN_AUTOMATIC = Policy("other", 1024, tokenizers.OTHER, step=128, assumed_rules="an automatic prefix cache")


@lru_cache(maxsize=1024)
def policy_for(model: str, unknown: Policy, platform: Platform = "direct") -> Policy:
    """The model's name decides, not the host or the wire format: gateways serve any model in any format."""
    name = model.lower()
    if "claude" in name:
        return _claude(name, platform)
    if gpt := _GPT_ID.search(name):
        return _gpt(name, float(f"{gpt[1] or 4}.{gpt[2] or 0}"), platform)
    if "gemini" in name:
        generation = _GEMINI_ID.search(name)
        assumed = None if generation and generation[1] in "234" else "the newest Gemini"
        minimum = 2048 if generation and generation[1] == "2" else 4096
        if (platform == "vertex" or name.startswith("vertex")) and _LONGER_ON_VERTEX.search(name):
            minimum = 6144
        return Policy(
            "google",
            minimum,
            tokenizers.gemini(float(generation[0][7:]) if generation else 9),
            lifetime=DAY,
            assumed_rules=assumed,
        )
    if "deepseek" in name:
        return WholeRequestPolicy("deepseek", 0, tokenizers.DEEPSEEK)
    if "glm" in name:
        return Policy("other", 0, tokenizers.OTHER)
    if "amazon.nova" in name:
        return NovaPolicy("bedrock", 1024, tokenizers.NOVA, lifetime=300.0)
    return unknown


def _claude(name: str, platform: Platform) -> Policy:
    match = _CLAUDE_ID.search(name)
    family = (match[1] or match[4] or "") if match else "mythos" if "mythos-preview" in name else ""
    version = float(f"{match[2]}.{match[3] or 0}") if match else _UNNUMBERED
    unlisted = (512 if version >= 5 else 1024, _UNLISTED_CLAUDE_EFFORT.get((family, version)))
    minimum, effort = _CLAUDE.get((family, version), unlisted)
    on_bedrock = "anthropic.claude" in name or platform == "bedrock"
    if (family, version) == ("opus", 4.7) and on_bedrock:
        minimum = 4096
    # From the first version on the check depends on the account, and from the second it runs for all.
    may_bind, binds = _BINDING_SINCE.get(family, (5.5, 5.6)) if match else (inf, inf)
    nearest = "the newest Claude" if version >= 5 else "Claude Sonnet 4"
    return (FiveMinutePolicy if on_bedrock and version < 4.5 else MarkerPolicy)(
        "anthropic",
        minimum,
        tokenizers.claude(family, version),
        lifetime=300.0,
        drops_old_thinking=version <= (4.1 if family == "opus" else 4.5),
        binds_thinking=version >= binds,
        can_bind_thinking=version >= may_bind,
        default_effort=effort,
        default_thinking="adaptive" if version >= 5 else "disabled",
        assumed_rules=None if (family, version) in _CLAUDE else nearest,
    )


def _gpt(name: str, version: float, platform: Platform) -> Policy:
    if version < 5.6:
        lifetime = IN_MEMORY_SECONDS if platform == "azure" and version < 5.5 else DAY
        return Policy("openai", 1024, tokenizers.gpt(name), step=2048 if version == 5.5 else 128, lifetime=lifetime)
    return MessageEndPolicy(
        "openai",
        1024,
        tokenizers.gpt(name),
        lifetime=1800.0,
        drops_old_thinking=False,
        instructions_cached=version < 6.2,
        assumed_rules="the newest GPT" if version > _NEWEST_GPT else None,
    )
