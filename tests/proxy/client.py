"""A command that holds a conversation with Claude. It needs only the standard library, and so starts quickly."""

import json
import os
import sys
from pathlib import Path
from urllib.request import Request, urlopen

prompt = Path(__file__).with_name(sys.argv[1] if sys.argv[1:] else "prompt.md").read_text() + os.getenv("EXTRA", "")
system = [{"type": "text", "text": prompt, "cache_control": {"type": "ephemeral"}}]
messages = []
for question in "Where is my parcel?", "And the tent?":
    messages.append({"role": "user", "content": question})
    body = {"model": "claude-sonnet-4-6", "max_tokens": 64, "system": system, "messages": messages}
    headers = {"x-api-key": os.environ["ANTHROPIC_API_KEY"], "content-type": "application/json"}
    request = Request(f"{os.environ['ANTHROPIC_BASE_URL']}/v1/messages", json.dumps(body).encode(), headers)
    with urlopen(request) as response:
        answer = json.load(response)["content"][0]["text"]
    messages.append({"role": "assistant", "content": answer})
    print(answer)
sys.exit(int(os.getenv("STATUS", "0")))
