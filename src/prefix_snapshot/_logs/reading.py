"""Streams the requests of one file, and goes on past what it cannot read."""

import io
import json
import re
import zlib
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

import msgspec

from prefix_snapshot._core.errors import InputError, require_extra
from prefix_snapshot._core.exchange import Exchange
from prefix_snapshot._logs import cassette, tables
from prefix_snapshot._logs.bodies import BODY_LIMIT
from prefix_snapshot._logs.files import GZIP_MAGIC, LogFile, describe_error, find_log_files, open_unpacked
from prefix_snapshot._logs.formats import read_record
from prefix_snapshot._logs.lines import read_line, read_session_line
from prefix_snapshot._logs.sessions import SessionBegins, SessionReader
from prefix_snapshot._logs.skipped import (
    NO_REQUEST,
    NOT_UTF8,
    TOO_DEEP,
    USAGE_ONLY,
    WRAPPED,
    ExchangeOrError,
    Skipped,
    SkippedInput,
)
from prefix_snapshot._providers.decoding import NESTING_LIMIT

LINE_LIMIT = 64 << 20
DOCUMENT_LIMIT = 256 << 20
_HEAD = 1 << 16
_READ_SIZE = 1 << 20
_OTHER_KIND = "file of another kind"
_JSON_NAME = re.compile(r"\.(?:jsonl?|ndjson|har)(?:\.gz)?$", re.IGNORECASE)
_LOG_NAME = re.compile(r"\.(?:jsonl?|ndjson|log|csv)\b[^/]*$", re.IGNORECASE)
"""Also a rotated or packed one, such as `llm.log.1.xz`."""
_ROTATED_LINES_NAME = re.compile(r"\.(?:jsonl|ndjson)[.-][\d.T_-]+(?:\.gz)?$", re.IGNORECASE)
_TABLE_NAME = re.compile(r"\.[ct]sv(?:\.gz)?$", re.IGNORECASE)
_YAML_NAME = re.compile(r"\.ya?ml(?:\.gz)?$", re.IGNORECASE)
_CASSETTE = re.compile(rb"^(?:(?:http_)?interactions|requests|when):\s", re.MULTILINE)
_OBJECT_LINE = re.compile(rb'^[ \t]*\{\s*"', re.MULTILINE)
_DOCUMENT = re.compile(
    rb"""\[\s*[\]\[{]                                   # an array
    | \{ (?:[^\n]*[,\[{])? [ \t\r]*\n \s*(?:"|[ \t]\S)    # an object that goes on in the next line
    | \{ (?:"version":\ ?\d,\ ?)? "(?:log|(?:http_)?interactions)":\ ?[\[{]""",
    re.VERBOSE,
)
_NOT_TEXT = {
    (b"\xff\xfe", b"\xfe\xff"): f"{NOT_UTF8}, but UTF-16",
    (b"\xfd7zXZ", b"BZh", b"\x28\xb5\x2f\xfd", b"PK\x03\x04"): "only gzip is unpacked. Pipe this file's content to -",
}
_CONTAINERS = (dict, list)
_BLANKS = re.compile(r"\s*")


class LogEntry(msgspec.Struct, gc=False):
    exchange: Exchange
    number: int
    """The number of its line, or of its entry if the file is one document. One line can hold several spans."""
    offset: int | None
    """Where its line begins, in unpacked bytes. None in a document."""

    def place(self, file: LogFile) -> str:
        return f"{file.path}: entry {self.number}" if self.offset is None else f"{file.path}:{self.number}"


def read_file(
    file: LogFile,
    tally: SkippedInput,
    on_progress: Callable[[int], None] = lambda size: None,
    start: int = 0,
    stop: int | None = None,
    first_line: int = 1,
) -> Iterator[LogEntry]:
    """Yield the file's requests in its own order. Bad input is counted in `tally`, and never raises.

    If the file `is_plain_lines`, `start` and `stop` select the lines that begin in that range of bytes.
    """
    try:
        with open_unpacked(file, max(start - 1, 0)) as stream:
            if start:
                start += len(stream.readline(LINE_LIMIT)) - 1
            layout = "lines" if start else _detect_layout(file, stream)
            if layout == "lines":
                entries = _read_lines(stream, file, tally, on_progress, start, stop, first_line)
            elif layout == "table":
                entries = _read_table(stream, file, tally, on_progress)
            else:
                entries = _read_document(stream, file, layout, tally, on_progress)
            for entry in entries:
                if entry.exchange.body_file:
                    _fetch_body(entry.exchange, file)
                yield entry
    except Skipped as reason:
        tally.skipped[str(reason)] += 1
    except EOFError:
        tally.refuse(file.path, f"{file.path}: the gzip file is cut off", "unfinished last line")
    except (OSError, zlib.error, InputError) as error:
        problem = describe_error(error)
        tally.refuse(file.path, problem if problem.startswith(f"{file.path}:") else f"{file.path}: {problem}")


def count_without_prompt(entry: LogEntry, file: LogFile, tally: SkippedInput) -> None:
    """Count an entry in which no prompt was found, under the reason that its body shows."""
    body = entry.exchange.body
    if entry.exchange.model is not None:
        tally.skipped[USAGE_ONLY] += 1
        return
    try:
        level = [body if isinstance(body, dict) else json.loads(bytes(body))]
        is_wrapped = isinstance(level[0], dict) and "body" in level[0]
        for _ in range(NESTING_LIMIT - 1):
            members = (
                value.values() if isinstance(value, dict) else value
                for value in level
                if isinstance(value, _CONTAINERS)
            )
            level = [child for children in members for child in children if isinstance(child, _CONTAINERS)]
        if level:
            raise RecursionError
    except RecursionError:
        tally.refuse(file.path, f"{entry.place(file)}: {TOO_DEEP}", "unreadable line")
    except ValueError:
        tally.skipped["request body is not JSON"] += 1
    else:
        tally.skipped[WRAPPED if is_wrapped else NO_REQUEST] += 1


def read_exchanges(path: str) -> Iterator[Exchange]:
    """Yield the requests under a path, and raise `InputError` at the end if anything was unreadable."""
    tally = SkippedInput()
    for file in find_log_files([path], tally):
        yield from (entry.exchange for entry in read_file(file, tally))
    if tally.unreadable:
        raise InputError(tally.unreadable[0])


def is_plain_lines(file: LogFile) -> bool:
    """Whether the file can be read from any offset."""
    if not file.size:
        return False
    try:
        with open_unpacked(file, 1) as rest, open_unpacked(file) as stream:
            return not rest.peek(1).startswith(GZIP_MAGIC[1:]) and _detect_layout(file, stream) == "lines"
    except (OSError, EOFError, zlib.error, InputError):
        return False


def _detect_layout(file: LogFile, stream: io.BufferedReader) -> str:
    head = stream.peek(_HEAD)[:_HEAD].removeprefix(BOM_UTF8).lstrip()
    if not file.named and file.path.endswith(".md"):
        raise Skipped(_OTHER_KIND)
    if _DOCUMENT.match(head):
        return "json"
    if _OBJECT_LINE.match(head):
        return "lines"
    if _CASSETTE.search(head) or (file.named and _YAML_NAME.search(file.path)):
        return "yaml"
    has_name = _LOG_NAME.search(file.path) or _JSON_NAME.search(file.path) or _YAML_NAME.search(file.path)
    for magic, problem in _NOT_TEXT.items():
        if head.startswith(magic) and (file.named or has_name):
            raise InputError(f"{file.path}:1: {problem}")
    is_table = _TABLE_NAME.search(file.path)
    if is_table or (file.named and not _OBJECT_LINE.search(head)):
        if tables.find_header(head, file.field_paths):
            return "table"
        if is_table and file.named:
            raise InputError(f"{file.path}:1: {tables.NO_HEADER}")
    # A rotated file may begin within a line.
    is_rotated = _ROTATED_LINES_NAME.search(file.path) or (has_name and _OBJECT_LINE.search(head))
    if file.named or _JSON_NAME.search(file.path) or is_rotated:
        return "lines"
    raise Skipped(_OTHER_KIND)


def _read_lines(
    stream: io.BufferedReader,
    file: LogFile,
    tally: SkippedInput,
    on_progress: Callable[[int], None],
    end: int,
    stop: int | None,
    first_line: int,
) -> Iterator[LogEntry]:
    path = file.path
    session: SessionReader | None = None
    for number, line in enumerate(iter(partial(stream.readline, LINE_LIMIT + 1), b""), first_line):
        offset, end = end, end + len(line)
        if stop is not None and offset >= stop:
            return
        on_progress(len(line))
        if len(line) > LINE_LIMIT:
            raise InputError(f"{path}:{number}: the line is over the limit of {LINE_LIMIT >> 20} MiB")
        text = line.removeprefix(BOM_UTF8)
        if not text or text.isspace():
            continue
        outcomes = read_session_line(text, session) if session else read_line(text, file.field_paths)
        if outcomes and isinstance(outcomes[0], SessionBegins):
            session = outcomes[0].reader
            outcomes = read_session_line(text, session)
        for outcome in outcomes:
            if isinstance(outcome, Exchange):
                yield LogEntry(outcome, number, offset)
            else:
                reason = "unreadable line" if line.rstrip(b" \t\r").endswith((b"\n", b"}")) else "unfinished last line"
                _leave_out(outcome, tally, path, f"{path}:{number}", reason)


def _read_table(
    stream: io.BufferedReader, file: LogFile, tally: SkippedInput, on_progress: Callable[[int], None]
) -> Iterator[LogEntry]:
    header = tables.find_header(stream.peek(_HEAD)[:_HEAD], file.field_paths)
    if header is None:
        raise InputError(tables.NO_HEADER)
    has_times = False
    for number, row in tables.read_rows(stream, header, on_progress):
        for outcome in [row] if isinstance(row, InputError) else read_record(row, file.field_paths):
            if isinstance(outcome, Exchange) and has_times and outcome.time is None:
                outcome = InputError("unlike the rows above, it has no time. If it is a total, delete it")
            if isinstance(outcome, Exchange):
                has_times = outcome.time is not None
                yield LogEntry(outcome, number, 0)
            else:
                _leave_out(outcome, tally, file.path, f"{file.path}:{number}", "unreadable line")


def _fetch_body(exchange: Exchange, log: LogFile) -> None:
    """Give a call the body that lies in `data` beside its log. Where there is none, its usage still counts."""
    path, url = (name and f"{name[: name.rfind('/') + 1]}data/{exchange.body_file}" for name in (log.path, log.url))
    with suppress(OSError, EOFError, zlib.error, InputError), open_unpacked(LogFile(path, url=url)) as stream:
        if (body := _read_up_to(stream, BODY_LIMIT)).lstrip().startswith(b"{"):
            exchange.body, exchange.model = body, None


def _read_up_to(stream: io.BufferedReader, limit: int) -> bytes:
    # In pieces, because one large read would first allocate the whole limit.
    content = b"".join(islice(iter(partial(stream.read, _READ_SIZE), b""), limit // _READ_SIZE + 1))
    if len(content) > limit:
        raise InputError(f"the document is over the limit of {limit >> 20} MiB")
    return content


def _read_document(
    stream: io.BufferedReader, file: LogFile, layout: str, tally: SkippedInput, on_progress: Callable[[int], None]
) -> Iterator[LogEntry]:
    content = _read_up_to(stream, DOCUMENT_LIMIT)
    on_progress(len(content))
    records = _parse_json_records(content, file.path) if layout == "json" else _parse_yaml_records(content, file)
    outcomes: Iterator[ExchangeOrError] = (
        outcome for record in records for outcome in read_record(record, file.field_paths)
    )
    for number, outcome in enumerate(outcomes, 1):
        if isinstance(outcome, Exchange):
            yield LogEntry(outcome, number, None)
        else:
            _leave_out(outcome, tally, file.path, f"{file.path}: entry {number}", "unreadable entry")


def _leave_out(problem: InputError, tally: SkippedInput, path: str, place: str, reason: str) -> None:
    if isinstance(problem, Skipped):
        tally.skipped[str(problem)] += 1
    else:
        tally.refuse(path, f"{place}: {problem}", reason)


def _parse_json_records(content: bytes, path: str) -> Iterator[Any]:
    """Yield each JSON value, of which `jq` prints several in a row. An array stands for its items."""
    try:
        text, at = content.decode("utf-8-sig"), 0
        while (blanks := _BLANKS.match(text, at)) and blanks.end() < len(text):
            value, at = json.JSONDecoder().raw_decode(text, blanks.end())
            yield from value if isinstance(value, list) else [value]
    except UnicodeDecodeError:
        raise InputError(NOT_UTF8) from None
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: not valid JSON at column {error.colno} ({error.msg})") from None
    except ValueError as error:
        raise InputError(str(error)) from None
    except RecursionError:
        raise InputError(TOO_DEEP) from None


def _parse_yaml_records(content: bytes, file: LogFile) -> list[Any]:
    require_extra("yaml", "cassettes", "A YAML cassette")
    from prefix_snapshot._logs.safe_yaml import load_all

    records = [record for record in load_all(content, file.path, DOCUMENT_LIMIT) if record is not None]
    if records and all(isinstance(record, dict) and cassette.split_calls(record) is not None for record in records):
        return records
    if file.named:
        raise InputError(f'{file.path}:1: not a VCR cassette, since it has no list of "interactions"')
    raise Skipped(_OTHER_KIND)
