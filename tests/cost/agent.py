"""A support agent whose layout is set by `knobs.json`. `chat` tests it, and `traffic` is its production log."""

import json
from datetime import datetime, timezone
from pathlib import Path
from random import Random


def body(
    prompt, history, now, clock=False, marks_system=True, marks_messages=True, ttl="5m", model="claude-sonnet-4-6"
):
    marker = {"cache_control": {"type": "ephemeral", "ttl": ttl}}
    system = {"type": "text", "text": f"Time: {now:%Y-%m-%d %H:%M:%S}\n{prompt}" if clock else prompt}
    messages = [
        {"role": ("user", "assistant")[index % 2], "content": [{"type": "text", "text": text}]}
        for index, text in enumerate(history)
    ]
    messages[-1]["content"][0] |= marker if marks_messages else {}
    return {"model": model, "system": [system | (marker if marks_system else {})], "messages": messages}


def chat(prefix_cache):
    prompt, knobs = Path("prompt.md").read_text(), json.loads(Path("knobs.json").read_text())
    history, now = ["Can I return boots?", "Yes, within thirty days of their delivery.", "How?"], datetime.now()
    for length in 1, 3:
        prefix_cache.record(body(prompt, history[:length], now, **knobs))


def traffic(prompt, **knobs):
    """Yield trace lines. One pause in ten outlasts a five-minute entry."""
    random, start = Random(1), 1_790_000_000
    for conversation in range(30):
        time = start = start + random.uniform(10, 120)
        history = [f"Question {conversation}: where is parcel {random.random()}?"]
        for turn in range(random.randint(2, 10)):
            request = body(prompt, history, datetime.fromtimestamp(time, timezone.utc), **knobs)
            yield {"time": time, "request": request}
            time += random.uniform(400, 900) if random.random() < 0.1 else random.uniform(10, 200)
            history = [*history, f"Answer {conversation}.{turn}. " * 30, f"And parcel {random.random()}? " * 25]
