"""Patches at the last step before each HTTP library connects.

Mocks and cassettes sit above that step, so they answer first and the stand-in gets only what would have gone out.
"""

import functools
from collections.abc import Iterable
from io import BytesIO
from types import ModuleType, SimpleNamespace
from typing import Any, Protocol

from prefix_snapshot._capture.imports import Undo, when_imported
from prefix_snapshot._capture.in_flight import to_body
from prefix_snapshot._capture.patching import Method, wrap_methods
from prefix_snapshot._offline.aiohttp_connection import answered_connection
from prefix_snapshot._offline.wire import HttpCall, HttpReply, describe_call


class Answerer(Protocol):
    def concerns(self, call: HttpCall) -> bool: ...

    def answer(self, call: HttpCall, body: bytes) -> HttpReply | None:
        """None if the body shows that the call is other traffic after all."""


def patch_transports(answerer: Answerer) -> list[Undo]:
    patches = {
        "httpcore": _httpcore,
        "httpcore2": _httpcore,
        "urllib3": _urllib3,
        "aiohttp": _aiohttp,
        "urllib.request": _urllib,
    }
    return [when_imported(name, functools.partial(patch, answerer)) for name, patch in patches.items()]


def _httpcore(answerer: Answerer, httpcore: ModuleType) -> Undo:
    """Under httpx and httpx2. Their own `HTTPTransport` would be too high: respx patches beneath it."""

    def describe(request: Any) -> HttpCall:
        url = request.url
        return _call(request.method, _origin(url.scheme, url.host) + _text(url.target), request.headers)

    def respond(call: HttpCall, request: Any, body: bytes) -> Any:
        if reply := answerer.answer(call, body):
            return httpcore.Response(reply.status, headers=reply.headers, content=reply.body)
        # The stream is used up, and the request still has to go out.
        request.stream = httpcore.Request(request.method, request.url, content=body).stream
        return None

    def sending(send: Method) -> Method:
        def handle_request(self: Any, request: Any) -> Any:
            call = describe(request)
            if answerer.concerns(call) and (response := respond(call, request, b"".join(request.stream))):
                return response
            return send(self, request)

        return handle_request

    def sending_async(send: Method) -> Method:
        async def handle_async_request(self: Any, request: Any) -> Any:
            call = describe(request)
            if answerer.concerns(call):
                body = b"".join([chunk async for chunk in request.stream])
                if response := respond(call, request, body):
                    return response
            return await send(self, request)

        return handle_async_request

    return wrap_methods(
        httpcore, {"ConnectionPool.handle_request": sending, "AsyncConnectionPool.handle_async_request": sending_async}
    )


def _urllib3(answerer: Answerer, urllib3: ModuleType) -> Undo:
    """Under botocore and requests."""

    def sending(send: Method) -> Method:
        def urlopen(self: Any, method: str, url: str, body: Any = None, headers: Any = None, *a: Any, **kw: Any) -> Any:
            # Through a plain HTTP proxy the URL is already absolute.
            absolute = _origin(self.scheme, self.host) + url if url.startswith("/") else url
            call = _call(method, absolute, (headers or self.headers).items())
            concerns_stand_in = answerer.concerns(call) and not _only_replays(self.ConnectionCls)
            if concerns_stand_in and (reply := answerer.answer(call, to_body(body))):
                preload = kw.get("preload_content", True)
                return urllib3.HTTPResponse(BytesIO(reply.body), reply.headers, reply.status, preload_content=preload)
            return send(self, method, url, body, headers, *a, **kw)

        return urlopen

    return wrap_methods(urllib3, {"HTTPConnectionPool.urlopen": sending})


def _urllib(answerer: Answerer, urllib_request: ModuleType) -> Undo:
    def opening(open_connection: Method) -> Method:
        def do_open(self: Any, http_class: Any, req: Any, **kwargs: Any) -> Any:
            call = _call(req.get_method(), req.full_url, req.header_items())
            concerns_stand_in = answerer.concerns(call) and not _only_replays(http_class)
            if concerns_stand_in and (reply := answerer.answer(call, to_body(req.data))):
                socket = SimpleNamespace(makefile=lambda mode: BytesIO(reply.to_bytes()))
                response = urllib_request.http.client.HTTPResponse(socket)
                response.begin()
                # urllib's other handlers expect these two.
                response.url, response.msg = req.full_url, response.reason
                return response
            return open_connection(self, http_class, req, **kwargs)

        return do_open

    return wrap_methods(urllib_request, {"AbstractHTTPHandler.do_open": opening})


def _only_replays(connection_class: Any) -> bool:
    """vcrpy works beneath our patch, in the connection class. A cassette that may record would let the call out."""
    cassette = getattr(connection_class, "cassette", None)
    return bool(cassette is not None and cassette.write_protected)


def _aiohttp(answerer: Answerer, aiohttp: ModuleType) -> Undo:
    """Under LiteLLM's and google-genai's async calls, and the SDKs' aiohttp clients."""

    def connecting(open_connection: Method) -> Method:
        async def connect(self: Any, req: Any, *args: Any, **kwargs: Any) -> Any:
            call = _call(req.method, str(req.url), req.headers.items())
            if answerer.concerns(call):
                body = req.body if isinstance(req.body, bytes) else await req.body.as_bytes()
                if reply := answerer.answer(call, body):
                    return answered_connection(aiohttp, self, req, reply)
            return await open_connection(self, req, *args, **kwargs)

        return connect

    return wrap_methods(aiohttp, {"BaseConnector.connect": connecting})


def _origin(scheme: str | bytes, host: str | bytes) -> str:
    name = _text(host)
    return f"{_text(scheme)}://[{name}]" if ":" in name else f"{_text(scheme)}://{name}"


def _call(method: str | bytes, url: str, headers: Iterable[tuple[Any, Any]]) -> HttpCall:
    return describe_call(_text(method), url, ((_text(name), _text(value)) for name, value in headers))


def _text(value: object) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)
