"""The only code that knows older store formats. It turns their files into today's model, from the files alone.

Formats 1 and 2 keep each text inside its prefix's file, with its digest, and have no last line.
"""

import json
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from prefix_snapshot._prefix.prefix import SETTING, Prefix, PrefixEntry, text_digest
from prefix_snapshot._providers.json_values import as_object, compact_json
from prefix_snapshot._providers.prompt import WEB_TOOLS
from prefix_snapshot._store.formats import StoredText, build_entries, parse_prefix
from prefix_snapshot._store.records import Store
from prefix_snapshot._store.syntax import STORE_FORMAT, DamagedFile, Item, parse_items, read_field, read_format_number
from prefix_snapshot._text.credentials import hide_api_keys, to_readable_text
from prefix_snapshot._text.live_values import REPLY_ID


class NewerFormat(Exception):
    pass


class StoreFile(NamedTuple):
    items: list[Item]
    is_older: bool
    """Whether an earlier release wrote it, in another format."""


def parse_file(content: bytes) -> StoreFile:
    number = read_format_number(content) or STORE_FORMAT
    if number > STORE_FORMAT:
        raise NewerFormat(f"it has format {number}, and this release reads up to {STORE_FORMAT}")
    items, has_last_line = parse_items(content)
    if number == STORE_FORMAT and not has_last_line:
        raise DamagedFile('its last line is not "# end", so it was cut short')
    return StoreFile(items, number < STORE_FORMAT)


def migrate_prefix(items: list[Item]) -> tuple[str, Prefix]:
    """Return the hash that an older file gives its prefix, and the prefix as today's recipe reads the same request."""
    stored = parse_prefix(items, _read_inline_text)
    if stored.hash != items[0].members.get("hash"):
        raise DamagedFile("its parts no longer give its hash, so it was cut short or edited by hand")
    entries = [*stored.entries]
    if "claude" in stored.model.lower() and WEB_TOOLS not in stored.settings:
        entries = _turn_web_tools_into_setting(entries)
    parts = [(entry.label, entry.markers, _scrub_anew(entry, stored)) for entry in entries]
    return stored.hash, replace(stored, entries=build_entries(parts))


def migrate_records(records: Store) -> Store:
    """Return the records of an older file, marked as older. Format 1 left API keys in test ids."""
    tests = {hide_api_keys(test): record for test, record in records.tests.items()}
    return Store(tests=tests, older_tests=set(tests))


def _read_inline_text(part: Item) -> StoredText:
    digest = read_field(part.members, "hash", str)
    if part.text is not None and text_digest(part.text) != digest:
        raise DamagedFile(f"the text of a {part.members['part']} no longer gives its hash, so it was edited by hand")
    return digest, part.text


def _scrub_anew(entry: PrefixEntry, prefix: Prefix) -> StoredText:
    """Later releases recognise more credentials, and leave the ids of replies out of a lead-in."""
    if entry.text is None:
        return entry.digest, None
    text = to_readable_text(entry.text, "setting" if entry.label.startswith(SETTING) else entry.label.split()[-1])
    text = REPLY_ID.sub("<id>", text) if prefix.kind == "lead-in" else text
    return text_digest(text), text


def _turn_web_tools_into_setting(entries: list[PrefixEntry]) -> list[PrefixEntry]:
    """Format 1 took Claude's web search and fetch for tools. They change the system text, so they are a setting."""
    blocks: list[PrefixEntry] = []
    settings = [entry for entry in entries if entry.label.startswith(SETTING)]
    web_tools = []
    for entry in entries[: len(entries) - len(settings)]:
        if not (definition := _read_web_tool(entry)):
            blocks.append(entry)
            continue
        web_tools.append(definition)
        if blocks:
            blocks[-1] = replace(blocks[-1], markers=blocks[-1].markers + entry.markers)
        elif entry.markers:
            blocks.append(entry)
    if web_tools:
        settings.append(PrefixEntry(SETTING + WEB_TOOLS, "", (), "\n".join(web_tools)))
    return [*blocks, *sorted(settings, key=lambda setting: setting.label)]


def _read_web_tool(entry: PrefixEntry) -> str | None:
    with suppress(ValueError, RecursionError):
        tool = as_object(json.loads(entry.text or "")) if entry.label == "tool" else {}
        if str(tool.get("type")).startswith(("web_search", "web_fetch")):
            return compact_json(tool)
    return None
