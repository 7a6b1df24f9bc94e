"""A prefix as a list of line digests, by which a declaration describes its change apart from any other change."""

from collections import Counter
from collections.abc import Iterable, Set

from prefix_snapshot._prefix.prefix import Prefix, text_digest
from prefix_snapshot._text.line_diff import find_changed_ranges


def digest_changed_lines(changes: Iterable[tuple[Prefix, Prefix]]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the digests of the lines that some changes removed, and of those that they added."""
    removed: set[str] = set()
    added: set[str] = set()
    for old, new in changes:
        before, after = _digest_lines(old, new), _digest_lines(new, old)
        for changed in find_changed_ranges(before, after):
            removed.update(before[changed.old.start : changed.old.stop])
            added.update(after[changed.new.start : changed.new.stop])
    return tuple(sorted(removed)), tuple(sorted(added))


def lines_cover_change(old: Prefix, new: Prefix, removed: Set[str], added: Set[str]) -> bool:
    """Whether every line that left is among `removed`, every line that came among `added`, and no other line moved."""
    before, after = _digest_lines(old, new), _digest_lines(new, old)
    surplus = Counter(after)
    surplus.subtract(before)
    if not all(line in (added if count > 0 else removed) for line, count in surplus.items() if count):
        return False
    declared = removed | added
    return [line for line in before if line not in declared] == [line for line in after if line not in declared]


def _digest_lines(prefix: Prefix, other: Prefix) -> list[str]:
    """A text that the other prefix has too counts as one line, and so does a text of which only a digest is stored."""
    shared = {entry.digest for entry in other.entries}
    lines = [f"\0{prefix.kind} {prefix.model} {prefix.approximate}"]
    for entry in prefix.entries:
        lines.append(f"\0{entry.label} {entry.markers}")
        lines += [f"\0{entry.digest}"] if entry.text is None or entry.digest in shared else entry.text.split("\n")
    return [*map(text_digest, lines)]
