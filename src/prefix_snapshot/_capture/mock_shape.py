"""Decides whether a call to a mock of no SDK method is a request all the same."""

import re
from collections.abc import Sequence
from typing import Any

from prefix_snapshot._capture.plain import is_mock
from prefix_snapshot._capture.shapes.fields import SCALARS, held, is_text
from prefix_snapshot._capture.shapes.messages import role_of
from prefix_snapshot._capture.shapes.request import Request, is_json_body, meaning_of

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_MODEL_WORDS = {"llm", "model", "completion", "completions", "acompletion", "complete", "acomplete", "inference"}
_MODEL_WORDS |= {"generate", "agenerate", "chat", "achat", "converse"}
# What else is done with a conversation.
_OTHER_VERBS = {
    *("count", "estimate", "token", "tokenize", "encode", "embed", "apply", "format", "render", "convert", "validate"),
    *("save", "store", "persist", "write", "dump", "insert", "upsert", "update", "add", "append", "extend", "set"),
    *("put", "publish", "enqueue", "push", "emit", "notify", "on", "trigger", "print", "display", "show"),
    *("log", "debug", "info", "warning", "error", "record", "track", "trace", "trim", "truncate", "prune"),
}
_OTHER_NOUNS = {
    *("tokens", "counter", "cost", "builder", "embedding", "embeddings", "moderations", "speech", "transcript"),
    *("transcripts", "database", "db", "repository", "storage", "store", "queue", "mailer", "mail", "email", "audit"),
    *("logger", "tracer", "span", "telemetry", "callback", "hook", "hooks", "listener"),
}
_PLAIN = frozenset({*SCALARS, bool})


def may_hold_prompt(value: Any) -> bool:
    """A cheap first test, since every argument of every mock call in the suite comes here."""
    kind = type(value)
    if kind in _PLAIN:
        return False
    if kind is not list and kind is not tuple:
        if kind is not dict and is_mock(value):
            return False
        fields = held(value)
        value = fields.get("messages", fields.get("contents", fields.get("input")))
        if value is None and hasattr(kind, "__slots__") and "messages" in kind.__slots__:
            return True
        if type(value) is not list and type(value) is not tuple:
            return "system_prompt" in fields
    return bool(value and (role_of(value[0]) or (len(value) > 1 and role_of(value[-1]))))


def names_prompt(name: str, value: Any) -> bool:
    """The same for an argument that only its name gives away."""
    meaning = meaning_of(name)
    if meaning == "messages":
        return type(value) is not list or name == "contents"
    return meaning == "system" or (meaning == "payload" and is_json_body(value))


def is_request(request: Request, names: Sequence[str]) -> bool:
    """`names` are the mock's own and the one by which it is called."""
    words = [_words(part) for name in names for part in name.split(".")[-3:]]
    methods = [_words(name.rpartition(".")[2]) for name in names]
    methods = [method[method[:1] in (["mock"], ["fake"]) :] for method in methods]
    if any(method and (method[0] in _OTHER_VERBS or method[-1] in _OTHER_NOUNS) for method in methods):
        return False
    is_model = any(map(says_model, names))
    if not is_model and any(part and part[-1] in _OTHER_NOUNS for part in words):
        return False
    parts = request.parts
    signs = [is_model, request.has_system, bool(parts["model"]), bool(parts["tools"])]
    if request.has_history:
        return any(signs)
    if any(hasattr(type(value), "__next__") for _, value in parts["messages"]):
        return any(signs[1:])
    # Without messages there must be a question, or this is an agent being made.
    is_named_outright = any(name not in ("system", "instructions") for name, _ in parts["system"])
    has_question = any(is_text(value) for _, value in parts["question"])
    return request.has_system and has_question and (sum(signs) > 1 or is_named_outright or _asks(request))


def says_model(name: str) -> bool:
    return not _MODEL_WORDS.isdisjoint(_words(name))


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def _asks(request: Request) -> bool:
    return any("prompt" in name for name, _ in request.parts["question"])
