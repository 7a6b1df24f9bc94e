"""Reads a CSV file as rows."""

import csv
import io
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.exchange import Json
from prefix_snapshot._logs.rows import FieldPaths
from prefix_snapshot._logs.skipped import NOT_UTF8
from prefix_snapshot._logs.token_counts import is_input_count

_MAX_TITLE_LINES = 10
_MAX_HEADER_LENGTH = 4000
_CELL_LIMIT = 64 << 20
NO_HEADER = "it has no header with a column such as input_tokens. Name the column with --field prompt_tokens=COLUMN"


def find_header(head: bytes, paths: FieldPaths) -> tuple[int, str] | None:
    """Return how many lines stand above the header, and the delimiter. None if the text is no table of calls."""
    mapped = {path.lower() for _, path in paths}
    for number, line in enumerate(head.decode("utf-8-sig", errors="replace").splitlines()[:_MAX_TITLE_LINES]):
        with suppress(csv.Error):
            delimiter = csv.Sniffer().sniff(line[:_MAX_HEADER_LENGTH], ",;\t|").delimiter
            names = [name.strip().lower() for name in next(csv.reader([line], delimiter=delimiter))]
            has_usage = "usage" in names and any("model" in name for name in names)
            if has_usage or any(is_input_count(name) or name in mapped for name in names):
                return number, delimiter
    return None


def read_rows(
    stream: io.BufferedReader, header: tuple[int, str], on_progress: Callable[[int], None]
) -> Iterator[tuple[int, Json | InputError]]:
    """Yield each row that is not empty with the number of its line. The header's names are put in snake case."""

    def read_lines() -> Iterator[str]:
        for line in text:
            on_progress(len(line))
            yield line

    text = io.TextIOWrapper(stream, encoding="utf-8-sig", newline="")
    title_lines, delimiter = header
    csv.field_size_limit(_CELL_LIMIT)
    reader = csv.reader(islice(read_lines(), title_lines, None), delimiter=delimiter, skipinitialspace=True)
    try:
        names = [name.strip().lower().replace(" ", "_") for name in next(reader)]
        for cells in filter(lambda cells: any(map(str.strip, cells)), reader):
            if len(cells) < len(names) or any(cells[len(names) :]):
                row: Json | InputError = InputError(f"the row has {len(cells)} cells, and the header {len(names)}")
            else:
                row = dict(zip(names, map(str.strip, cells), strict=False))
            yield title_lines + reader.line_num, row
    except UnicodeDecodeError:
        raise InputError(NOT_UTF8) from None
    except csv.Error as error:
        raise InputError(f"line {title_lines + reader.line_num} is not CSV: {error}") from None
    finally:
        text.close()
