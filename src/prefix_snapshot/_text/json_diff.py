"""Where two JSON values differ, by path. The order of keys counts, as it does for a cache."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

_ABSENT: Any = object()


class Member(NamedTuple):
    path: str
    old: str | None
    new: str | None
    """None where there is no such member. Two strings stand as they are, and anything else as JSON."""
    reordered: bool = False
    """If so, `old` and `new` list an object's keys."""
    descriptions: tuple[str, ...] = ()
    """Those of that object and of the members that moved, by which it can be found in the source."""


def diff_json(old: Any, new: Any, path: str = "") -> Iterator[Member]:
    if isinstance(old, dict) and isinstance(new, dict):
        before, after = ([key for key in one if key in other] for one, other in ((old, new), (new, old)))
        if before != after:
            moved = [new[key] for key, other in zip(after, before, strict=True) if key != other]
            texts = [each.get("description") for each in (*moved, new) if isinstance(each, dict)]
            descriptions = tuple(text for text in texts if isinstance(text, str))
            yield Member(path, ", ".join(before), ", ".join(after), True, descriptions)
        for key in old | new:
            yield from diff_json(old.get(key, _ABSENT), new.get(key, _ABSENT), f"{path}.{key}" if path else key)
    elif isinstance(old, str) and isinstance(new, str):
        if old != new:
            yield Member(path, old, new)
    elif _holds_objects(old) and _holds_objects(new) and len(old) == len(new):
        for index, (one, other) in enumerate(zip(old, new, strict=True)):
            yield from diff_json(one, other, f"{path}[{index}]")
    elif _written(old) != _written(new):
        yield Member(path, _written(old), _written(new))


def _holds_objects(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def _written(value: Any) -> str | None:
    return None if value is _ABSENT else json.dumps(value, ensure_ascii=False)
