"""What the proxy adds to a call, on the clock. The provider is a server on loopback that answers at once."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random
from statistics import median, quantiles

import aiohttp
from aiohttp import web

from benchmarks.measure import BIN

CALLS, STREAMS, LONG_RUN = 300, 200, 5000
WORDS = Path(__file__).parents[1].joinpath("examples/prompts/support.md").read_text(encoding="utf-8").split()
EVENT = b'data: {"type": "message_start", "message": {"usage": {"input_tokens": 9}}}\n\n'


def overhead(folder: Path, rounds: int) -> None:
    with _running([sys.executable, "-m", "benchmarks.proxy"], Path.cwd()) as (_, provider):
        print(f"\nThe first byte of a 100 KB request, in {CALLS * rounds} calls in a row: median, 99th percentile")
        _show_first_bytes("direct", provider, rounds)
        for options in [], ["--trace", "trace.jsonl"]:
            with _running([BIN / "prefix-snapshot", "run", *options], folder, ANTHROPIC_BASE_URL=provider) as (_, url):
                _show_first_bytes(" ".join(["run", *options]), url, rounds)
                print(f"    {asyncio.run(_hold_streams(url))} streams were open at once")
    print("\nPeak memory of a whole offline run, with distinct 100 KB requests")
    for count in LONG_RUN // 10, LONG_RUN:
        with _running([BIN / "prefix-snapshot", "run", "--offline"], folder) as (process, url):
            asyncio.run(_time_first_bytes(url, range(count)))
            process.send_signal(signal.SIGTERM)
            print(f"  {count:>5,} requests: {os.wait4(process.pid, 0)[2].ru_maxrss / 1e3:.0f} MB", flush=True)


@contextmanager
def _running(command: list[str | Path], folder: Path, **variables: str) -> Iterator[tuple[subprocess.Popen[str], str]]:
    """Yield a server's process, and the first URL that it prints."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=folder, env=os.environ | variables, text=True, **pipes) as process:
        try:
            yield process, process.stdout.readline().strip().rpartition("=")[2]
        finally:
            process.send_signal(signal.SIGTERM)


def _show_first_bytes(name: str, url: str, rounds: int) -> None:
    seconds = asyncio.run(_time_first_bytes(url, range(CALLS * rounds)))
    print(f"  {name:<40}{median(seconds) * 1e3:6.2f} ms {quantiles(seconds, n=100)[-1] * 1e3:6.2f} ms", flush=True)


def _make_body(number: int) -> bytes:
    text = " ".join(Random(0).choices(WORDS, k=400))
    messages = [{"role": role, "content": f"{number} {text}"} for role in ["user", "assistant"] * 23]
    return json.dumps({"model": "claude-sonnet-4-6", "max_tokens": 9, "messages": messages[:-1]}).encode()


async def _time_first_bytes(url: str, numbers: range) -> list[float]:
    seconds = []
    async with aiohttp.ClientSession(raise_for_status=True) as session:
        for body in map(_make_body, numbers):
            started = time.perf_counter()
            async with session.post(f"{url}/v1/messages", data=body) as response:
                await response.content.readany()
                seconds.append(time.perf_counter() - started)
                await response.read()
    return seconds


async def _hold_streams(url: str) -> int:
    """The provider ends no stream, so each first event shows one more that is open."""
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        calls = (session.post(f"{url}/v1/messages?hold=1", data=_make_body(number)) for number in range(STREAMS))
        responses = await asyncio.gather(*calls)
        return [await response.content.readexactly(len(EVENT)) for response in responses].count(EVENT)


async def _serve_as_provider() -> None:
    async def answer(request: web.BaseRequest) -> web.StreamResponse:
        await request.read()
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        await response.write(EVENT)
        if request.query:
            await asyncio.Event().wait()
        return response

    server = await asyncio.get_running_loop().create_server(web.Server(answer), "127.0.0.1", 0, backlog=STREAMS)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(_serve_as_provider())
