"""`record`, with the real SDKs against a server on loopback."""

import asyncio
import gc
import json
import multiprocessing
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from unittest.mock import MagicMock

import anthropic
import httpx
import httpx2
import openai
import pytest
from botocore.config import Config
from botocore.session import Session

from prefix_snapshot._logs import SkippedInput, find_log_files, read_file
from prefix_snapshot._record import record
from prefix_snapshot._record.calls import recordings
from tests.capture.provider import REPLY, Server
from tests.capture.support import CHAT, KEY, MESSAGES, capturing, run_with

URL = "https://llm.invalid/v1/messages"


@pytest.fixture
def trace(tmp_path):
    return tmp_path / "logs" / "trace.jsonl"


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def http():
    with httpx2.Client(verify=False, trust_env=False) as client:
        yield client


@pytest.fixture
def claude(server, http):
    return anthropic.Anthropic(api_key=KEY, base_url=server.url, http_client=http)


def lines(trace):
    return [json.loads(line) for line in trace.read_text().splitlines()]


def read(trace):
    tally = SkippedInput()
    return [entry.exchange for entry in read_file(*find_log_files([str(trace)], tally), tally)], tally


def post(body=MESSAGES, url=URL, answer=lambda request: httpx.Response(200, json={"id": "msg_1"}), **options):
    with httpx.Client(transport=httpx.MockTransport(answer)) as client:
        return client.post(url, json=body, **options)


def test_a_call_is_in_the_file_with_its_time_as_soon_as_it_ends(trace, claude, server):
    with record(trace):
        before = time.time()
        claude.messages.create(**MESSAGES, extra_headers={"anthropic-beta": "new"})
        after = time.time()
        [line] = lines(trace)
    assert (line["url"], line["request"]) == (f"{server.url}/v1/messages", json.loads(server.bodies[0]))
    assert (line["response"]["usage"]["input_tokens"], line["headers"]) == (10, {"anthropic-beta": "new"})
    start = datetime.fromisoformat(line["time"]).timestamp()
    assert before - 1e-5 <= start < start + line["duration"] <= after + 1e-3


@pytest.mark.parametrize("compress", [False, True])
def test_a_stream_is_written_once_it_is_read(trace, server, http, compress):
    server.compress = compress
    gpt = openai.OpenAI(api_key=KEY, base_url=f"{server.url}/v1", http_client=http)
    with record(trace):
        stream = gpt.chat.completions.create(**CHAT, stream=True)
        assert lines(trace) == []
        assert [chunk.choices[0].delta.content for chunk in stream] == [REPLY]
        assert REPLY in json.dumps(lines(trace)[0]["response"])
    assert len(lines(trace)) == 1


def test_tasks_are_recorded(trace, server):
    http = httpx2.AsyncClient(verify=False, trust_env=False)
    claude = anthropic.AsyncAnthropic(api_key=KEY, base_url=server.url, http_client=http)

    async def streamed():
        async with claude.messages.stream(**MESSAGES) as stream:
            return await stream.get_final_text()

    with record(trace):
        run_with(claude, lambda: asyncio.gather(streamed(), streamed(), claude.messages.create(**MESSAGES)))
        assert [REPLY in json.dumps(line["response"]) for line in lines(trace)] == [True] * 3


def test_bedrock_calls_are_recorded(trace, server):
    keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": KEY}
    config = Config(proxies={}, defaults_mode="legacy")
    bedrock = Session().create_client("bedrock-runtime", "us-east-1", endpoint_url=server.url, config=config, **keys)
    converse = {"modelId": "claude", "messages": [{"role": "user", "content": [{"text": "Weather?"}]}]}
    invoke = {"modelId": "claude", "body": json.dumps(MESSAGES)}
    with record(trace):
        results = [bedrock.converse(**converse), bedrock.converse_stream(**converse), bedrock.invoke_model(**invoke)]
        assert len(list(results[1]["stream"])) == 2
        assert REPLY.encode() in results[2]["body"].read()
        assert [REPLY in json.dumps(line["response"]) for line in lines(trace)] == [True] * 3
    bedrock.close()


def test_a_stream_that_is_dropped_or_still_open_is_written_too(trace):
    def opened():
        answer = httpx.MockTransport(lambda request: httpx.Response(200, content=iter([b"data: {}\n\n"])))
        client = httpx.Client(transport=answer)
        return client.send(client.build_request("POST", URL, json=MESSAGES), stream=True)

    with record(trace):
        opened()
        gc.collect()
        assert (len(lines(trace)), recordings[trace.resolve()].waiting) == (1, {})
        response = opened()
    assert response.read() == b"data: {}\n\n"
    assert len(lines(trace)) == 2


def test_failed_attempts_are_written_but_not_checked(trace, claude, server):
    def refuse(request):
        raise httpx.ConnectError("refused")

    server.failures = [429]
    with record(trace):
        claude.messages.create(**MESSAGES)
        with pytest.raises(httpx.ConnectError):
            post(answer=refuse)
    exchanges, tally = read(trace)
    assert (len(exchanges), tally.skipped, tally.unreadable) == (1, {"failed call": 2}, [])


def test_no_credential_is_written(trace):
    servers = [{"type": "url", "name": "shop", "url": f"https://shop.invalid/?key={KEY}", "authorization_token": KEY}]
    with record(trace):
        post(MESSAGES | {"mcp_servers": servers}, f"https://me:{KEY}@llm.invalid/v1/messages?key={KEY}")
        post(answer=lambda request: httpx.Response(401, json={"error": f"bad key {KEY}"}), headers={"x-api-key": KEY})
    assert len(lines(trace)) == 2
    assert KEY not in trace.read_text()


def test_mocks_and_other_services_are_left_out(trace):
    with record(trace):
        MagicMock().messages.create(**MESSAGES)
        post({"input": "Hi"}, "https://llm.invalid/v1/embeddings")
        post({"channel": "general", "text": "Hi"}, "https://chat.invalid/messages")
    assert lines(trace) == []


def test_the_plugin_records_beside_it_and_nothing_stays_patched(trace, claude):
    original = httpx2.Client._send_single_request
    with capturing() as exchanges:
        with record(trace):
            claude.messages.create(**MESSAGES)
        claude.messages.create(**MESSAGES)
    assert [REPLY in json.dumps(exchange.response()) for exchange in exchanges] == [True, True]
    assert len(lines(trace)) == 1
    assert httpx2.Client._send_single_request is original


def test_blocks_may_overlap(trace, tmp_path):
    with record(trace):
        with record(str(trace)), record(tmp_path / "other.jsonl"):
            post()
        post()
    assert (len(lines(trace)), len(lines(tmp_path / "other.jsonl"))) == (2, 1)


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_and_forked_processes_write_whole_lines_once(trace):
    def work(worker):
        bodies = [MESSAGES | {"system": f"{worker} {number} " + "rules " * 5000} for number in range(10)]
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(post, bodies))

    with record(trace):
        children = [multiprocessing.get_context("fork").Process(target=work, args=[worker]) for worker in (1, 2)]
        for child in children:
            child.start()
        work(0)
        for child in children:
            child.join()
    systems = [line["request"]["system"] for line in lines(trace)]
    assert len(systems) == len(set(systems)) == 30


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_fails_no_request_and_is_reported_once(caplog):
    with record("/dev/full"):
        assert [post().json() for _ in range(3)] == [{"id": "msg_1"}] * 3
    assert caplog.messages == ["LLM calls are missing from /dev/full: No space left on device"]


def test_a_path_that_cannot_be_written_is_reported_at_once(tmp_path, caplog):
    with record(tmp_path):
        assert len(caplog.messages) == 1
        assert post().status_code == 200
    assert len(caplog.messages) == 1


@pytest.mark.parametrize(("left", "count"), [(json.dumps(MESSAGES), 2), (json.dumps(MESSAGES)[:30], 1)])
def test_what_an_earlier_writer_left_costs_no_new_line(trace, left, count):
    trace.parent.mkdir()
    trace.write_text(left)
    with record(trace):
        post()
    assert len(read(trace)[0]) == count


def test_a_rotated_file_is_begun_anew(trace):
    with record(trace):
        post()
        rotated = trace.rename(trace.with_suffix(".1"))
        post()
    assert (len(lines(rotated)), len(lines(trace))) == (1, 1)


def test_it_imports_neither_pytest_nor_a_client(trace):
    program = "import sys, prefix_snapshot._record as it\nwith it.record(sys.argv[1]): print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program, trace], text=True).split()
    assert {"pytest", "httpx", "httpx2", "botocore", "unittest.mock"}.isdisjoint(modules)


def post_once(response=None):
    transport = httpx2.MockTransport(lambda request: httpx2.Response(200, text=response or "{}"))
    httpx2.Client(transport=transport).post(URL, json=MESSAGES)


def test_only_its_owner_can_read_a_new_trace(trace):
    with record(trace):
        post_once()

    assert trace.stat().st_mode & 0o077 == 0


def test_it_decorates_plain_and_async_functions_and_refuses_a_generator(trace):
    async def send():
        post_once()

    record(trace)(post_once)()
    asyncio.run(record(trace)(send)())

    assert len(lines(trace)) == 2
    with pytest.raises(TypeError, match="generator"):
        record(trace)(lambda: (yield))


def test_it_writes_to_standard_output_that_is_a_pipe():
    script = "from tests.logs.test_record import post_once, record\nwith record('/dev/stdout'):\n    post_once()"

    done = subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[2], capture_output=True)

    assert json.loads(done.stdout)["request"]["model"] == MESSAGES["model"]


@pytest.mark.parametrize("secret", ["sk-ant-api03-" + "Zq7Lm4" * 12, "Tr0ub4dor-" + "x7" * 9])
@pytest.mark.parametrize(
    "event",
    [
        lambda text: {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}},
        lambda text: {"choices": [{"index": 0, "delta": {"tool_calls": [{"function": {"arguments": text}}]}}]},
        lambda text: {"type": "response.output_text.delta", "output_index": 0, "delta": text},
    ],
    ids=["messages", "chat", "responses"],
)
def test_a_credential_that_spans_the_deltas_of_a_stream_is_hidden(trace, monkeypatch, event, secret):
    monkeypatch.setenv("DB_PASSWORD", "Tr0ub4dor-" + "x7" * 9)
    reply = f"Put {secret} into your settings."
    pieces = [reply[start : start + 7] for start in range(0, len(reply), 7)]

    with record(trace):
        post_once("".join(f"data: {json.dumps(event(piece))}\n\n" for piece in pieces))

    first, *rest = lines(trace)[0]["response"]
    assert rest == [event("")] * len(rest)
    assert "> into your settings." in json.dumps(first)
    assert secret not in json.dumps(first)
