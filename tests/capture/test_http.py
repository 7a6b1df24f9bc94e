"""Bare httpx and httpx2 clients over mock transports."""

import asyncio
import zlib
from unittest.mock import patch

import httpx
import httpx2
import pytest
import time_machine

from prefix_snapshot._capture.event_stream import parse_response_body
from tests.capture.provider import aws_frame
from tests.capture.support import bodies, capturing, run_with

URL = "http://127.0.0.1/v1/messages"
EVENTS = [b'data: {"n": 1}\n\n', b'data: {"n": 2}\n\n']


@pytest.fixture(params=[httpx, httpx2], ids=["httpx", "httpx2"])
def library(request):
    return request.param


def client(library, kind="Client", **response):
    return getattr(library, kind)(transport=library.MockTransport(lambda request: library.Response(200, **response)))


def test_a_response_that_is_already_read(exchanges, library):
    client(library, json={"id": "one"}).post(URL, content=b"not  JSON")
    assert [(exchange.body, exchange.response()) for exchange in exchanges] == [(b"not  JSON", [{"id": "one"}])]


def test_other_methods_and_routes_are_left_alone(exchanges, library):
    client(library).get(URL)
    client(library).post("http://127.0.0.1/orders?next=/v1/messages")
    asyncio.run(client(library, "AsyncClient").get(URL))
    assert exchanges == []


def test_a_stream_is_never_read_ahead(exchanges, library):
    source = iter(EVENTS)
    with client(library, content=source).stream("POST", URL) as response:
        assert exchanges[0].response() == []
        assert next(response.iter_bytes()) == EVENTS[0]
    assert exchanges[0].response() == [{"n": 1}]
    assert list(source) == EVENTS[1:]
    assert response.elapsed.total_seconds() >= 0


def test_an_async_stream_is_never_read_ahead_and_can_be_left_early(exchanges, library):
    class Source(library.AsyncByteStream):
        async def __aiter__(self):
            for event in EVENTS:
                log.append(event)
                yield event

        async def aclose(self):
            log.append("closed")

    async def scenario():
        async with http.stream("POST", URL) as response:
            chunks = response.aiter_bytes()
            assert await anext(chunks) == EVENTS[0]
            await chunks.aclose()

    log = []
    http = client(library, "AsyncClient", stream=Source())
    run_with(http, scenario)
    assert log == [EVENTS[0], "closed"]
    assert exchanges[0].response() == [{"n": 1}]


def test_an_error_in_a_stream_reaches_the_application(exchanges, library):
    def source():
        yield EVENTS[0]
        raise library.ReadError("cut")

    with pytest.raises(library.ReadError, match="cut"):
        client(library, content=source()).post(URL)
    assert exchanges[0].response() == [{"n": 1}]


def test_a_compressed_stream_that_breaks_gives_what_was_read(exchanges, library):
    compressor = zlib.compressobj(wbits=31)
    chunks = [compressor.compress(EVENTS[0]) + compressor.flush(zlib.Z_SYNC_FLUSH), b"\xff" * 9]
    with pytest.raises(library.DecodingError):
        client(library, content=iter(chunks), headers={"content-encoding": "gzip"}).post(URL)
    assert exchanges[0].response() == [{"n": 1}]


def test_a_streamed_upload_goes_out_whole_and_is_recorded_as_unreadable(exchanges, library):
    echo = library.MockTransport(lambda request: library.Response(200, content=request.content))
    assert library.Client(transport=echo).post(URL, content=iter([b"{", b"}"])).content == b"{}"
    assert bodies(exchanges) == [b""]


def test_a_numbered_retry_counts_only_if_its_body_changed(exchanges, library):
    for count, body in enumerate([b"first", b"first", b"fallback"]):
        client(library).post(URL, content=body, headers={"x-stainless-retry-count": str(count)})
    assert bodies(exchanges) == [b"first", b"fallback"]


def test_a_fault_in_recording_does_not_reach_the_application(library):
    with capturing(record=lambda exchange: 1 / 0):
        assert client(library, json={"id": "one"}).post(URL).json() == {"id": "one"}


def test_the_send_time_follows_a_shifted_clock(exchanges):
    with time_machine.travel(1_000_000_000, tick=False):
        client(httpx2).post(URL)
    assert exchanges[0].sent_at == 1_000_000_000


def test_a_scripted_clock_is_not_used_up(exchanges):
    with patch("time.time", return_value=5.0) as clock:
        client(httpx2).post("http://127.0.0.1/orders")
        calls_of_httpx = clock.call_count
        client(httpx2).post(URL)
    assert (len(exchanges), clock.call_count) == (1, 2 * calls_of_httpx)


def test_aws_frames_are_read_up_to_where_they_are_cut():
    frames = aws_frame("messageStart", {"role": "assistant"}) + aws_frame("chunk", {"bytes": "eyJuIjogMX0="})
    expected = [{"role": "assistant"}, {"n": 1}]
    assert parse_response_body(frames) == expected
    assert parse_response_body(frames + aws_frame("metadata", {})[:-1]) == expected
    assert parse_response_body(frames + aws_frame("chunk", {"bytes": 1}) + bytes(32)) == expected
