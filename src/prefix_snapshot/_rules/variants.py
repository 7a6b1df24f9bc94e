"""Finds and compares static prefixes of different conversations that are nearly the same."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from prefix_snapshot._prefix.prefix import Prefix, PrefixEntry
from prefix_snapshot._text.difference import describe_difference, find_changed_line, trim_common_ends
from prefix_snapshot._text.live_values import classify_change
from prefix_snapshot._text.similarity import estimate_similarity
from prefix_snapshot._text.sketch import SimilarityIndex, make_sketch

_MAX_COMPARED = 12


class SentPrefix(NamedTuple):
    """A static prefix, with the first request that sent it."""

    prefix: Prefix
    source: str
    request: int
    provider: str
    wire_format: str


class PrefixIndex:
    """The distinct static prefixes so far. The first is sketched only once there is a second."""

    def __init__(self) -> None:
        self._uses: list[SentPrefix] = []
        self._index: SimilarityIndex[int] = SimilarityIndex()

    def add(self, use: SentPrefix) -> list[SentPrefix]:
        """Add a prefix, and return the earlier prefixes that resemble it, the latest first."""
        self._uses.append(use)
        if len(self._uses) == 1:
            return []
        if len(self._uses) == 2:
            self._index.add(_sketch_prefix(self._uses[0].prefix), 0)
        features = _sketch_prefix(use.prefix)
        nearest = self._index.find_nearest(features, _MAX_COMPARED)
        self._index.add(features, len(self._uses) - 1)
        return [self._uses[number] for number in sorted(nearest, reverse=True)]


def _sketch_prefix(prefix: Prefix) -> list[Hashable]:
    kind = hash((prefix.model, *(entry.digest for entry in prefix.settings.values())))
    tiers = (tier_text(prefix, tools=tools) for tools in (True, False))
    return [*{kind ^ number for text in tiers if text for number in make_sketch(text)}]


def tier_text(prefix: Prefix, *, tools: bool, start: int = 0) -> str:
    return "\n".join(entry.text or "" for entry in prefix.blocks[start:] if (entry.label == "tool") == tools)


def classify_live_difference(first: Prefix, second: Prefix, appears_in_source: Callable[[str], bool]) -> str | None:
    """Return "clock", "id" or "path" if two prefixes differ only by such a value."""
    if not _comparable(first, second) or len(first.entries) != len(second.entries):
        return None
    kinds = []
    for old, new in list_differing_blocks(first, second):
        before, after = old.text or "", new.text or ""
        if abs(len(before) - len(after)) > 1000 or (len(before) > 1000 and estimate_similarity(before, after) < 0.5):
            return None
        kinds.append(classify_change(*trim_common_ends(before, after)))
        # Two lines that are both written out in the project are two prompts, not one template.
        if kinds[-1] is None or all(
            map(appears_in_source, (find_changed_line(before, after), find_changed_line(after, before)))
        ):
            return None
    return kinds[0] if kinds else None


def _comparable(first: Prefix, second: Prefix) -> bool:
    return first.model == second.model and first.settings == second.settings


def list_differing_blocks(first: Prefix, second: Prefix) -> list[tuple[PrefixEntry, PrefixEntry]]:
    return [(old, new) for old, new in zip(first.blocks, second.blocks, strict=False) if old.digest != new.digest]


def name_other_use(other: SentPrefix, use: SentPrefix) -> str:
    return f"request {other.request}" if other.source == use.source else other.source


def split_tokens_at(prefix: Prefix, changed: PrefixEntry) -> tuple[int, int]:
    """Return the tokens that both variants read from one cache entry, and the tokens after those."""
    blocks = prefix.blocks
    before = blocks[: next(index for index, entry in enumerate(blocks) if entry is changed)]
    marked = any(entry.markers for entry in blocks)
    while marked and before and not before[-1].markers:
        before.pop()
    kept = sum(entry.tokens for entry in before)
    return kept, sum(entry.tokens for entry in blocks) - kept


def describe_variant(other: SentPrefix, use: SentPrefix) -> dict[str, Any]:
    old, new = list_differing_blocks(other.prefix, use.prefix)[0]
    kept, lost = split_tokens_at(use.prefix, new)
    change = describe_difference(old.text, new.text)
    if old.digest in (entry.digest for entry in use.prefix.blocks) and new.digest in (
        entry.digest for entry in other.prefix.blocks
    ):
        change["cause"] = "order"
    return {
        **change,
        "source": use.source,
        "request": use.request,
        "path": new.path,
        "provider": use.provider,
        "model": use.prefix.model,
        "estimated_tokens_kept": kept,
        "estimated_tokens_lost": lost,
        "recurring": True,
    }
