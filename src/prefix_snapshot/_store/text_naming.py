"""Names for the files in `texts/`. An edited text keeps its name, so the prefixes that list it do not change."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import takewhile

from prefix_snapshot._prefix.prefix import SETTING, Prefix, PrefixEntry
from prefix_snapshot._store.edits.tools import read_tool_name
from prefix_snapshot._store.naming import allocate_names, slugify, sort_key, strip_number, to_file_name
from prefix_snapshot._store.pairing import compare_texts
from prefix_snapshot._store.records import Store


def name_texts(before: Store, after: Store, predecessors: Mapping[str, str]) -> dict[str, str]:
    """Return a name for each text in `after`, by digest. `predecessors` maps an edited prefix to its earlier hash."""
    entries: dict[str, PrefixEntry] = {}
    prefix_names: defaultdict[str, list[str]] = defaultdict(list)
    inherited: dict[str, str] = {}
    old_prefixes = before.salvaged | before.prefixes
    for digest in sorted(after.prefixes, key=lambda digest: sort_key(after.names[digest])):
        prefix = after.prefixes[digest]
        for entry in prefix.entries:
            entries.setdefault(entry.digest, entry)
            prefix_names[entry.digest].append(strip_number(after.names[digest]))
        if old_prefix := old_prefixes.get(predecessors.get(digest, "")):
            for old, new in _pair_edited_texts(old_prefix, prefix):
                if old in before.text_names:
                    inherited.setdefault(new, to_file_name(before.text_names[old]))

    kept = {digest: name for digest, name in before.text_names.items() if digest in entries}
    proposed = {
        digest: _propose_name(entries[digest], prefix_names[digest]) for digest in entries if digest not in kept
    }
    requests = [*inherited.items(), *(request for request in proposed.items() if request[0] not in inherited)]
    return allocate_names(kept, [(digest, name) for digest, name in requests if digest not in kept])


def _pair_edited_texts(old: Prefix, new: Prefix) -> Iterator[tuple[str, str]]:
    """Yield the digests of each text that a prefix lost, and of the text that took its place."""
    shared = {entry.digest for entry in old.entries} & {entry.digest for entry in new.entries}
    gone = [entry for entry in old.entries if entry.digest not in shared]
    for entry in new.entries:
        # A damaged tool has no name that could be read.
        rivals = [
            other
            for other in gone
            if other.label == entry.label and read_tool_name(other) in ("", read_tool_name(entry))
        ]
        if rivals and entry.digest not in shared:
            best = max(rivals, key=lambda other: compare_texts([other.text or ""], [entry.text or ""]))
            gone.remove(best)
            yield best.digest, entry.digest


def _propose_name(entry: PrefixEntry, prefix_names: list[str]) -> str:
    if entry.label.startswith(SETTING):
        return slugify(entry.label)
    if entry.label == "tool" and (tool := read_tool_name(entry)):
        return slugify(f"tool-{tool}")
    columns = zip(*(name.split("-") for name in prefix_names), strict=False)
    shared_words = [words[0] for words in takewhile(lambda words: len(set(words)) == 1, columns)]
    name = "-".join(shared_words) or prefix_names[0]
    return f"{name}-tool" if entry.label == "tool" else name
