"""Captures what goes through an aiohttp `ClientSession`.

`post` and `request` are patched as well as `_request`, because vcrpy and aioresponses replace that method.
"""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from inspect import iscoroutine
from types import ModuleType
from typing import Any

from prefix_snapshot._capture.event_stream import parse_response_body
from prefix_snapshot._capture.imports import Undo
from prefix_snapshot._capture.in_flight import mark_in_flight, record_request
from prefix_snapshot._capture.intercepted_call import disguise_coroutine
from prefix_snapshot._capture.patching import Method, wrap_methods
from prefix_snapshot._capture.recorder import report_failures
from prefix_snapshot._core.exchange import Exchange


def patch(aiohttp: ModuleType) -> Undo:
    async def await_response(pending: Awaitable[Any], exchange: Exchange | None) -> Any:
        with mark_in_flight(exchange):
            response = await pending
        if exchange and isinstance(response, aiohttp.ClientResponse):
            with report_failures("a response"):
                _watch_response(exchange, response, aiohttp.StreamReader)
        return response

    def follow(exchange: Exchange | None, make_manager: Callable[[], Any]) -> Any:
        """The manager awaits its coroutine when the application enters or awaits it."""
        with mark_in_flight(exchange):
            manager = make_manager()
        if exchange and iscoroutine(pending := getattr(manager, "_coro", None)):
            manager._coro = disguise_coroutine(pending, await_response(pending, exchange))
        return manager

    def wrap_post(original: Method) -> Method:
        def post(session: Any, url: Any, **options: Any) -> Any:
            return follow(_record(session, "POST", url, options), lambda: original(session, url, **options))

        return post

    def wrap_request(original: Method) -> Method:
        def request(session: Any, method: Any, url: Any, **options: Any) -> Any:
            return follow(_record(session, method, url, options), lambda: original(session, method, url, **options))

        return request

    def wrap_private_request(original: Method) -> Method:
        async def request(session: Any, method: Any, str_or_url: Any, **options: Any) -> Any:
            exchange = _record(session, method, str_or_url, options)
            return await await_response(original(session, method, str_or_url, **options), exchange)

        return request

    return wrap_methods(
        aiohttp,
        {
            "ClientSession.post": wrap_post,
            "ClientSession.request": wrap_request,
            "ClientSession._request": wrap_private_request,
        },
    )


def _record(session: Any, method: Any, url: Any, options: Mapping[str, Any]) -> Exchange | None:
    def read_body() -> object:
        if options.get("json") is not None:
            return session._json_serialize(options["json"])
        # A `Payload` keeps its bytes in `_value`.
        return getattr(options.get("data"), "_value", options.get("data"))

    with report_failures("an HTTP request"):
        given = options.get("headers")
        headers = [*session.headers.items(), *(given.items() if isinstance(given, Mapping) else ())]
        betas = next((value for name, value in reversed(headers) if name.lower() == "anthropic-beta"), "")
        return record_request(method, url if "://" in str(url) else session._build_url(url), read_body, betas)
    return None


def _watch_response(exchange: Exchange, response: Any, reader_class: Any) -> None:
    if response._body is not None:
        exchange.response = partial(parse_response_body, response._body)
    elif type(response.content) is reader_class:
        chunks: list[bytes] = []
        exchange.response = lambda: parse_response_body(b"".join(chunks))

        def read_chunk(reader: Any, size: int) -> bytes:
            chunks.append(reader_class._read_nowait_chunk(reader, size))
            return chunks[-1]

        # Every way to read passes this method. A reader has slots, so only a subclass can replace a method.
        members = {"__slots__": (), "_read_nowait_chunk": read_chunk}
        response.content.__class__ = type(reader_class.__name__, (reader_class,), members)
