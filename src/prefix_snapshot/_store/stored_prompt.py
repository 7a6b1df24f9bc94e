"""Rebuilds a prompt from stored prefixes, so that their tokens can be counted as a request's are."""

import json
from contextlib import suppress
from typing import cast

from msgspec.structs import replace

from prefix_snapshot._prefix.prefix import Prefix, PrefixEntry
from prefix_snapshot._providers.blocks import MEDIA_WEIGHT, Block, BlockKind, make_block, make_tool_block
from prefix_snapshot._providers.models import UNKNOWN_AUTOMATIC, UNKNOWN_WITH_MARKERS, policy_for
from prefix_snapshot._providers.prompt import Prompt, Section


def rebuild_prompt(static: Prefix, lead_in: Prefix | None = None) -> Prompt:
    entries = [*static.blocks, *(lead_in.blocks if lead_in else [])]
    unknown = UNKNOWN_WITH_MARKERS if any(entry.markers for entry in entries) else UNKNOWN_AUTOMATIC
    groups: list[tuple[Block, ...]] = [(replace(_rebuild_block(entry), markers=entry.markers),) for entry in entries]
    return Prompt(static.model, policy_for(static.model, unknown), [Section("", groups)], {})


def _rebuild_block(entry: PrefixEntry) -> Block:
    role, _, kind = entry.label.rpartition(" ")
    if kind == "tool":
        with suppress(ValueError):
            return make_tool_block(json.loads(entry.text or ""))
    return make_block(role, cast(BlockKind, kind), entry.text or "", weight=MEDIA_WEIGHT if kind == "media" else 0)
