"""Reads a trace: JSON Lines, each a request body or an object around one."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any
from urllib.parse import urlsplit

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.exchange import Exchange, public_url, response_documents
from prefix_snapshot._providers import is_llm_route
from prefix_snapshot._providers.decoding import NESTING_LIMIT, SharingDecoder
from prefix_snapshot._text import encoded
from prefix_snapshot._traces.headers import header

LINE_LIMIT = 64 << 20


def read_lines(file: IO[bytes], path: str, on_progress: Callable[[int], None]) -> Iterator[Exchange]:
    decoder = SharingDecoder()
    for number, line in enumerate(iter(partial(file.readline, LINE_LIMIT + 1), b""), 1):
        on_progress(len(line))
        try:
            if len(line) > LINE_LIMIT:
                raise ValueError(f"the line is over the limit of {LINE_LIMIT >> 20} MiB")
            text = line.decode("utf-8-sig")
            if text and not text.isspace():
                yield exchange_of(decoder.decode(text))
        except UnicodeDecodeError:
            raise InputError(f"{path}:{number}: the file is not UTF-8 text") from None
        except json.JSONDecodeError as error:
            problem = f"not valid JSON at column {error.pos + 1} ({error.msg})"
            hint = "A trace has one object on each line, and its lines end in LF or CRLF"
            raise InputError(f"{path}:{number}: {problem}. {hint}") from None
        except RecursionError:
            raise InputError(f"{path}:{number}: nested deeper than the limit of {NESTING_LIMIT} levels") from None
        except ValueError as error:
            raise InputError(f"{path}:{number}: {error}") from None


def exchange_of(line: Any) -> Exchange:
    if not isinstance(line, dict):
        raise ValueError("the line is not a JSON object")
    if "request" not in line and "url" not in line:
        return Exchange("", line)
    url, body, response = line.get("url") or "", line.get("request"), line.get("response")
    if not isinstance(url, str):
        raise ValueError('"url" is not a string')
    if not isinstance(body, dict):
        if not url or is_llm_route(urlsplit(url).path):
            raise ValueError('"request" is not a JSON object')
        body = {}
    if isinstance(response, str):
        response = response_documents(encoded(response))
    documents = [each for each in (response if isinstance(response, list) else [response]) if isinstance(each, dict)]
    exchange = Exchange(public_url(url), body, header(line.get("headers"), "anthropic-beta"), lambda: documents)
    exchange.test = str(line.get("test") or "")
    return exchange
