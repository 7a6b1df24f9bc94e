"""The proxy is a guest: each side gets what the other sent. The servers here speak raw HTTP, to show every byte."""

import gzip
import json
import socket
import threading
from contextlib import ExitStack, closing
from http.client import HTTPConnection, IncompleteRead, RemoteDisconnected
from queue import Queue
from socketserver import StreamRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

import cramjam
import pytest

from prefix_snapshot._proxy.server import Proxy
from prefix_snapshot._proxy.upstream import parse_upstream
from prefix_snapshot._proxy.variables import list_unset_variables, point_at_proxy
from tests.capture.support import MESSAGES

BODY = json.dumps(MESSAGES, indent=3).encode()
USAGE = b'{"usage": {"input_tokens": 7}}'
STREAM_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
WAIT = 30


def reply(body=USAGE, status="200 OK", *headers):
    return "\r\n".join([f"HTTP/1.1 {status}", *headers, f"content-length: {len(body)}", "", ""]).encode() + body


def chunk(text):
    return b"%x\r\n%s\r\n" % (len(text), text)


class Upstream(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.received = []
        self.respond = lambda connection: connection.sendall(reply(USAGE, "200 OK", "connection: close"))


class Handler(StreamRequestHandler):
    def handle(self):
        head = [line.decode().strip() for line in iter(self.rfile.readline, b"\r\n")]
        length = next((int(line[15:]) for line in head if line.lower().startswith("content-length:")), 0)
        self.server.received.append((head, self.rfile.read(length)))
        self.server.respond(self.connection)


class Listener:
    def __init__(self):
        self.ended, self.messages = Queue(), []
        self.end = self.ended.put
        self.report_unrecorded = self.report_upstream_failure = self.messages.append

    def begin(self, call):
        pass


class Route:
    def __init__(self, proxy, upstream, stack):
        self.proxy, self.upstream, self.listener, self._stack = proxy, upstream, Listener(), stack
        self.lead_to(upstream.url)

    def lead_to(self, url, **environment):
        self.url = self.proxy.add_route(parse_upstream(url, environment), self.listener)

    def send(self, path="/v1/messages", body=BODY, headers=(), method="POST"):
        url = urlsplit(self.url)
        connection = self._stack.enter_context(closing(HTTPConnection(url.netloc, timeout=WAIT)))
        connection.putrequest(method, url.path + path, skip_accept_encoding=True)
        for name, value in [*headers, *([("Content-Length", len(body))] if body else [])]:
            connection.putheader(name, value)
        connection.endheaders(body)
        return connection

    def call(self, *arguments, **options):
        return self._stack.enter_context(self.send(*arguments, **options).getresponse())

    def next_call(self):
        return self.listener.ended.get(timeout=WAIT)


@pytest.fixture
def route():
    with Upstream() as upstream, ExitStack() as stack:
        threading.Thread(target=upstream.serve_forever, args=(0.005,), daemon=True).start()
        stack.callback(upstream.shutdown)
        yield Route(stack.enter_context(closing(Proxy(lambda call, body: None))), upstream, stack)


def test_both_sides_get_the_same_path_headers_and_bytes(route):
    headers = [("x-api-key", "secret"), ("anthropic-beta", "a"), ("anthropic-beta", "b"), ("X-Long", "x" * 20_000)]
    answer_headers = ["Set-Cookie: a=1", "Set-Cookie: b=2", "request-id: req_1"]
    route.upstream.respond = lambda connection: connection.sendall(reply(USAGE, "200 Fine", *answer_headers))
    route.lead_to(f"{route.upstream.url}/team%2Fone/anthropic")

    response = route.call("/v1/messages?beta=true&q=%41+b", headers=headers)

    [([start, host, *received], body)] = route.upstream.received
    assert start == "POST /team%2Fone/anthropic/v1/messages?beta=true&q=%41+b HTTP/1.1"
    assert host == f"Host: {urlsplit(route.upstream.url).netloc}"
    assert (received, body) == ([*map(": ".join, headers), f"Content-Length: {len(BODY)}"], BODY)
    assert (response.status, response.reason, response.read()) == (200, "Fine", USAGE)
    assert [*map(": ".join, response.getheaders())] == [*answer_headers, f"content-length: {len(USAGE)}"]
    exchange = route.next_call().exchange
    assert exchange.url == f"{route.upstream.url}/team%2Fone/anthropic/v1/messages"
    assert exchange.betas == "a,b"


def test_other_routes_pass_and_are_not_recorded(route):
    assert route.call("/v1/models", None, method="GET").read() == USAGE
    assert route.call("/v1/files", b"x" * (3 << 20)).read() == USAGE
    assert [len(body) for _, body in route.upstream.received] == [0, 3 << 20]
    assert route.listener.ended.empty()


@pytest.mark.parametrize(
    ("base", "target", "url"),
    [
        ("https://api.anthropic.com", "/v1/messages", "https://api.anthropic.com/v1/messages"),
        ("https://api.anthropic.com", "/messages", "https://api.anthropic.com/v1/messages"),
        ("https://api.anthropic.com", "/api/hello", "https://api.anthropic.com/api/hello"),
        ("https://api.openai.com/v1", "/v1/responses", "https://api.openai.com/v1/responses"),
        ("https://api.openai.com/v1/", "/v1/v1/responses", "https://api.openai.com/v1/responses"),
        ("https://api.deepseek.com", "/chat/completions", "https://api.deepseek.com/chat/completions"),
        ("https://u:p@gateway.example/a/v1?k=1", "/v1/messages?b", "https://gateway.example/a/v1/messages?b&k=1"),
    ],
)
def test_the_upstreams_url_is_restored(base, target, url):
    assert parse_upstream(base, {}).restore_url(target) == url


def test_a_login_in_the_base_url_reaches_only_the_upstream(route):
    route.lead_to(route.upstream.url.replace("//", "//ada:p%40ss@"))
    route.call().read()
    assert "Authorization: Basic YWRhOnBAc3M=" in route.upstream.received[0][0]
    assert "ada" not in route.url + route.next_call().exchange.url


def test_the_networks_own_proxy_is_used_for_the_upstream_and_not_for_ours(route):
    route.lead_to("http://gateway.example", http_proxy=route.upstream.url)
    route.call().read()
    assert route.upstream.received[0][0][0] == "POST http://gateway.example/v1/messages HTTP/1.1"
    assert parse_upstream("http://gateway.example", {"HTTP_PROXY": "p:1", "NO_PROXY": ".example"}).http_proxy is None
    assert point_at_proxy({"HTTPS_PROXY": "p:1", "NO_PROXY": "corp"}, str)["no_proxy"] == "corp,127.0.0.1"


def test_a_client_with_a_variable_of_its_own_is_not_sent_elsewhere():
    environment = {"OPENAI_API_BASE": "https://gateway.example/v1", "ANTHROPIC_BASE_URL": " "}
    assert point_at_proxy(environment, lambda upstream: upstream.root) == {
        "ANTHROPIC_BASE_URL": "https://api.anthropic.com",
        "GOOGLE_GEMINI_BASE_URL": "https://generativelanguage.googleapis.com",
        "OPENAI_API_BASE": "https://gateway.example",
    }
    assert ["OPENAI_BASE_URL was left unset" in note for note in list_unset_variables(environment)] == [True]


def test_only_a_url_that_was_given_out_leads_anywhere(route):
    route.url = route.proxy.url
    assert route.call().status == 404
    assert (route.upstream.received, urlsplit(route.url).hostname) == ([], "127.0.0.1")


def test_200_streams_each_give_their_first_event_before_any_last_one_is_sent(route):
    may_end = threading.Event()

    def stream(connection):
        connection.sendall(STREAM_HEAD + chunk(b'data: {"n": 1}\n\n'))
        may_end.wait(WAIT)
        connection.sendall(chunk(b'data: {"n": 2}\n\n') + chunk(b""))

    route.upstream.respond = stream
    responses = [route.call() for _ in range(200)]
    assert {response.readline() for response in responses} == {b'data: {"n": 1}\n'}
    assert route.listener.ended.empty()
    may_end.set()
    assert {response.read() for response in responses} == {b'\ndata: {"n": 2}\n\n'}
    assert route.next_call().exchange.response() == [{"n": 1}, {"n": 2}]


@pytest.mark.parametrize(
    ("encoding", "compress"),
    [("gzip", gzip.compress), ("br", cramjam.brotli.compress), ("zstd", cramjam.zstd.compress)],
)
def test_compressed_bodies_pass_as_they_are_and_are_read(route, encoding, compress):
    sent, answered = bytes(compress(BODY)), bytes(compress(USAGE))
    route.upstream.respond = lambda peer: peer.sendall(reply(answered, "200 OK", f"content-encoding: {encoding}"))
    assert route.call(body=sent, headers=[("content-encoding", encoding)]).read() == answered
    assert route.upstream.received[0][1] == sent
    exchange = route.next_call().exchange
    assert (exchange.body, exchange.response()) == (BODY, [json.loads(USAGE)])


def test_an_error_passes_and_its_retry_is_the_same_call(route):
    answers = [reply(b'{"error": "bad key sk-1"}', "529 Overloaded", "connection: close"), reply()]
    route.upstream.respond = lambda connection: connection.sendall(answers.pop(0))
    refused = route.call()
    assert (refused.status, refused.read()) == (529, b'{"error": "bad key sk-1"}')
    first = route.next_call()
    assert first.exchange.response() == ()
    route.call().read()
    retry = route.next_call()
    assert (retry.is_retry, retry.number, retry.exchange) == (True, first.number, first.exchange)


def test_a_redirect_within_the_upstream_stays_in_the_proxy(route):
    places = ["/v2/messages", "https://other.example/v1/messages"]
    route.upstream.respond = lambda peer: peer.sendall(
        reply(b"", "307 Moved", f"location: {places.pop(0)}", "connection: close")
    )
    assert route.call().headers["location"] == f"{route.url}/v2/messages"
    assert route.call().headers["location"] == "https://other.example/v1/messages"


def test_an_upstream_that_is_down_is_a_broken_connection(route):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        route.lead_to(f"http://127.0.0.1:{unused.getsockname()[1]}")
        with pytest.raises((RemoteDisconnected, ConnectionError)):
            route.call()
    assert route.next_call().status == 0
    assert "failed with ClientConnectorError" in route.listener.messages[0]


@pytest.mark.parametrize("start", [STREAM_HEAD + chunk(b'data: {"n": 1}\n\n'), reply(b'data: {"n": 1}\n\nmore')[:-4]])
def test_a_response_that_is_cut_off_stays_cut_off(route, start):
    route.upstream.respond = lambda connection: connection.sendall(start)
    with pytest.raises(IncompleteRead) as cut:
        route.call().read()
    assert cut.value.partial == b'data: {"n": 1}\n\n'
    assert route.next_call().exchange.response() == [{"n": 1}]


@pytest.mark.parametrize("start", [b"", STREAM_HEAD + chunk(b"data: {}\n\n")])
def test_a_client_that_hangs_up_hangs_up_on_the_upstream(route, start):
    seen = Queue()

    def stall(connection):
        connection.sendall(start)
        seen.put("the request")
        seen.put(connection.recv(1))

    route.upstream.respond = stall
    connection = route.send()
    assert seen.get(timeout=WAIT) == "the request"
    if start:
        connection.getresponse().close()
    connection.close()
    assert seen.get(timeout=WAIT) == b""
    assert (route.next_call().exchange.body, route.listener.messages) == (BODY, [])


def test_a_websocket_is_refused_and_reported(route):
    upgrade = [("Connection", "Upgrade"), ("Upgrade", "websocket")]
    assert route.call("/v1/responses", None, upgrade, "GET").status == 426
    assert "WebSocket" in route.listener.messages[0]
