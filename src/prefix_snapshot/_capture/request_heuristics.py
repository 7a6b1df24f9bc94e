"""Decides whether a call is an LLM request when the mock does not replace an SDK method.

Both the arguments and the mock's name count: `llm.generate(messages)` is a request, but `db.save(messages)` is not.
"""

import re
from collections.abc import Sequence
from typing import Any

from prefix_snapshot._capture.json_data import is_mock
from prefix_snapshot._capture.shapes.fields import SCALARS, get_stored_fields, is_text
from prefix_snapshot._capture.shapes.messages import get_role
from prefix_snapshot._capture.shapes.request import InferredRequest, classify_name, is_json_body

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_MODEL_WORDS = {"llm", "model", "completion", "completions", "acompletion", "complete", "acomplete", "inference"}
_MODEL_WORDS |= {"generate", "agenerate", "chat", "achat", "converse"}
# Words in the names of functions that take a conversation without sending it to a model.
_OTHER_VERBS = {
    *("count", "estimate", "token", "tokenize", "encode", "embed", "apply", "format", "render", "convert", "validate"),
    *("save", "store", "persist", "write", "dump", "insert", "upsert", "update", "add", "append", "extend", "set"),
    *("put", "publish", "enqueue", "push", "emit", "notify", "on", "trigger", "print", "display", "show"),
    *("log", "debug", "info", "warning", "error", "record", "track", "trace", "trim", "truncate", "prune"),
}
_OTHER_NOUNS = {
    *("tokens", "counter", "cost", "builder", "embedding", "embeddings", "moderations", "speech", "transcript"),
    *("transcripts", "database", "db", "repository", "storage", "store", "queue", "mailer", "mail", "email", "audit"),
    *("socket", "websocket", "ws", "channel", "bus"),
    *("logger", "tracer", "span", "telemetry", "callback", "hook", "hooks", "listener"),
}
_SOCKET_METHODS = (["send", "json"], ["send", "text"], ["send", "str"], ["send", "bytes"])
_SCALARS_AND_BOOL = frozenset({*SCALARS, bool})


def may_hold_prompt(value: Any) -> bool:
    """Return whether a value looks like messages, or like a request that holds a prompt.

    This check must stay cheap, because it runs on every argument of every mock call in the suite.
    """
    value_type = type(value)
    if value_type in _SCALARS_AND_BOOL:
        return False
    if value_type is not list and value_type is not tuple:
        if value_type is not dict and is_mock(value):
            return False
        fields = get_stored_fields(value)
        value = fields.get("messages", fields.get("contents", fields.get("input")))
        if value is None and hasattr(value_type, "__slots__") and "messages" in value_type.__slots__:
            return True
        if type(value) is not list and type(value) is not tuple:
            return "system_prompt" in fields
    return bool(value and (get_role(value[0]) or (len(value) > 1 and get_role(value[-1]))))


def is_prompt_argument(name: str, value: Any) -> bool:
    """Return whether an argument's name suggests a prompt. This check must be as cheap as `may_hold_prompt`."""
    meaning = classify_name(name)
    if meaning == "messages":
        return type(value) is not list or name == "contents"
    return meaning == "system" or (meaning == "payload" and is_json_body(value))


def is_request(request: InferredRequest, names: Sequence[str]) -> bool:
    """Return whether a call is an LLM request. `names` are the mock's own name and the name used to call it."""
    words_by_part = [_split_words(part) for name in names for part in name.split(".")[-3:]]
    methods = [_split_words(name.rpartition(".")[2]) for name in names]
    methods = [method[1:] if method[:1] in (["mock"], ["fake"]) else method for method in methods]
    if any(method and (method[0] in _OTHER_VERBS or method[-1] in _OTHER_NOUNS) for method in methods):
        return False
    if any(method in _SOCKET_METHODS or _is_loop(method) for method in methods):
        return False
    is_model = any(map(has_model_word, names))
    if not is_model and any(part and part[-1] in _OTHER_NOUNS for part in words_by_part):
        return False
    parts = request.parts
    argument_signs = [request.has_system, bool(parts["model"]), bool(parts["tools"])]
    signs = [is_model, *argument_signs]
    if request.has_history:
        return any(signs)
    if any(hasattr(type(value), "__next__") for _, value in parts["messages"]):
        # An iterator cannot be inspected without using it up, so the mock's name alone is not enough.
        return any(argument_signs)
    # Without messages there must be a question. Otherwise the call only constructs an agent.
    has_explicit_system_name = any(name not in ("system", "instructions") for name, _ in parts["system"])
    has_question = any(is_text(value) for _, value in parts["question"])
    return (
        request.has_system
        and has_question
        and (sum(signs) > 1 or has_explicit_system_name or _has_prompt_argument(request))
    )


def has_model_word(name: str) -> bool:
    """Return whether a name has a word such as "llm", "chat" or "generate"."""
    return not _MODEL_WORDS.isdisjoint(_split_words(name))


def _is_loop(words: list[str]) -> bool:
    """An agent's loop takes the same arguments as its model, as in `recurse_event_loop` or `event_loop_cycle`."""
    return words[-1:] in (["loop"], ["cycle"]) and _MODEL_WORDS.isdisjoint(words)


def _split_words(name: str) -> list[str]:
    """Return the lower-case words of a snake_case or camelCase name."""
    return [word.lower() for word in _WORD.findall(name)]


def _has_prompt_argument(request: InferredRequest) -> bool:
    return any("prompt" in name for name, _ in request.parts["question"])
