"""Runs llama.cpp's server on loopback."""

import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2

START_SECONDS = 120


@contextmanager
def llama_server(program: Path, model: Path, log: Path) -> Iterator[str]:
    """Yields its address. With one slot and no other store, it caches exactly the previous request."""
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = placeholder.getsockname()[1]
    command = [
        *(str(program), "--model", str(model), "--host", "127.0.0.1", "--port", str(port), "--offline"),
        *("--parallel", "1", "--cache-ram", "0", "--ctx-size", "16384", "--threads", "1", "--flash-attn", "off"),
        *("--jinja", "--chat-template-file", str(Path(__file__).with_name("template.jinja")), "--skip-chat-parsing"),
    ]
    address = f"http://127.0.0.1:{port}"
    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            _wait_until_ready(process, address, log)
            yield address
        finally:
            process.kill()


def _wait_until_ready(process: subprocess.Popen[bytes], address: str, log: Path) -> None:
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx2.TransportError):
            if httpx2.get(f"{address}/health", trust_env=False).is_success:
                return
        time.sleep(0.1)
    raise SystemExit(f"llama-server did not start. Its log is {log}")
