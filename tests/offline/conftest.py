import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anthropic
import httpx2
import openai
import pytest

from prefix_snapshot._offline import Offline, StandIn

# Loading the system's certificates is most of the cost of making a client.
NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


class LeftTheMachine(BaseException):
    """Not an `Exception`, so that no SDK retries or hides it."""


@pytest.fixture(autouse=True)
def sealed(monkeypatch):
    """These tests name real hosts. Whatever the stand-in does, nothing may reach one."""
    resolve, connect = socket.getaddrinfo, socket.socket.connect

    def check(host):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            raise LeftTheMachine(host)

    def guarded_resolve(host, *args, **kwargs):
        check(host)
        return resolve(host, *args, **kwargs)

    def guarded_connect(self, address):
        if self.family in (socket.AF_INET, socket.AF_INET6):
            check(address[0])
        return connect(self, address)

    monkeypatch.setattr(socket, "getaddrinfo", guarded_resolve)
    monkeypatch.setattr(socket.socket, "connect", guarded_connect)
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.lower(), raising=False)


@pytest.fixture
def stand_in(sealed):
    stand_in = StandIn()
    offline = Offline(lambda: stand_in)
    offline.start()
    yield stand_in
    offline.stop()


@pytest.fixture
def http(stand_in):
    with httpx2.Client(verify=NO_CERTIFICATES) as client:
        yield client


# Strict validation checks every reply against the SDK's own models.
@pytest.fixture
def claude(http):
    return anthropic.Anthropic(http_client=http, _strict_response_validation=True)


@pytest.fixture
def gpt(http):
    return openai.OpenAI(http_client=http, _strict_response_validation=True)


class Echo(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.send_response(200)
        self.send_header("content-length", str(len(body)))
        self.send_header("x-target", self.path)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST

    def log_message(self, *args):
        pass


@pytest.fixture(scope="package")
def echo_server():
    """Sends back what it gets. As a proxy, it shows what would have gone out to another host."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
        thread.join()
