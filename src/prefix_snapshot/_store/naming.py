"""Names for prefixes. Tests refer to a prefix by name, so that an edit changes one file."""

import re
from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import PurePosixPath

from prefix_snapshot._store.records import function_of

_LONGEST = 60
_RESERVED_ON_WINDOWS = re.compile(r"con|prn|aux|nul|com\d|lpt\d")


def slug(text: str) -> str:
    """Safe as a file name on any system."""
    name = re.sub(r"[^a-z0-9_]+", "-", text.lower())[:_LONGEST].strip("-") or "unnamed"
    return f"{name}_" if _RESERVED_ON_WINDOWS.fullmatch(name) else name


def derived_name(test: str) -> str:
    module, _, name = function_of(test).partition("::")
    words = PurePosixPath(module).stem, name.rpartition("::")[2]
    return slug("-".join(dict.fromkeys(word.removeprefix("test_") for word in words)).replace("_", "-"))


def stem(name: str) -> str:
    return name.partition("~")[0]


def seniority(name: str) -> tuple[bool, int, str]:
    """NAME comes before NAME~2, and that before NAME~10."""
    return "~" in name, len(name) if "~" in name else 0, name


def allocate(kept: Mapping[str, str], wishes: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Names by hash. `kept` are the present ones; each wish is a hash and the name that it would like."""
    names = dict(kept)
    taken = {name.lower() for name in names.values()}
    counters: dict[str, count[int]] = {}
    # Those that can have their wish go first, so that a successor keeps its predecessor's file.
    waiting = []
    for digest, wish in wishes:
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
