"""The four kinds of store file. docs/store.md describes them, and every later release must read them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from prefix_snapshot._core.exchange import Json
from prefix_snapshot._prefix.recipe import SETTING, Prefix, PrefixEntry, PrefixKind, text_digest
from prefix_snapshot._prefix.record import UNCACHED, Conversation, Messages
from prefix_snapshot._store.records import Change, Declaration, Store
from prefix_snapshot._store.syntax import Damaged, field, optional_text, parse, render, texts
from prefix_snapshot._text.credentials import hide_api_keys, to_readable_text

_BYTES_PER_TOKEN = 4


def render_prefix(prefix: Prefix) -> bytes:
    head = {"kind": prefix.kind, "model": prefix.model, **_unless_empty(approximate=prefix.approximate)}
    items: list[Json | str] = [{**head, "hash": prefix.hash}]
    for entry in prefix.entries:
        items.append({"part": entry.label, "hash": entry.digest, **_unless_empty(breakpoints=entry.markers)})
        # Format 1 may have hashed a credential that the text no longer shows.
        items += [entry.text] if entry.text is not None and text_digest(entry.text) == entry.digest else []
    return render(items)


def parse_prefix(content: bytes) -> Prefix:
    store_format, items = parse(content)
    head = _head(items)
    entries = []
    seen: Counter[str] = Counter()
    for members, text in items:
        label, digest = field(members, "part", str), field(members, "hash", str)
        seen[label] += 1
        path = label.removeprefix(SETTING) if label.startswith(SETTING) else f"{label} {seen[label]}"
        if text is not None and text_digest(text) != digest:
            raise Damaged(f"the text of {path} no longer gives its hash, so the file was edited by hand")
        if text and store_format == 1:
            text = to_readable_text(text, "setting" if label.startswith(SETTING) else label.rpartition(" ")[2])
        entries.append(
            PrefixEntry(label, digest, texts(members, "breakpoints"), text, path, len(text or "") // _BYTES_PER_TOKEN)
        )
    kind: PrefixKind = "lead-in" if head.get("kind") == "lead-in" else "static"
    prefix = Prefix(kind, field(head, "model", str), tuple(entries), field(head, "approximate", bool, False))
    if (prefix.kind, prefix.hash) != (head.get("kind"), head.get("hash")):
        raise Damaged("its parts no longer give its hash, so it was cut short or edited by hand")
    return prefix


def render_tests(tests: Sequence[str], store: Store) -> bytes:
    lines = []
    for test in sorted(tests):
        conversations = [_render_conversation(conversation, store.names) for conversation in store.tests[test]]
        line: Json = {"test": test, "conversations": sorted(conversations, key=repr)}
        lines.append(line)
    return render(lines)


def _render_conversation(conversation: Conversation, names: Mapping[str, str]) -> Json:
    members: Json = {"prefixes": [names.get(digest) for digest in conversation.prefixes]}
    members["requests"] = conversation.requests
    if conversation.messages:
        lead_in = names.get(conversation.messages.lead_in or "")
        members["messages"] = _unless_empty(**conversation.messages._replace(lead_in=lead_in)._asdict())
    return members


def parse_tests(content: bytes, hash_of: Callable[[str], str]) -> Store:
    """A store that holds the records alone."""
    store = Store()
    store_format, items = parse(content)
    for members, _ in items:
        test = field(members, "test", str)
        if field(members, "format", int, store_format) == 1:
            test = hide_api_keys(test)
        if test in store.tests:
            raise Damaged(f"it has two records of {test}")
        store.tests[test] = tuple(_parse_conversation(each, hash_of) for each in field(members, "conversations", list))
    return store


def _parse_conversation(members: Json, hash_of: Callable[[str], str]) -> Conversation:
    names = field(members, "prefixes", list)
    if not names or not all(name is None or type(name) is str for name in names):
        raise Damaged('"prefixes" is not a list of names')
    messages = None
    if "messages" in members:
        inner = field(members, "messages", dict)
        lead_in = optional_text(inner, "lead_in")
        lists = texts(inner, "breakpoints"), texts(inner, "opening"), texts(inner, "turns")
        messages = Messages(hash_of(lead_in) if lead_in else None, *lists, field(inner, "cached", bool, False))
    prefixes = tuple(UNCACHED if name is None else hash_of(name) for name in names)
    return Conversation(prefixes, field(members, "requests", int), messages)


def render_declaration(declaration: Declaration) -> bytes:
    repeat = {"repeat": declaration.repeat} if declaration.repeat > 1 else {}
    return render(
        [{"reason": declaration.reason, "date": declaration.date, **repeat}, *_render_changes(declaration.changes)]
    )


def parse_declaration(content: bytes) -> Declaration:
    _, items = parse(content)
    head = _head(items)
    changes = _parse_changes(items)
    reason = field(head, "reason", str)
    if not (reason.strip() and changes):
        raise Damaged("it names no change" if reason.strip() else "its reason is empty")
    return Declaration(reason, field(head, "date", str), changes, field(head, "repeat", int, 1))


def render_migration(changes: Iterable[Change]) -> bytes:
    return render(_render_changes(changes))


def parse_migration(content: bytes) -> tuple[Change, ...]:
    return _parse_changes(parse(content)[1])


def _render_changes(changes: Iterable[Change]) -> list[Json]:
    return [{"prefix": name, "old": old, "new": new} for name, old, new in changes]


def _parse_changes(items: Iterator[tuple[Json, str | None]]) -> tuple[Change, ...]:
    return tuple(
        Change(field(members, "prefix", str), optional_text(members, "old"), optional_text(members, "new"))
        for members, _ in items
    )


def _head(items: Iterator[tuple[Json, str | None]]) -> Json:
    for members, _ in items:
        return members
    raise Damaged("it ends after its first line")


def _unless_empty(**members: object) -> Json:
    return {name: value for name, value in members.items() if value}
