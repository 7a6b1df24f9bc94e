"""Runs the rules on request bodies, without pytest or files around them."""

from random import Random

from prefix_snapshot._analysis.engine import Engine
from prefix_snapshot._core.exchange import Exchange

MARK = {"cache_control": {"type": "ephemeral"}}
POLICY = "".join(
    f"Rule {number}: verify the order, quote the policy, and refund at most once.\n" for number in range(90)
)


def review(requests):
    result = Engine()
    for request in requests:
        result.add(request if isinstance(request, Exchange) else Exchange("", request))
    return result


def found(*requests):
    return [(finding.rule, finding.severity, finding.request) for finding in review(requests).findings]


def predicted(*requests):
    return [step.predicted for step in review(requests).requests]


def text(content, marked=False):
    return {"type": "text", "text": content, **(MARK if marked else {})}


def user(*content):
    return {"role": "user", "content": [text(part) if isinstance(part, str) else part for part in content]}


def assistant(*content):
    return {**user(*content), "role": "assistant"}


def tool(name, **extra):
    schema = {"type": "object", "properties": {"order": {"type": "string"}, "note": {"type": "string"}}}
    return {"name": name, "description": f"Does {name}.", "input_schema": schema, **extra}


def call(number, **arguments):
    return {"type": "tool_use", "id": f"toolu_{number}", "name": "find", "input": arguments}


def result(number, content):
    return {"type": "tool_result", "tool_use_id": f"toolu_{number}", "content": content}


def chat(turns):
    """A history that ends in the question of its last turn."""
    messages = []
    for turn in range(turns):
        messages += [assistant(f"This is the answer to question {turn - 1}.")] if turn else []
        messages.append(user(f"Question {turn}: {'why ' * turn}is parcel {turn} late?"))
    return messages


def rolling(messages, last=1):
    marked = [{**each, "content": [*each["content"][:-1], each["content"][-1] | MARK]} for each in messages[-last:]]
    return [*messages[:-last], *marked]


def claude(messages, system=POLICY, **fields):
    blocks = [text(system, marked=True)] if isinstance(system, str) else system
    return {"model": "claude-sonnet-4-6", "max_tokens": 64, "system": blocks, "messages": messages, **fields}


def gpt(messages, model="gpt-5.4", system=POLICY, **fields):
    plain = [{"role": each["role"], "content": each["content"][0]["text"]} for each in messages]
    return {"model": model, "messages": [{"role": "system", "content": system}, *plain], **fields}


def sent(body, time=None, duration=None, partition="", url="", usage=None):
    response = [{"usage": usage}] if usage else []
    return Exchange(url, body, response=lambda: response, time=time, duration=duration, partition=partition)


def prose(seed, words):
    """About 1.3 tokens a word, and nothing in common with another seed's."""
    return " ".join(Random(seed).choices(_WORDS, k=words))


_WORDS = ["".join(Random(number).choices("ghiklmnoprstuvwy", k=2 + number % 6)) for number in range(3000)]
