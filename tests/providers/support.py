from prefix_snapshot._core.exchange import Exchange
from tests.reviewing import MARK, POLICY, assistant, chat, predicted, review, text

THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "a"}
POINT = {"cachePoint": {"type": "default"}}


def errors(*requests):
    return [finding.rule for finding in review(requests).findings if finding.severity == "error"]


def reads(*requests):
    return [usage.read > 0 for usage in predicted(*requests)]


def answered(body, reply_id, url=""):
    return Exchange(url, body, response=lambda: [{"id": reply_id}])


def thinking_chat(turns):
    return [assistant(THOUGHT, *each["content"]) if each["role"] == "assistant" else each for each in chat(turns)]


def gateway(turns, model="anthropic/claude-sonnet-4.6", url="https://gateway.test/v1", mark=MARK, **fields):
    """A Chat Completions request with a marker on the system text and on the question."""
    *earlier, last = chat(turns)
    system = {"role": "system", "content": [text(POLICY) | mark]}
    messages = [system, *earlier, {"role": "user", "content": [last["content"][0] | mark]}]
    return Exchange(f"{url}/chat/completions", {"model": model, "messages": messages, **fields})


def converse(turns, model="anthropic.claude-sonnet-4-6", extra=(), **fields):
    messages = [{"role": each["role"], "content": [{"text": each["content"][0]["text"]}]} for each in chat(turns)]
    messages[-1]["content"] += [*extra, POINT]
    body = {"system": [{"text": POLICY}, POINT], "messages": messages, **fields}
    return Exchange(f"https://bedrock.test/model/{model}/converse", body)
