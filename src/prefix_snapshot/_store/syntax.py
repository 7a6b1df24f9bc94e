"""What all store files share: a header, lines that are a JSON object or a `|` and a line of text, and a last line."""

import json
import re
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeVar

from prefix_snapshot._core.exchange import Json
from prefix_snapshot._text import escape_invisible, unescape_invisible

T = TypeVar("T")

STORE_FORMAT = 3
IN_CONFLICT = "it holds a merge conflict"
_HEADER = "# pytest-prefix-snapshot format "
_LAST_LINE = "# end"
_CONFLICT = re.compile(rb"^(?:<{7}|>{7})(?!\S)", re.MULTILINE)
_NOT_ASCII = re.compile(r"[^ -~]")


class DamagedFile(Exception):
    """The message says what is wrong with a file, but not which file it is."""


class Item(NamedTuple):
    """A JSON object, and the text that follows it. Text at the start of a file has an empty object."""

    members: Json
    text: str | None


def render(items: Iterable[Json | str]) -> bytes:
    lines = [f"{_HEADER}{STORE_FORMAT}"]
    for item in items:
        if isinstance(item, str):
            lines += [f"| {escape_invisible(line)}" if line else "|" for line in item.split("\n")]
        else:
            lines.append(_NOT_ASCII.sub(_escape_if_invisible, json.dumps(item, ensure_ascii=False)))
    return "\n".join([*lines, _LAST_LINE, ""]).encode()


def _escape_if_invisible(character: re.Match[str]) -> str:
    return character[0] if escape_invisible(character[0]) == character[0] else json.dumps(character[0])[1:-1]


def list_significant_lines(content: bytes) -> list[tuple[int, str]]:
    """Return the numbered lines, without the BOM, blank lines, trailing blanks and CRs that editors and git add."""
    lines = []
    for number, line in enumerate(content.splitlines(), 1):
        try:
            text = line.decode("utf-8-sig" if number == 1 else "utf-8").strip(" \t")
        except UnicodeDecodeError:
            raise DamagedFile(f"line {number} is not UTF-8 text") from None
        if text:
            lines.append((number, text))
    return lines


def read_format_number(content: bytes) -> int | None:
    header = re.match(rf"\ufeff?\s*{_HEADER}([1-9][0-9]{{0,8}})\b", content[:4096].decode(errors="replace"))
    return int(header[1]) if header else None


def parse_items(content: bytes) -> tuple[list[Item], bool]:
    """Return a file's items, and whether the file has its last line."""
    lines = list_significant_lines(content)
    if b"<<<<<<<" in content and _CONFLICT.search(content):
        raise DamagedFile(IN_CONFLICT)
    if read_format_number(content) is None:
        raise DamagedFile(f'its first line is not "{_HEADER}{STORE_FORMAT}"' if lines else "it is empty")
    has_last_line = lines[-1][1] == _LAST_LINE
    items: list[tuple[Json, list[str]]] = []
    for number, line in lines[1 : len(lines) - has_last_line]:
        if line.startswith("|"):
            items = items or [({}, [])]
            items[-1][1].append(_parse_text_line(line))
        else:
            items.append((_parse_object(line, number), []))
    return [Item(members, "\n".join(text) if text else None) for members, text in items], has_last_line


def salvage_text(content: bytes) -> str:
    """Return the lines of text in a damaged file. Those of a merge conflict come from both sides."""
    lines = content.decode(errors="replace").splitlines()
    return "\n".join(_parse_text_line(line) for line in lines if line.startswith("|"))


def _parse_text_line(line: str) -> str:
    return unescape_invisible(line[1:].removeprefix(" "))


def _parse_object(line: str, number: int) -> Json:
    try:
        members = json.loads(line)
    except (ValueError, RecursionError):
        members = None
    if not isinstance(members, dict):
        raise DamagedFile(f"line {number} is not a JSON object")
    return members


def read_field(members: Any, name: str, kind: type[T], default: T | None = None) -> T:
    value = members.get(name, default) if isinstance(members, dict) else None
    if type(value) is not kind:
        raise DamagedFile(f'"{name}" is missing or of the wrong type')
    return value


def read_optional_text(members: Json, name: str) -> str | None:
    return None if members.get(name) is None else read_field(members, name, str)


def read_text_list(members: Json, name: str) -> tuple[str, ...]:
    values = read_field(members, name, list, [])
    if not all(type(value) is str for value in values):
        raise DamagedFile(f'"{name}" is not a list of strings')
    return tuple(values)
