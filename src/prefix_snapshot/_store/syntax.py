"""What all store files share: a header, then lines that are a JSON object or, after `|`, a line of text."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from prefix_snapshot._core.exchange import Json
from prefix_snapshot._core.store_format import STORE_FORMAT
from prefix_snapshot._text import escape_invisible, unescape_invisible

T = TypeVar("T")

IN_CONFLICT = "it holds a merge conflict"
_HEADER = "# pytest-prefix-snapshot format "
_CONFLICT = re.compile(rb"^(?:<{7}|>{7})(?!\S)", re.MULTILINE)
_NOT_ASCII = re.compile(r"[^ -~]")


class Damaged(Exception):
    """The message says what is wrong with a file, but not which file."""


class NewerFormat(Damaged):
    pass


def render(items: Iterable[Json | str], store_format: int = STORE_FORMAT) -> bytes:
    lines = [f"{_HEADER}{store_format}"]
    for item in items:
        if isinstance(item, str):
            lines += [f"| {escape_invisible(line)}" if line else "|" for line in item.split("\n")]
        else:
            lines.append(_NOT_ASCII.sub(_escape_if_invisible, json.dumps(item, ensure_ascii=False)))
    return "\n".join([*lines, ""]).encode()


def _escape_if_invisible(character: re.Match[str]) -> str:
    return character[0] if escape_invisible(character[0]) == character[0] else json.dumps(character[0])[1:-1]


def significant_lines(content: bytes) -> list[tuple[int, str]]:
    """Editors and git may add a BOM, blank lines and trailing blanks, and change line ends. None of that counts."""
    lines = []
    for number, line in enumerate(content.splitlines(), 1):
        try:
            text = line.decode("utf-8-sig" if number == 1 else "utf-8").strip(" \t")
        except UnicodeDecodeError:
            raise Damaged(f"line {number} is not UTF-8 text") from None
        if text:
            lines.append((number, text))
    return lines


def parse(content: bytes) -> tuple[int, Iterator[tuple[Json, str | None]]]:
    """The format, and each object with the text that follows it."""
    lines = significant_lines(content)
    header = re.fullmatch(rf"{_HEADER}([1-9][0-9]{{0,8}})", lines[0][1]) if lines else None
    if header and int(header[1]) > STORE_FORMAT:
        raise NewerFormat(f"it has format {header[1]}, and this release reads up to {STORE_FORMAT}")
    if b"<<<<<<<" in content and _CONFLICT.search(content):
        raise Damaged(IN_CONFLICT)
    if not header:
        raise Damaged(f'its first line is not "{_HEADER}{STORE_FORMAT}"' if lines else "it is empty")
    items: list[tuple[Json, list[str]]] = []
    for number, line in lines[1:]:
        if line.startswith("|") and items:
            items[-1][1].append(unescape_invisible(line[1:].removeprefix(" ")))
        else:
            items.append((_object(line, number), []))
    return int(header[1]), ((members, "\n".join(text) if text else None) for members, text in items)


def _object(line: str, number: int) -> Json:
    try:
        members = json.loads(line)
    except (ValueError, RecursionError):
        members = None
    if not isinstance(members, dict):
        raise Damaged(f"line {number} is not a JSON object")
    return members


def field(members: Any, name: str, kind: type[T], default: T | None = None) -> T:
    value = members.get(name, default) if isinstance(members, dict) else None
    if type(value) is not kind:
        raise Damaged(f'"{name}" is missing or of the wrong type')
    return value


def optional_text(members: Json, name: str) -> str | None:
    return None if members.get(name) is None else field(members, name, str)


def texts(members: Json, name: str) -> tuple[str, ...]:
    values = field(members, name, list, [])
    if not all(type(value) is str for value in values):
        raise Damaged(f'"{name}" is not a list of strings')
    return tuple(values)
