"""Builds the finding for a changed prefix: its edits, and what the change keeps and loses of the cache.

It goes by what a store holds and never by a request, so that a test run and the gate give the same finding and price.
"""

from collections.abc import Mapping
from typing import Any

from prefix_snapshot._core.bill import Bill
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._prefix.prefix import Prefix, PrefixEntry, text_digest
from prefix_snapshot._prefix.record import UNCACHED, Conversation, messages_of
from prefix_snapshot._providers.policy import LONG_TTLS
from prefix_snapshot._providers.prompt import MESSAGES, TIER_NAMES, Prompt
from prefix_snapshot._providers.setting_tiers import first_invalidated_tier
from prefix_snapshot._rules.catalog import make_finding
from prefix_snapshot._rules.loss import model_fields
from prefix_snapshot._store.lost_caching import GainsTestInput, find_lost_caching
from prefix_snapshot._store.prefix_diff import count_shared_blocks, diff_prefixes, list_changed_settings
from prefix_snapshot._store.records import Store, hashes_of
from prefix_snapshot._store.stored_prompt import rebuild_prompt
from prefix_snapshot._text import common_prefix_length


class ChangeDescriber:
    """Remembers its findings, because one edit reaches many tests."""

    def __init__(self, before: Store, gains_test_input: GainsTestInput = lambda old, new: False) -> None:
        self._before, self._gains_test_input = before, gains_test_input
        self._older_hashes = hashes_of(part for test in before.older_tests for part in before.tests.get(test, ()))
        self._findings: dict[object, Finding] = {}

    def changed(self, old: str, new: str, conversation: Conversation, prefixes: Mapping[str, Prefix]) -> Finding:
        """Describe an edit. `conversation` has the new prefix, and `prefixes` holds at least that conversation's."""
        key = old, new, conversation.hashes, messages_of(conversation).cached
        if key not in self._findings:
            before, after = self._before.prefixes[old], prefixes[new]
            what, _, fields = diff_prefixes(before, after)
            static = after if after.kind == "static" else prefixes.get(conversation.prefixes[0])
            # Behind a static prefix that changed too, a lead-in is part of that one's price.
            if static and (static is after or static.hash in self._before.prefixes):
                lead_in = prefixes.get(messages_of(conversation).lead_in or "")
                lead_in = lead_in if static.hash == conversation.prefixes[0] else None
                fields |= _describe_loss(before, after, static, lead_in, messages_of(conversation).cached)
            is_older = old in self._older_hashes
            if lost := find_lost_caching(before, after, self._gains_test_input, is_older=is_older):
                what, fields["recurring"], fields["period"] = f"{what}, and {lost.why}", True, lost.period
                if not lost.period:
                    fields.pop("extra_bill", None)
            group = text_digest(repr([(edit.key, edit.names) for edit in fields["edits"]]))
            self._findings[key] = self.plain(old, what, group=group, **fields)
        return self._findings[key]

    def uncached(self, old: str) -> Finding:
        what = "the request has no breakpoint any more, so nothing is cached"
        if not (prefix := self._before.prefixes.get(old)):
            return self.plain(old, what)
        prompt = rebuild_prompt(prefix, None)
        return self.plain(old, what, recurring=True, **_kept_and_lost(prompt, prefix.blocks, 0))

    def plain(self, old: str, what: str, **fields: Any) -> Finding:
        """Describe a change in words only.

        Unless the fields name a group, the same words are one cause in any prefix.
        """
        prefix, name = self._before.prefixes.get(old), self._before.names.get(old)
        title = f"{name} ({prefix.model})" if prefix and prefix.model else name or UNCACHED
        return make_finding("snapshot-drift", f"{title}: {what}", **{"prefix": name, "group": what, **fields})


def _describe_loss(
    old: Prefix, new: Prefix, static: Prefix, lead_in: Prefix | None, caches_messages: bool
) -> dict[str, Any]:
    prompt = rebuild_prompt(static, lead_in)
    start = 0 if new is static else len(static.blocks)
    before = [*static.blocks[:start], *old.blocks]
    after = [*static.blocks, *(lead_in.blocks if lead_in else [])]
    intact = start + count_shared_blocks(old, new)
    voided = [prompt.tier_start(first_invalidated_tier(name)) for name in list_changed_settings(old, new)]
    voided += [0] if old.model != new.model else []
    kept_until, characters = min([intact, *voided]), 0
    if not prompt.policy.reads_within_blocks:
        # An entry is read if the old prefix wrote it, and a marker at or behind it still asks for it.
        ends = (
            end for end in range(kept_until, 0, -1) if _has_marker_with_ttl(after[end - 1 :], before[end - 1].markers)
        )
        kept_until = next(ends, 0)
    elif not voided and intact < min(len(before), len(after)):
        characters = common_prefix_length(before[intact].text or "", after[intact].text or "")
    fields = _kept_and_lost(prompt, after, kept_until, characters)
    if caches_messages and (voided or old.content != new.content or fields["lost"]):
        fields["lost"] = tuple(dict.fromkeys([*fields["lost"], TIER_NAMES[MESSAGES]]))
    kept, lost = fields["estimated_tokens_kept"], fields["estimated_tokens_lost"]
    long_ends = [end for end, entry in enumerate(after, 1) if not set(LONG_TTLS).isdisjoint(entry.markers)]
    long_write = min(max(prompt.tokens_before(max(long_ends, default=0)) - kept, 0), lost)
    return fields | {"extra_bill": Bill(-lost, lost, long_write)}


def _has_marker_with_ttl(blocks: list[PrefixEntry], ttls: tuple[str, ...]) -> bool:
    return any(ttl in entry.markers for entry in blocks for ttl in ttls)


def _kept_and_lost(prompt: Prompt, entries: list[PrefixEntry], kept_until: int, characters: int = 0) -> dict[str, Any]:
    total = prompt.tokens_before(len(entries))
    kept = min(prompt.tokens_before(kept_until, characters), total)
    has_text = all(entry.text is not None for entry in entries)
    if has_text and kept < min(prompt.policy.minimum, total):
        kept = kept_until = characters = 0
    tiers = [TIER_NAMES[prompt.tier_of(index)] for index in range(len(entries))]
    return {
        **model_fields(prompt),
        "kept": tuple(dict.fromkeys(tiers[: kept_until + bool(characters)])),
        "lost": tuple(dict.fromkeys(tiers[kept_until:])),
        "estimated_tokens_kept": kept if has_text else 0,
        "estimated_tokens_lost": total - kept if has_text else 0,
    }
