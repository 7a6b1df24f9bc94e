"""Decides which new prefix is an edit of which old one, also among many that differ by one word, such as a tenant."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import pairwise

from prefix_snapshot._prefix.prefix import Prefix
from prefix_snapshot._prefix.record import UNCACHED

_MAX_CANDIDATES = 8
_WORD_OR_SIGN = re.compile(r"[A-Za-z0-9_]+|\S")


class PrefixPairing:
    def __init__(self, prefixes: Mapping[str, Prefix]) -> None:
        self._prefixes = prefixes
        self._similarities: dict[tuple[str, str], float] = {}

    def find_successors(self, old_hashes: Iterable[str], new_hashes: Iterable[str]) -> dict[str, str | None]:
        """Give each old prefix a successor of its own, the most alike first. One that finds none maps to None."""
        waiting, free = sorted(old_hashes), set(new_hashes)
        successors: dict[str, str | None] = dict.fromkeys(waiting, UNCACHED if UNCACHED in free else None)
        free.discard(UNCACHED)
        while options := sorted(self._list_options(waiting, sorted(free)), key=self.measure_similarity, reverse=True):
            paired = set()
            for old, new in options:
                if old not in paired and new in free:
                    successors[old] = new
                    paired.add(old)
                    free.remove(new)
            waiting = [old for old in waiting if old not in paired]
        return successors

    def measure_similarity(self, hashes: tuple[str, str]) -> float:
        """Return from 0 to 1 how likely the second prefix is an edit of the first, or -1 if their kinds differ."""
        if hashes not in self._similarities:
            old, new = map(self._prefixes.get, hashes)
            is_comparable = old and new and hashes[0] != hashes[1]
            similarity = compare_prefixes(old, new) if old and new and is_comparable else float(hashes[0] == hashes[1])
            self._similarities[hashes] = similarity
        return self._similarities[hashes]

    def _list_options(self, old_hashes: list[str], new_hashes: list[str]) -> list[tuple[str, str]]:
        """Among many prefixes, only those are compared that share the most features which few others have."""
        holders: defaultdict[int, list[str]] = defaultdict(list)
        for new in new_hashes if len(new_hashes) > _MAX_CANDIDATES else ():
            for feature in self._list_features(new):
                holders[feature].append(new)
        options = []
        for old in old_hashes:
            rare = (holders.get(feature, ()) for feature in (self._list_features(old) if holders else ()))
            votes = Counter(new for sharing in rare if len(sharing) <= _MAX_CANDIDATES for new in sharing)
            ranked = sorted(votes, key=lambda new: (-votes[new], new)) + new_hashes
            fitting = (new for new in ranked if self.measure_similarity((old, new)) >= 0)
            options += [(old, new) for _, new in zip(range(_MAX_CANDIDATES), fitting, strict=False)]
        return options

    def _list_features(self, digest: str) -> set[int]:
        if not (prefix := self._prefixes.get(digest)):
            return set()
        whole = {hash(prefix.model), *(hash(entry.digest) for entry in prefix.entries)}
        return whole.union(*(_hash_word_pairs(entry.text or "") for entry in prefix.entries))


def compare_prefixes(old: Prefix, new: Prefix) -> float:
    """Return from 0 to 1 how likely one prefix is an edit of the other, or -1 if their kinds differ."""
    if old.kind != new.kind:
        return -1
    shared = {entry.digest for entry in old.entries} & {entry.digest for entry in new.entries}
    unchanged = len(shared) / max(len(old.entries), len(new.entries), 1)
    rests = ([entry.text or "" for entry in prefix.entries if entry.digest not in shared] for prefix in (old, new))
    same_markers = [entry.markers for entry in old.entries] == [entry.markers for entry in new.entries]
    return 0.1 * (old.model == new.model) + 0.2 * unchanged + 0.6 * compare_texts(*rests) + 0.001 * same_markers


def compare_texts(old: Iterable[str], new: Iterable[str]) -> float:
    """Return the share of neighbouring words that two groups of texts have in common. Every word counts."""
    before, after = (frozenset[int]().union(*map(_hash_word_pairs, texts)) for texts in (old, new))
    return 2 * len(before & after) / (len(before) + len(after)) if before or after else 1


@lru_cache(maxsize=256)
def _hash_word_pairs(text: str) -> frozenset[int]:
    return frozenset(map(hash, pairwise(["", *_WORD_OR_SIGN.findall(text), ""]))) if text else frozenset()
