"""The suite that recorded the store beside it, with HOME=/home/recorder. Never change or re-record it."""

from pathlib import Path

import httpx2
import pytest

MARK = {"cache_control": {"type": "ephemeral"}}
RULES = "Verify the order, and quote the policy. " * 130


def ask(system, *turns):
    messages = [{"role": "user", "content": [{"type": "text", "text": turn, **MARK} for turn in turns]}]
    body = {"model": "claude-sonnet-4-6", "system": [{"type": "text", "text": system, **MARK}], "messages": messages}
    with httpx2.Client(transport=httpx2.MockTransport(lambda request: httpx2.Response(200)), trust_env=False) as client:
        client.post("https://llm.invalid/v1/messages", json=body)


@pytest.mark.parametrize("folder", [str(Path.home() / "notes")])
def test_notes(folder):
    ask(f"{RULES}\nKeep notes in {folder}.", f"{RULES}\nThe index is {folder}/index.txt.", f"What is in {folder}?")


def test_search():
    ask(f"{RULES}\nKeep notes in {Path.home() / 'notes'}.", "Find the receipt.")
