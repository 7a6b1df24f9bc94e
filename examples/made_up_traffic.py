"""Writes a day of made-up traffic for the support agent, for the demo.

Usage: `python -m examples.made_up_traffic OUT [--clock]`. With `--clock`, the time stands at the top of the prompt.
"""

import json
import sys
from datetime import datetime, timedelta, timezone
from pathlib import Path
from random import Random
from typing import Any

from examples import prompts
from examples.support_agent import MODEL, TOOLS
from prefix_snapshot.layout import mark_recent_messages, split_system

CONVERSATIONS = 300


def main(path: str, has_clock: bool) -> None:
    random, yesterday = Random(0), datetime.now(timezone.utc) - timedelta(days=1)
    with Path(path).open("w", encoding="utf-8") as log:
        for customer in range(CONVERSATIONS):
            time = yesterday + timedelta(days=customer / CONVERSATIONS)
            system = split_system(
                f"{prompts.load('support')}\n<dynamic_context>\nCustomer: C-{customer}\n</dynamic_context>"
            )
            history: list[Any] = []
            for turn in range(random.randint(3, 9)):
                history.append({"role": "user", "content": f"Where is order {random.getrandbits(32)}? " * 30})
                if has_clock:
                    system = [system[0] | {"text": f"Time: {time:%H:%M:%S}\n{prompts.load('support')}"}, *system[1:]]
                messages = mark_recent_messages(history, system=system, tools=TOOLS)
                request = {"model": MODEL, "tools": TOOLS, "system": system, "messages": messages}
                print(json.dumps({"time": time.isoformat(), "request": request}), file=log)
                history.append({"role": "assistant", "content": f"Parcel {customer}-{turn} is on its way. " * 20})
                time += timedelta(seconds=random.uniform(10, 120))


if __name__ == "__main__":
    main(sys.argv[1], "--clock" in sys.argv)
