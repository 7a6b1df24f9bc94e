"""Renders and parses the five kinds of store file in today's format. docs/store.md describes them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from prefix_snapshot._core.exchange import Json
from prefix_snapshot._prefix.prefix import SETTING, Prefix, PrefixEntry, text_digest
from prefix_snapshot._prefix.record import UNCACHED, Conversation, Messages
from prefix_snapshot._store.records import Change, Declaration, Store
from prefix_snapshot._store.syntax import DamagedFile, Item, read_field, read_optional_text, read_text_list, render

_BYTES_PER_TOKEN = 4

StoredText = tuple[str, str | None]
"""A text's digest, and the text itself unless the store holds digests only."""


def render_text(digest: str, text: str | None) -> bytes:
    """A text comes without its digest, so that git can merge two edits of it."""
    return render([{"hash": digest} if text is None else text])


def parse_text(items: list[Item]) -> StoredText:
    if len(items) != 1:
        raise DamagedFile("it does not hold exactly one text")
    members, text = items[0]
    return (read_field(members, "hash", str), None) if text is None else (text_digest(text), text)


def render_prefix(prefix: Prefix, text_names: Mapping[str, str]) -> bytes:
    parts = [
        {
            "part": entry.label,
            "text": text_names[entry.digest],
            **_drop_empty(breakpoints=entry.markers, path=entry.label != "tool" and entry.path != usual and entry.path),
        }
        for entry, usual in zip(prefix.entries, _list_usual_paths(entry.label for entry in prefix.entries), strict=True)
    ]
    return render([_describe_prefix(prefix), *parts])


def render_with_texts(prefix: Prefix) -> list[Json | str]:
    """Return the items of a prefix that stands alone, as in an explicit snapshot."""
    items: list[Json | str] = [_describe_prefix(prefix)]
    for entry in prefix.entries:
        digest = {"hash": entry.digest} if entry.text is None else {}
        items.append({"part": entry.label, **digest, **_drop_empty(breakpoints=entry.markers)})
        items += [] if entry.text is None else [entry.text]
    return items


def _describe_prefix(prefix: Prefix) -> Json:
    return {"kind": prefix.kind, "model": prefix.model, **_drop_empty(approximate=prefix.approximate)}


def parse_prefix(items: list[Item], find_text: Callable[[Item], StoredText]) -> Prefix:
    head, parts = _split_head(items)
    if head.get("kind") not in ("static", "lead-in"):
        raise DamagedFile('"kind" is neither "static" nor "lead-in"')
    entries = [
        (read_field(part.members, "part", str), read_text_list(part.members, "breakpoints"), find_text(part))
        for part in parts
    ]
    model, approximate = read_field(head, "model", str), read_field(head, "approximate", bool, False)
    paths = (read_field(part.members, "path", str, "") for part in parts)
    placed = (
        replace(entry, path=path or entry.path) for entry, path in zip(build_entries(entries), paths, strict=True)
    )
    return Prefix(head["kind"], model, tuple(placed), approximate)


def build_entries(parts: Sequence[tuple[str, tuple[str, ...], StoredText]]) -> tuple[PrefixEntry, ...]:
    """Takes each part's label, markers and text."""
    paths = _list_usual_paths(label for label, _, _ in parts)
    return tuple(
        PrefixEntry(label, digest, markers, text, path, len(text or "") // _BYTES_PER_TOKEN)
        for (label, markers, (digest, text)), path in zip(parts, paths, strict=True)
    )


def _list_usual_paths(labels: Iterable[str]) -> Iterator[str]:
    """Yield where most requests have each part. A file names a part's path only where it is another."""
    seen: Counter[str] = Counter()
    for label in labels:
        section = "tools" if label == "tool" else "system" if label.startswith("system") else "messages"
        yield label.removeprefix(SETTING) if label.startswith(SETTING) else f"{section}[{seen[section]}]"
        seen[section] += not label.startswith(SETTING)


def render_tests(tests: Sequence[str], store: Store) -> bytes:
    lines: list[Json] = []
    for test in sorted(tests):
        conversations = sorted((_render_conversation(part, store.names) for part in store.tests[test]), key=repr)
        lines.append({"test": test, "conversations": conversations, **_drop_empty(older=test in store.older_tests)})
    return render(lines)


def _render_conversation(conversation: Conversation, names: Mapping[str, str]) -> Json:
    members: Json = {"prefixes": [names.get(digest) for digest in conversation.prefixes]}
    members["requests"] = conversation.requests
    if conversation.messages:
        lead_in = names.get(conversation.messages.lead_in or "")
        members["messages"] = _drop_empty(**conversation.messages._replace(lead_in=lead_in)._asdict())
    return members


def parse_tests(items: list[Item], find_hash: Callable[[str], str]) -> Store:
    """Return a store that holds only the file's records. `find_hash` takes a prefix's name."""
    store = Store()
    for members, _ in items:
        test = read_field(members, "test", str)
        if test in store.tests:
            raise DamagedFile(f"it has two records of {test}")
        conversations = read_field(members, "conversations", list)
        store.tests[test] = tuple(_parse_conversation(conversation, find_hash) for conversation in conversations)
        if read_field(members, "older", bool, False):
            store.older_tests.add(test)
    return store


def _parse_conversation(members: Json, find_hash: Callable[[str], str]) -> Conversation:
    names = read_field(members, "prefixes", list)
    if not names or not all(name is None or type(name) is str for name in names):
        raise DamagedFile('"prefixes" is not a list of names')
    messages = None
    if "messages" in members:
        inner = read_field(members, "messages", dict)
        lead_in = read_optional_text(inner, "lead_in")
        marks, opening, turns = (read_text_list(inner, name) for name in ("breakpoints", "opening", "turns"))
        cached = read_field(inner, "cached", bool, False)
        messages = Messages(find_hash(lead_in) if lead_in else None, marks, opening, turns, cached)
    prefixes = tuple(UNCACHED if name is None else find_hash(name) for name in names)
    return Conversation(prefixes, read_field(members, "requests", int), messages)


def render_declaration(declaration: Declaration) -> bytes:
    repeat = {"repeat": declaration.repeat} if declaration.repeat > 1 else {}
    lines = _drop_empty(removed=declaration.removed_lines, added=declaration.added_lines)
    head = {"reason": declaration.reason, "date": declaration.date, **repeat}
    return render([head, *_render_changes(declaration.changes), *([lines] if lines else [])])


def parse_declaration(items: list[Item]) -> Declaration:
    head, rest = _split_head(items)
    lines = rest.pop().members if rest and rest[-1].members.keys() & {"removed", "added"} else {}
    reason, changes = read_field(head, "reason", str), parse_changes(rest)
    if not (reason.strip() and changes):
        raise DamagedFile("it names no change" if reason.strip() else "its reason is empty")
    date, repeat = read_field(head, "date", str), read_field(head, "repeat", int, 1)
    return Declaration(reason, date, changes, repeat, read_text_list(lines, "removed"), read_text_list(lines, "added"))


def render_migration(changes: Iterable[Change]) -> bytes:
    return render(_render_changes(changes))


def _render_changes(changes: Iterable[Change]) -> list[Json]:
    return [{"prefix": name, "old": old, "new": new} for name, old, new in changes]


def parse_changes(items: list[Item]) -> tuple[Change, ...]:
    return tuple(
        Change(read_field(line, "prefix", str), read_optional_text(line, "old"), read_optional_text(line, "new"))
        for line, _ in items
    )


def _split_head(items: list[Item]) -> tuple[Json, list[Item]]:
    if not items:
        raise DamagedFile("it ends after its first line")
    return items[0].members, items[1:]


def _drop_empty(**members: object) -> Json:
    return {name: value for name, value in members.items() if value}
