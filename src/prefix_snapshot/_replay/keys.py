"""The keys under which a cache holds a request's entries."""

from functools import lru_cache

from xxhash import xxh3_64_intdigest

from prefix_snapshot._providers.prompt import DIGEST_SIZE, MESSAGES, SYSTEM, TOOLS, Prompt
from prefix_snapshot._providers.settings import Setting
from prefix_snapshot._text import to_utf8


class CacheKeys(dict[int, int]):
    """By position: a hash of the model, the settings in force and the blocks before it, computed when needed."""

    __slots__ = ("_prompt", "_seeds_by_tier")

    def __init__(self, prompt: Prompt) -> None:
        self._prompt = prompt
        self._seeds_by_tier = _hash_settings(prompt.model, *prompt.effective_settings().items())

    def __missing__(self, position: int) -> int:
        prompt = self._prompt
        seed = self._seeds_by_tier[(position > prompt.system_start) + (position > prompt.messages_start)]
        key = self[position] = xxh3_64_intdigest(prompt.digests[: position * DIGEST_SIZE], seed)
        return key


@lru_cache(maxsize=256)
def _hash_settings(model: str, *settings: tuple[str, Setting]) -> list[int]:
    tiers = [model, "", ""]
    for name, setting in sorted(settings):
        if setting.in_key:
            tiers[setting.tier] += f"\0{name}\0{setting.value}"
    return [xxh3_64_intdigest(to_utf8("".join(tiers[: tier + 1]))) for tier in (TOOLS, SYSTEM, MESSAGES)]
