"""Names for prefixes. Tests refer to a prefix by name, so that an edit changes one file."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from itertools import count, takewhile
from pathlib import PurePosixPath

from prefix_snapshot._prefix.recipe import Prefix
from prefix_snapshot._report.totals import group_by
from prefix_snapshot._store.edits.tools import tool_name
from prefix_snapshot._store.records import function_of

_LONGEST, _LONGEST_OF_TEST = 60, 32
_RESERVED_ON_WINDOWS = re.compile(r"con|prn|aux|nul|com\d|lpt\d")
_WORD = re.compile(r"[a-z0-9_]{1,24}")
_ROLE = re.compile(r"you(?: are|'re) (?:an? |the )?([a-z0-9][\w -]{1,60})")
# Where the name of a role ends, as in "a support agent for the shop".
_LINKS = frozenset({"and", "at", "by", "for", "from", "in", "of", "on", "that", "to", "which", "who", "whose", "with"})
# Files, folders and roles that every project has.
_COMMONPLACE = frozenset(
    {"agent", "agents", "ai", "app", "assistant", "base", "config", "constants", "core", "default", "helpful", "init"}
    | {"instructions", "lib", "llm", "main", "prompt", "prompts", "sections", "src", "static", "system", "template"}
    | {"templates", "utils", "a", "an", "the", "you", "are", "is"}
)
_OPENING = 300
_QUALIFIERS = 3
_TELLING_WORD = 5


def slug(text: str) -> str:
    """Safe as a file name on any system."""
    name = re.sub(r"[^a-z0-9_]+", "-", text.lower())[:_LONGEST].strip("-") or "unnamed"
    return f"{name}_" if _RESERVED_ON_WINDOWS.fullmatch(name) else name


def derived_name(test: str) -> str:
    module, _, name = function_of(test).partition("::")
    words = PurePosixPath(module).stem, name.rpartition("::")[2]
    return slug("-".join(dict.fromkeys(word.removeprefix("test_") for word in words)).replace("_", "-"))


def proposed(
    unnamed: Mapping[str, str],
    prefixes: Mapping[str, Prefix],
    named: Mapping[str, str],
    source_of: Callable[[str], str | None] = lambda text: None,
) -> dict[str, str]:
    """Names for new prefixes. `unnamed` has the first test of each, and `named` the names in use, both by hash.

    A name comes from the file that holds the prompt, else from the role that it opens with, else from the test.
    """
    choices = {digest: _choices(prefixes.get(digest), test, source_of) for digest, test in unnamed.items()}
    claims = Counter([*named.values(), *(name for names in choices.values() for name in names)])
    names = {}
    for digest, (*telling, of_test) in choices.items():
        names[digest] = next((name for name in telling if claims[name] == 1), telling[-1] if telling else of_test)
    everyone = {**named, **names}
    for name, rivals in group_by(everyone, everyone.__getitem__).items():
        if len(rivals) > 1:
            words = {digest: _words(prefixes.get(digest)) for digest in rivals}
            for digest, qualifiers in _qualifiers(words, _QUALIFIERS).items():
                if digest in names and qualifiers:
                    ending = slug("-".join(qualifiers))[: _LONGEST // 2]
                    names[digest] = slug(f"{name[: _LONGEST - len(ending) - 1]}-{ending}")
    return names


def _choices(prefix: Prefix | None, test: str, source_of: Callable[[str], str | None]) -> list[str]:
    """Best first, and the test's name last."""
    if prefix and prefix.kind == "lead-in":
        return [f"{_after(test)}-lead-in"]
    text = "\n".join(entry.text or "" for entry in prefix.blocks if entry.label != "tool") if prefix else ""
    path = PurePosixPath(source_of(text) or "")
    file = path.name.partition(".")[0]
    folders = filter(_says_something, reversed(path.parent.parts))
    names = [file] if _says_something(file) else [f"{folder}-{file}" for folder in folders][:1]
    if role := _ROLE.search(text[:_OPENING].lower()):
        names += filter(_says_something, ["-".join(takewhile(lambda word: word not in _LINKS, role[1].split()[:4]))])
    return [*dict.fromkeys(slug(name.replace("_", "-")) for name in names), _after(test)]


def _after(test: str) -> str:
    """A long test name tells of one case, and not of the prompt that its whole module shares."""
    name = derived_name(test)
    return name if len(name) <= _LONGEST_OF_TEST else derived_name(test.partition("::")[0])


def _says_something(name: str) -> bool:
    return not _COMMONPLACE.issuperset(re.findall(r"[a-z]+", name.lower()))


def _words(prefix: Prefix | None) -> list[str]:
    """The system text's come before those of the tools, and short ones, which say little, come last."""
    if prefix is None:
        return []
    entries = sorted(prefix.entries, key=lambda entry: entry.label == "tool")
    texts = (tool_name(entry) if entry.label == "tool" else entry.text or "" for entry in entries)
    words = sorted(dict.fromkeys(_WORD.findall(" ".join(texts).lower())), key=lambda word: len(word) < _TELLING_WORD)
    return [word for word in (prefix.model, *words) if word and word not in _COMMONPLACE and word not in _LINKS]


def _qualifiers(words: Mapping[str, list[str]], most: int) -> dict[str, list[str]]:
    """For each rival, its first word that few others have, and further ones while it shares those."""
    counts = Counter(word for each in words.values() for word in each)
    rarest = {digest: min(each, key=counts.__getitem__, default="") for digest, each in words.items()}
    found: dict[str, list[str]] = {}
    for word, sharing in group_by(rarest, rarest.__getitem__).items():
        if word and counts[word] < len(words):
            further = _qualifiers({digest: words[digest] for digest in sharing}, most - 1) if most > 1 else {}
            found |= {digest: [word, *further.get(digest, [])] for digest in sharing}
    return found


def stem(name: str) -> str:
    return name.partition("~")[0]


def seniority(name: str) -> tuple[bool, int, str]:
    """NAME comes before NAME~2, and that before NAME~10."""
    return "~" in name, len(name) if "~" in name else 0, name


def allocate(kept: Mapping[str, str], requested_names: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Names by hash. `kept` are the present ones; each wish is a hash and the name that it would like."""
    names = dict(kept)
    taken = {name.lower() for name in names.values()}
    counters: dict[str, count[int]] = {}
    # Those that can have their wish go first, so that a successor keeps its predecessor's file.
    waiting = []
    for digest, wish in requested_names:
        if wish.lower() in taken:
            waiting.append((digest, stem(wish)))
        else:
            names[digest] = wish
            taken.add(wish.lower())
    for digest, base in waiting:
        candidates = (f"{base}~{number}" for number in counters.setdefault(base, count(2)))
        names[digest] = next(name for name in candidates if name.lower() not in taken)
        taken.add(names[digest].lower())
    for digest, name in sorted(names.items(), key=lambda pair: seniority(pair[1])):
        if stem(name) and stem(name).lower() not in taken:
            names[digest] = stem(name)
            taken.add(stem(name).lower())
    return names
