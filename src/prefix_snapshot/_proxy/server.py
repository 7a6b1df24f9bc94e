"""Passes each call on to its upstream, or to the stand-in, and tells a listener about the LLM calls among them."""

import asyncio
import inspect
import logging
import secrets
import socket
import threading
from collections.abc import Callable, Iterable
from io import BytesIO
from typing import NamedTuple, Protocol
from urllib.parse import urljoin, urlsplit

import aiohttp
from aiohttp import web
from yarl import URL

from prefix_snapshot._offline.wire import HttpCall, HttpReply, describe_call
from prefix_snapshot._providers.routes import is_llm_route
from prefix_snapshot._proxy.calls import CallTracker, ProxiedCall
from prefix_snapshot._proxy.upstream import Upstream
from prefix_snapshot._proxy.variables import HOST

Answer = Callable[[HttpCall, bytes], HttpReply | None]
"""Answers a call in the upstream's place, or returns None to let the call out."""

# Taken on import, so that neither capture nor a test's cassette or mock sees what the proxy passes on.
_send = inspect.unwrap(aiohttp.ClientSession._request)

# These describe one connection, and not the message (RFC 9110, section 7.6.1).
_HOP_BY_HOP = frozenset(
    {"connection", "keep-alive", "proxy-authorization", "proxy-connection", "te", "transfer-encoding", "upgrade"}
)
_ADDED_TO_REQUESTS = ("Accept", "Accept-Encoding", "Content-Type", "User-Agent")
_ADDED_TO_RESPONSES = ("Content-Type", "Date", "Server")
_HEADER_LIMITS = {"max_line_size": 1 << 16, "max_field_size": 1 << 16}
_BACKLOG = 1024
_LAST_CALLS_SECONDS = 0.2


class Listener(Protocol):
    """Its methods run on the proxy's thread."""

    def begin(self, call: ProxiedCall) -> None: ...

    def end(self, call: ProxiedCall) -> None: ...

    def report_unrecorded(self, message: str) -> None: ...

    def report_upstream_failure(self, message: str) -> None: ...


class _ProxyRoute(NamedTuple):
    token: str
    upstream: Upstream
    listener: Listener


class Proxy:
    """Serves on a thread of its own until `close`. Only a URL that `add_route` gave out leads anywhere."""

    def __init__(self, answer: Answer) -> None:
        self._answer = answer
        self._routes: dict[str, _ProxyRoute] = {}
        self._calls = CallTracker()
        self._socket = socket.create_server((HOST, 0), backlog=_BACKLOG)
        self.url = f"http://{HOST}:{self._socket.getsockname()[1]}"
        self._loop = asyncio.SelectorEventLoop()
        self._is_closing = asyncio.Event()
        self._thread = threading.Thread(target=self._run_loop, name="prefix-snapshot proxy", daemon=True)
        self._thread.start()

    def add_route(self, upstream: Upstream, listener: Listener) -> str:
        """Return a base URL. Its token cannot be guessed, so no other account or web page can use the route."""
        token = secrets.token_hex(8)
        self._routes[token] = _ProxyRoute(token, upstream, listener)
        return f"{self.url}/{token}{upstream.ending}"

    def close(self) -> None:
        """Calls that are still open are cut off. Their listeners have heard of their end when this returns."""
        self._loop.call_soon_threadsafe(self._is_closing.set)
        self._thread.join()
        self._loop.close()

    def _run_loop(self) -> None:
        self._loop.run_until_complete(self._serve())

    async def _serve(self) -> None:
        application = web.Application()
        application.router.add_route("*", "/{token}{rest:.*}", self._handle)
        application.on_response_prepare.append(_drop_added_headers)
        # aiohttp would log a malformed request, with its key.
        silent = logging.Logger("prefix_snapshot.proxy", logging.CRITICAL + 1)
        runner = web.AppRunner(
            application,
            access_log=None,
            logger=silent,
            auto_decompress=False,
            handler_cancellation=True,
            shutdown_timeout=_LAST_CALLS_SECONDS,
            **_HEADER_LIMITS,  # type: ignore[arg-type]
        )
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=_ADDED_TO_REQUESTS,
            auto_decompress=False,
            **_HEADER_LIMITS,  # type: ignore[arg-type]
        ) as self._session:
            await runner.setup()
            await web.SockSite(runner, self._socket, backlog=_BACKLOG).start()
            await self._is_closing.wait()
            await runner.cleanup()
            await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        route = self._routes.get(request.match_info["token"])
        if route is None or not request.raw_path.startswith(f"/{route.token}"):
            raise web.HTTPNotFound(text="prefix-snapshot: this is not one of the proxy's base URLs")
        if request.headers.get("upgrade", "").lower() == "websocket":
            route.listener.report_unrecorded("a WebSocket was refused: the proxy passes on only HTTP requests")
            raise web.HTTPUpgradeRequired(text="prefix-snapshot: the proxy does not pass on WebSockets")
        url = route.upstream.restore_url(request.raw_path.removeprefix(f"/{route.token}"))
        call, body = describe_call(request.method, url, request.headers.items()), await request.content.read()
        proxied = None
        if call.method == "POST" and is_llm_route(urlsplit(url).path):
            route.listener.begin(proxied := self._calls.begin(route.token, call, body))
        try:
            if reply := self._answer(call, proxied.exchange.body if proxied else body):  # type: ignore[arg-type]
                if proxied:
                    proxied.begin_response(reply.status, reply.headers).append(reply.body)
                response = web.Response(status=reply.status, headers=reply.headers, body=reply.body)
                await response.prepare(request)
                await response.write_eof()
                return response
            return await self._forward(request, route, url, body, proxied)
        finally:
            if proxied:
                self._calls.end(route.token, proxied)
                route.listener.end(proxied)

    async def _forward(
        self, request: web.Request, route: _ProxyRoute, url: str, body: bytes, proxied: ProxiedCall | None
    ) -> web.StreamResponse:
        headers = _keep_end_to_end(request.raw_headers, "host", "expect")
        if route.upstream.authorization and "authorization" not in request.headers:
            headers.append(("Authorization", route.upstream.authorization))
        response = _PassedOnResponse()
        try:
            options = {"headers": headers, "data": BytesIO(body) if body else None, "proxy": route.upstream.http_proxy}
            answer = await _send(
                self._session, request.method, URL(url, encoded=True), allow_redirects=False, **options
            )
            async with answer:
                chunks = proxied.begin_response(answer.status, answer.headers) if proxied else None
                response.set_status(answer.status, answer.reason)
                response.headers.extend(_keep_end_to_end(answer.raw_headers))
                if location := answer.headers.get("location"):
                    response.headers["Location"] = self._redirect_to_proxy(urljoin(url, location), route)
                await response.prepare(request)
                async for chunk in answer.content.iter_any():
                    if chunks is not None:
                        chunks.append(chunk)
                    await response.write(chunk)
            await response.write_eof()
        except Exception as error:
            # A status such as 502 would be an answer. The client must see a broken connection, as it would have.
            if request.transport and not request.transport.is_closing():
                host = urlsplit(route.upstream.root).netloc
                route.listener.report_upstream_failure(f"a call to {host} failed with {type(error).__name__}")
                request.transport.close()
        return response

    def _redirect_to_proxy(self, location: str, route: _ProxyRoute) -> str:
        """A client drops its key on the way to another host, so a redirect within the upstream stays in the proxy."""
        rest = location.removeprefix(f"{route.upstream.root}/")
        return location if rest == location else f"{self.url}/{route.token}/{rest}"


class _PassedOnResponse(web.StreamResponse):
    absent_headers: Iterable[str] = ()

    async def prepare(self, request: web.BaseRequest) -> aiohttp.abc.AbstractStreamWriter | None:
        self.absent_headers = [name for name in _ADDED_TO_RESPONSES if name not in self.headers]
        return await super().prepare(request)


async def _drop_added_headers(request: web.Request, response: web.StreamResponse) -> None:
    for name in getattr(response, "absent_headers", ()):
        response.headers.pop(name, None)


def _keep_end_to_end(raw_headers: Iterable[tuple[bytes, bytes]], *also_dropped: str) -> list[tuple[str, str]]:
    headers = ((name.decode("latin-1"), value.decode(errors="replace")) for name, value in raw_headers)
    dropped = _HOP_BY_HOP.union(also_dropped)
    return [(name, value) for name, value in headers if name.lower() not in dropped]
