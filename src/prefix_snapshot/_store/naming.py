"""Names for prefixes. Tests refer to a prefix by its name, so that an edit changes none of their files."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from itertools import count, takewhile
from pathlib import PurePosixPath

from prefix_snapshot._prefix.prefix import PLACEHOLDER, Prefix
from prefix_snapshot._report.totals import group_by
from prefix_snapshot._store.edits.tools import read_tool_name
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


def slugify(text: str) -> str:
    """Return a name that is safe as a file name on any system. Letters of every script are kept."""
    text = unicodedata.normalize("NFC", PLACEHOLDER.sub("", text[: 10 * _LONGEST]).lower())
    kept = "".join(sign if sign == "_" or unicodedata.category(sign)[0] in "LMN" else "-" for sign in text)
    name = re.sub("-+", "-", kept)[:_LONGEST].encode()[: 2 * _LONGEST].decode(errors="ignore").strip("-") or "unnamed"
    return f"{name}_" if _RESERVED_ON_WINDOWS.fullmatch(name) else name


def name_after_opening(text: str) -> str:
    """Return the role that a prompt opens with, or else its first words. Empty for an empty text."""
    opening = text[:_OPENING].lower()
    words = (role[1] if (role := _ROLE.search(opening)) else opening).split()
    kept = [*takewhile(lambda word: word not in _LINKS, words)] if role else words
    return slugify(" ".join(kept[:4])) if kept else ""


def to_file_name(name: str) -> str:
    """Return a stored name as it is, unless it was edited by hand into something that is no safe file name."""
    base, separator, number = name.partition("~")
    return name if slugify(base) == base.lower() and (number.isdecimal() or not separator) else slugify(name)


def _name_after_function(test: str) -> str:
    module, _, name = function_of(test).partition("::")
    words = PurePosixPath(module).stem, name.rpartition("::")[2]
    return slugify("-".join(dict.fromkeys(word.removeprefix("test_") for word in words)).replace("_", "-"))


def propose_names(
    unnamed: Mapping[str, list[str]],
    prefixes: Mapping[str, Prefix],
    named: Mapping[str, str],
    find_source_file: Callable[[str], str | None] = lambda text: None,
) -> dict[str, str]:
    """Return names for new prefixes. `unnamed` has the tests of each, and `named` the names in use, both by hash.

    A name comes from the file that holds the prompt, else from the role that it opens with, else from the test.
    """
    choices = {
        digest: _list_choices(prefixes.get(digest), tests[0], find_source_file) for digest, tests in unnamed.items()
    }
    claims = Counter([*named.values(), *(name for names in choices.values() for name in names)])
    names = {}
    for digest, (*telling, of_test) in choices.items():
        names[digest] = next((name for name in telling if claims[name] == 1), telling[-1] if telling else of_test)
    everyone = {**named, **names}
    for name, rivals in group_by(everyone, everyone.__getitem__).items():
        if len(rivals) > 1:
            words = {digest: _list_words(prefixes.get(digest)) for digest in rivals}
            parameters = _find_distinguishing_parameters({digest: unnamed.get(digest, []) for digest in rivals})
            for digest, qualifiers in (_find_distinguishing_words(words, _QUALIFIERS) | parameters).items():
                if digest in names and qualifiers:
                    ending = slugify("-".join(qualifiers))[: _LONGEST // 2]
                    names[digest] = slugify(f"{name[: _LONGEST - len(ending) - 1]}-{ending}")
    return names


def _list_choices(prefix: Prefix | None, test: str, find_source_file: Callable[[str], str | None]) -> list[str]:
    """Return possible names, the best first. The last one comes from the test."""
    if prefix and prefix.kind == "lead-in":
        return [f"{_name_after_test(test)}-lead-in"]
    text = "\n".join(entry.text or "" for entry in prefix.blocks if entry.label != "tool") if prefix else ""
    path = PurePosixPath(find_source_file(text) or "")
    file = path.name.partition(".")[0]
    folders = filter(_is_descriptive, reversed(path.parent.parts))
    names = [file] if _is_descriptive(file) else [f"{folder}-{file}" for folder in folders][:1]
    if role := _ROLE.search(PLACEHOLDER.sub(".", text[:_OPENING]).lower()):
        names += filter(_is_descriptive, ["-".join(takewhile(lambda word: word not in _LINKS, role[1].split()[:4]))])
    return [*dict.fromkeys(slugify(name.replace("_", "-")) for name in names), _name_after_test(test)]


def _name_after_test(test: str) -> str:
    """A long test name describes one case, and not the prompt that its whole module shares.

    Then the module's name serves.
    """
    name = _name_after_function(test)
    return name if len(name) <= _LONGEST_OF_TEST else _name_after_function(test.partition("::")[0])


def _is_descriptive(name: str) -> bool:
    return not _COMMONPLACE.issuperset(re.findall(r"[^\W\d_]+", name.lower()))


def _list_words(prefix: Prefix | None) -> list[str]:
    """Return a prefix's words: the system text's before the tools' names, and short words, which say little, last."""
    if prefix is None:
        return []
    entries = sorted(prefix.entries, key=lambda entry: entry.label == "tool")
    texts = (read_tool_name(entry) if entry.label == "tool" else entry.text or "" for entry in entries)
    words = sorted(
        dict.fromkeys(_WORD.findall(PLACEHOLDER.sub("", " ".join(texts)).lower())),
        key=lambda word: len(word) < _TELLING_WORD,
    )
    return [word for word in (prefix.model, *words) if word and word not in _COMMONPLACE and word not in _LINKS]


def _find_distinguishing_parameters(tests_by_hash: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """Return the test parameter of each rival that is sent under one parameter only, and is the only one under it."""
    parameters = {
        digest: {test.partition("::")[2].partition("[")[2].rpartition("]")[0] for test in tests}
        for digest, tests in tests_by_hash.items()
    }
    counts = Counter(parameter for own in parameters.values() for parameter in own)
    return {
        digest: [parameter]
        for digest, own in parameters.items()
        for parameter in own
        if len(own) == counts[parameter] == 1 and slugify(parameter) != slugify("")
    }


def _find_distinguishing_words(words: Mapping[str, list[str]], most: int) -> dict[str, list[str]]:
    """Return for each rival its first word that few others have, and further words while it still shares those."""
    counts = Counter(word for own_words in words.values() for word in own_words)
    rarest = {digest: min(own_words, key=counts.__getitem__, default="") for digest, own_words in words.items()}
    distinguishing: dict[str, list[str]] = {}
    for word, sharing in group_by(rarest, rarest.__getitem__).items():
        if word and counts[word] < len(words):
            further = (
                _find_distinguishing_words({digest: words[digest] for digest in sharing}, most - 1) if most > 1 else {}
            )
            distinguishing |= {digest: [word, *further.get(digest, [])] for digest in sharing}
    return distinguishing


def strip_number(name: str) -> str:
    return name.partition("~")[0]


def sort_key(name: str) -> tuple[bool, int, str]:
    """Sort NAME before NAME~2, and that before NAME~10."""
    return "~" in name, len(name) if "~" in name else 0, name


def allocate_names(kept: Mapping[str, str], requested_names: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Return a unique name for each hash. A requested name that is taken gets a number, as in NAME~2.

    `kept` holds the present names. `requested_names` holds pairs of a hash and the name that it should get.
    """
    names = dict(kept)
    taken = {name.lower() for name in names.values()}
    counters: dict[str, count[int]] = {}
    # Free names are handed out first, so that a successor keeps its predecessor's file.
    waiting = []
    for digest, requested in requested_names:
        if requested.lower() in taken:
            waiting.append((digest, strip_number(requested)))
        else:
            names[digest] = requested
            taken.add(requested.lower())
    for digest, base in waiting:
        candidates = (f"{base}~{number}" for number in counters.setdefault(base, count(2)))
        names[digest] = next(name for name in candidates if name.lower() not in taken)
        taken.add(names[digest].lower())
    for digest, name in sorted(names.items(), key=lambda pair: sort_key(pair[1])):
        if strip_number(name) and strip_number(name).lower() not in taken:
            names[digest] = strip_number(name)
            taken.add(strip_number(name).lower())
    return names
