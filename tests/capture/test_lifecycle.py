import runpy
import subprocess
import sys
import textwrap
import unittest.mock
from types import ModuleType

import anthropic
import httpx
import httpx2
import openai
import pytest

from prefix_snapshot._capture import Capture
from tests.capture.support import ROOT, bodies, capturing, is_llm_route


def post(body=b""):
    transport = httpx2.MockTransport(lambda request: httpx2.Response(200))
    httpx2.Client(transport=transport).post("http://127.0.0.1/v1/messages", content=body)


def in_new_process(code):
    prelude = """
        import importlib.util, pathlib, sys
        from prefix_snapshot._capture import Capture
        recorded = []
        capture = Capture(lambda path: True, recorded.append, pathlib.Path())
    """
    script = textwrap.dedent(prelude) + textwrap.dedent(code)
    return subprocess.check_output([sys.executable, "-W", "error", "-c", script], text=True).strip()


def test_stop_leaves_nothing_patched():
    def state():
        classes = [httpx.Client, httpx.AsyncClient, httpx2.Client, httpx2.AsyncClient, unittest.mock.CallableMixin]
        classes += [anthropic._base_client.BaseClient, openai._base_client.BaseClient]
        return [dict(vars(owner)) for owner in classes], list(sys.meta_path)

    before = state()
    with capturing() as exchanges:
        post(b"during")
    post(b"after")
    assert state() == before
    assert bodies(exchanges) == [b"during"]


def test_only_the_innermost_capture_records():
    with capturing() as outer:
        post(b"before")
        with capturing() as inner:
            post(b"inside")
        post(b"after")
    assert (bodies(outer), bodies(inner)) == ([b"before", b"after"], [b"inside"])


def test_captures_may_start_and_stop_twice_and_in_any_order():
    recorded = []
    first, second = Capture(is_llm_route, [].append, ROOT), Capture(is_llm_route, recorded.append, ROOT)
    for step in (first.start, second.start, second.start, first.stop, first.stop):
        step()
    post(b"during")
    second.stop()
    post(b"after")
    assert bodies(recorded) == [b"during"]


def test_starting_imports_no_client_library():
    code = """
        capture.start()
        print({"anthropic", "openai", "httpx", "httpx2", "botocore", "unittest.mock", "pytest"} & set(sys.modules))
    """
    assert in_new_process(code) == "set()"


@pytest.mark.parametrize("order", ["capture.start(); {}", "{}; capture.start()"], ids=["after start", "before start"])
def test_httpx_as_an_alias_of_httpx2(order):
    code = f"""
        {order.format("import httpx2; httpx2.alias_httpx()")}
        import httpx
        httpx.Client(transport=httpx.MockTransport(lambda request: httpx.Response(200))).post("http://127.0.0.1/")
        capture.stop()
        print(len(recorded), hasattr(httpx.Client._send_handling_auth, "__wrapped__"))
    """
    assert in_new_process(code) == "1 False"


def test_a_stub_in_place_of_a_library_is_left_alone(monkeypatch):
    stub = ModuleType("httpx")
    monkeypatch.setitem(sys.modules, "httpx", stub)
    monkeypatch.setitem(sys.modules, "openai._base_client", unittest.mock.MagicMock())
    with capturing() as exchanges:
        post()
    assert len(exchanges) == 1
    assert vars(stub) == vars(ModuleType("httpx"))


@pytest.mark.parametrize("library", ["lib/site-packages/framework.py", "lib/dist-packages/tool.py", "../elsewhere.py"])
def test_the_caller_is_the_innermost_frame_of_the_project(library, tmp_path):
    root = tmp_path / "project"
    files = {library: "def relay(call):\n    eval('call()')\n", "app.py": "\nrelay(post)\n"}
    for name, text in files.items():
        (root / name).resolve().parent.mkdir(parents=True, exist_ok=True)
        (root / name).resolve().write_text(text)
    relay = runpy.run_path(str(root / library))["relay"]
    with capturing(root=root) as exchanges:
        runpy.run_path(str(root / "app.py"), {"relay": relay, "post": post})
        post()
    assert [exchange.caller for exchange in exchanges] == [(str(root / "app.py"), 2), None]
