"""Lines of a production log, and the audit of them."""

import json
from pathlib import Path

from tests.reviewing import POLICY, assistant, claude, rolling, user

URL = "https://api.anthropic.com/v1/messages"
START = 1_772_438_400
STATIC, TURN = 2000, 50
"""The tokens that the usage gives the system text, and each turn."""


def history(ticket, turns):
    messages = []
    for turn in range(turns):
        messages += [assistant(f"About ticket {ticket}, this is answer {turn}.")] if turn else []
        messages.append(user(f"Ticket {ticket}, question {turn}: where is my parcel?"))
    return messages


def line(time, turns=1, read=0, *, ticket=1, system=POLICY, body=None, **fields):
    """`time` counts from the start of the log. All that is not read is written."""
    usage = {"input_tokens": 0, "cache_read_input_tokens": read}
    usage["cache_creation_input_tokens"] = STATIC + turns * TURN - read
    request = body or claude(rolling(history(ticket, turns)), system)
    response = {"id": f"msg_{ticket}_{turns}_{time}", "usage": usage}
    return {"time": START + time, "duration": 2, "url": URL, "request": request, "response": response, **fields}


def without(lines, *keys):
    return [{key: value for key, value in each.items() if key not in keys} for each in lines]


def saved(lines, name="log.jsonl"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("".join(json.dumps(each) + "\n" for each in lines), encoding="utf-8")
    return name


HEALTHY = [line(0), line(60, 2, STATIC + TURN), line(120, 3, STATIC + 2 * TURN)]
EXPIRED = [line(0), line(900, 2)]
