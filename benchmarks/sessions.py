"""Made-up session files in the shapes of Claude Code and Codex."""

import json
from collections.abc import Iterable, Iterator
from datetime import datetime, timezone
from pathlib import Path
from random import Random

START = 1_772_438_400


def claude_code_rows(
    session: str, calls: Iterable[tuple[float, int, int]], words: str = "Secret words.", **fields
) -> Iterator[dict]:
    """Takes each call's second, read and write. A response has a row for each of two blocks."""
    for number, (second, read, write) in enumerate(calls):
        shared = {"parentUuid": None, "sessionId": session, **fields}
        usage = {"input_tokens": 3, "cache_read_input_tokens": read, "cache_creation_input_tokens": write}
        message = {
            "id": f"msg_{session}{fields.get('agentId', '')}_{second}_{number}",
            "model": "claude-sonnet-4-6",
            "usage": usage,
        }
        yield shared | {"type": "user", "timestamp": format_time(second), "message": {"role": "user", "content": words}}
        for delay in 2, 3:
            block = {"content": [{"type": "text", "text": words[:400]}]}
            yield shared | {"type": "assistant", "timestamp": format_time(second + delay), "message": message | block}


def codex_rows(session: str, calls: Iterable[tuple[float, int, int]], words: str = "Secret words.") -> Iterator[dict]:
    """Takes each call's second, read and whole input. Each count is written twice."""
    yield {"timestamp": format_time(0), "type": "session_meta", "payload": {"id": session, "model_provider": "openai"}}
    yield {"timestamp": format_time(0), "type": "turn_context", "payload": {"model": "gpt-5.4", "summary": words}}
    yield {"timestamp": format_time(0), "type": "event_msg", "payload": {"type": "token_count", "info": None}}
    total = {"input_tokens": 0, "cached_input_tokens": 0}
    for second, read, whole in calls:
        last = {"input_tokens": whole, "cached_input_tokens": read}
        total = {name: total[name] + last[name] for name in total}
        payload = {"type": "token_count", "info": {"total_token_usage": total, "last_token_usage": last}}
        yield from (
            {"timestamp": format_time(second + delay), "type": "event_msg", "payload": payload} for delay in (0, 1)
        )


def format_time(second: float) -> str:
    return datetime.fromtimestamp(START + second, timezone.utc).isoformat()


def write_sessions(folder: Path, size: int) -> None:
    """Write about `size` bytes of Claude Code's sessions, of which a few are open at a time."""
    random, number = Random(0), 0
    folder.mkdir()
    while size > 0:
        number += 1
        calls = [(1800 * number + 40 * turn, 20_000 + 900 * turn, 900) for turn in range(random.randint(20, 200))]
        words = 'def handle(order):\n    return order["total"]\n' * random.randint(20, 250)
        text = "".join(json.dumps(row) + "\n" for row in claude_code_rows(f"session-{number}", calls, words))
        size -= (folder / f"{number}.jsonl").write_text(text, encoding="utf-8")
