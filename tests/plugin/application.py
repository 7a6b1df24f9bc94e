"""The application under test in the scratch suites: the real SDKs over a mock transport.

Whatever a test wants to change between two runs is a key in `knobs.json`, or the text of `prompt.md`.
"""

import json
import uuid
from pathlib import Path

import anthropic
import httpx2
import openai

HERE = Path(__file__).parent
KNOBS = json.loads((HERE / "knobs.json").read_text())
PROMPT = (HERE / "prompt.md").read_bytes().decode()
KEY = "sk-ant-api03-0123456789abcdefghijklmnop"
MARK = {"cache_control": {"type": "ephemeral"}}


def answer(request):
    reply = KNOBS.get("reply", "Your parcel is on its way to you.")
    if request.url.path.endswith("/completions"):
        return httpx2.Response(
            200, json={"choices": [{"index": 0, "message": {"role": "assistant", "content": reply}}]}
        )
    body = json.loads(request.content)
    rounds = request.content.count(b'"tool_result"')
    content = [{"type": "text", "text": reply}]
    if body.get("tools") and rounds < KNOBS.get("tool_rounds", 1):
        content.append({"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": "find", "input": {"n": rounds}})
    usage = {"input_tokens": 10, "output_tokens": 5, "cache_read_input_tokens": 30}
    return httpx2.Response(200, json={"type": "message", "role": "assistant", "content": content, "usage": usage})


http = httpx2.Client(transport=httpx2.MockTransport(answer), trust_env=False)
claude = anthropic.Anthropic(api_key=KEY, http_client=http)
gpt = openai.OpenAI(api_key=KEY, http_client=http)


def text(content, marked=False):
    return {"type": "text", "text": content, **(MARK if marked else {})}


def tools():
    properties = {name: {"type": "string"} for name in KNOBS.get("properties", ["order", "note"])}
    schema = {"type": "object", "properties": properties}
    return [{"name": name, "input_schema": schema} for name in KNOBS.get("tools", ["find", "refund"])]


def send(messages, prompt=PROMPT, **fields):
    *earlier, last = messages
    *blocks, final = [text(last["content"])] if isinstance(last["content"], str) else last["content"]
    last = {**last, "content": [*blocks, final | (MARK if KNOBS.get("mark_messages", True) else {})]}
    system = [text(prompt, KNOBS.get("mark_system", True)), text(KNOBS.get("dynamic", "Tier: gold"))]
    request = {"model": "claude-sonnet-4-6", "max_tokens": 64, "system": system, "messages": [*earlier, last]}
    return claude.messages.create(**request | KNOBS.get("fields", {}) | fields)


def ask(question="Where is my parcel?", prompt=PROMPT, history=None):
    """One turn of an agent, with its tool rounds. Returns the history."""
    history = [*(history or []), {"role": "user", "content": KNOBS.get("question", question)}]
    while True:
        content = [block.model_dump(exclude_none=True) for block in send(history, prompt, tools=tools()).content]
        history.append({"role": "assistant", "content": content})
        if content[-1]["type"] != "tool_use":
            return history
        outcome = {"type": "tool_result", "tool_use_id": content[-1]["id"], "content": KNOBS.get("result", "Shipped")}
        history.append({"role": "user", "content": [outcome]})


def classify(question):
    examples = [("user", KNOBS.get("example", "The zip broke.")), ("assistant", "warranty"), ("user", question)]
    messages = [{"role": role, "content": content} for role, content in [("system", PROMPT), *examples]]
    if KNOBS.get("blocks"):
        messages = [{**message, "content": [text(message["content"])]} for message in messages]
    return gpt.chat.completions.create(model="gpt-5.4", messages=messages).choices[0].message.content
