"""Sorts the arguments of an arbitrary function call into the parts of a request, and builds the request.

For example, in `ask(persona="Be brief.", history=[...], question="Why?")` the three arguments have the meanings
"system", "messages" and "question".
"""

import inspect
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from prefix_snapshot._capture.arguments import exchange_from_arguments
from prefix_snapshot._capture.json_data import is_mock, is_omitted, to_json_data
from prefix_snapshot._capture.recorder import UnreadableRequestError
from prefix_snapshot._capture.shapes import messages, tools
from prefix_snapshot._capture.shapes.fields import (
    SCALARS,
    get_field,
    get_stored_fields,
    has_field,
    is_list,
    is_text,
    peek_field,
    require_rereadable,
)
from prefix_snapshot._core.exchange import Exchange, Json

Arguments = Iterable[tuple[str, Any]]
"""Names and values. The name is empty for a positional argument of an unknown signature."""

ReadField = Callable[[Any, str], Any]

_NAME_PATTERNS_BY_MEANING = {
    "secret": r"(\w+_)?(api_?key|key|token|secret|password|credentials?|authorization)",
    "system": r"(\w+_)?(system|sys|developer)_(prompt|message|msg|text|instruction|content|block|part)s?"
    r"|system|(\w+_)?instructions|preamble|persona",
    "messages": r"(\w+_)?(messages|msgs|history)|conversation|contents|input|input_items|turns",
    "tools": r"(available_|function_|output_)?(tools|functions)"
    r"|(tools?|function)_(specs?|schemas?|defs|definitions|list|config|declarations)",
    "question": r"prompt|user|(user|human)_(prompt|message|msg|text|input|content|query)|question|query|message|task",
    "model": r"model(_name|_id)?",
    "output": r"(response|output|text)_(format|schema|model|type)",
    "options": r"config|options|kwargs|params",
    "payload": r"body|data|content",
    "receiver": r"self|cls",
}
_MEANING_PATTERN = re.compile(
    "|".join(f"(?P<{meaning}>{names})" for meaning, names in _NAME_PATTERNS_BY_MEANING.items())
)
_BODY_FIELDS = ("messages", "contents", "system_prompt", "system", "instructions")
_KNOWN_FIELDS = (*_BODY_FIELDS, "system_message", "system_instruction", "history", "input", "prompt", "tools", "model")
_MIN_UNNAMED_SYSTEM_CHARS = 200
_ONE_WORD = re.compile(r"[!-~]+")


@lru_cache(maxsize=4096)
def classify_name(name: str) -> str | None:
    """Return the part of a request that an argument's name suggests, such as "system" for `systemPrompt`."""
    match = _MEANING_PATTERN.fullmatch(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).strip("_").lower())
    return match.lastgroup if match else None


def name_arguments(names: Sequence[str], args: Sequence[Any], kwargs: dict[str, Any]) -> list[tuple[str, Any]]:
    """Return a call's arguments as (name, value) pairs. Positional arguments beyond `names` get an empty name."""
    return [*((names[index] if index < len(names) else "", value) for index, value in enumerate(args)), *kwargs.items()]


def is_whole_request(value: Any) -> bool:
    """Return whether a dict or an object is a whole request rather than one part of a request."""
    return any(has_field(value, name) for name in _BODY_FIELDS) and not is_mock(value) and not messages.get_role(value)


def approximate_exchange(history: list[Json], tool_definitions: list[Json], **fields: Any) -> Exchange:
    """Return a Chat Completions exchange for a request whose real wire format is unknown."""
    optional_fields = {"tools": tool_definitions, **fields}
    body = {"messages": history, **{name: value for name, value in optional_fields.items() if value}}
    return Exchange("/v1/chat/completions", body, approximate=True, is_inferred=True)


class InferredRequest:
    """A call's arguments, grouped in `parts` by meaning. Text with no known meaning goes under "text".

    Grouping only inspects the arguments. They are copied, and may prove unreadable, in `build_exchange`.
    """

    def __init__(self, arguments: Arguments, read_field: ReadField = peek_field) -> None:
        self._candidate_names: tuple[str, ...] = ()
        self.parts: dict[str, list[tuple[str, Any]]] = {meaning: [] for meaning in (*_NAME_PATTERNS_BY_MEANING, "text")}
        self._arguments = list(_unpack_arguments(arguments, read_field))
        for name, value in self._arguments:
            if meaning := self._classify(name, value):
                self.parts[meaning].append((name, value))
        if self.has_history and not self.has_system:
            self._find_unnamed_system()

    @property
    def has_history(self) -> bool:
        return any(messages.is_history(value) or messages.get_role(value) for _, value in self.parts["messages"])

    @property
    def has_system(self) -> bool:
        first_items = (next(iter(value), None) if is_list(value) else value for _, value in self.parts["messages"])
        return bool(self.parts["system"]) or any(
            messages.get_role(item) in ("system", "developer") for item in first_items
        )

    def take_text_as_system(self) -> None:
        """Treat the text arguments as the system text, if the call has no other system text.

        This is for a watched function whose prompt has an uninformative name. If there are several texts, the exchange
        names them as candidates, and the project's files decide later.
        """
        texts = [part for part in self.parts["question"] + self.parts["text"] if is_text(part[1])]
        if self.has_system or (self.has_history and self.parts["question"] == texts):
            return
        min_chars = _MIN_UNNAMED_SYSTEM_CHARS if self.has_history else 0
        texts = [part for part in texts if len(part[1]) >= min_chars]
        # One word is a name, an id or a key, unless its parameter says otherwise.
        prose = [part for part in texts if not _ONE_WORD.fullmatch(part[1])]
        candidates = prose or [part for part in texts if classify_name(part[0]) == "question"][:1]
        self.parts["question"] = [part for part in self.parts["question"] if part not in candidates]
        if len(candidates) > 1:
            self._candidate_names = tuple(name for name, _ in candidates)
            candidates = [("", [text for _, text in candidates])]
        self.parts["system"] += candidates

    def build_exchange(self) -> Exchange:
        for name, value in self.parts["system"] + self.parts["messages"] + self.parts["tools"]:
            require_rereadable(value, name)
        history = [_read_system_message(value) for _, value in self.parts["system"]]
        for _, value in self.parts["messages"] + self.parts["question"]:
            is_several = is_list(value) and not messages.get_role(value)
            history += map(messages.read_message, value if is_several else [value])
        tool_definitions = [tool for _, value in self.parts["tools"] for tool in tools.read_tools(value)]
        model = next((to_json_data(value) for _, value in self.parts["model"]), None)
        output = next((_read_output_format(value) for _, value in self.parts["output"]), None)
        if model and (exact_exchange := self._build_exact_exchange()):
            return exact_exchange
        exchange = approximate_exchange(history, tool_definitions, model=model, response_format=output)
        exchange.candidate_names = self._candidate_names
        return exchange

    def _build_exact_exchange(self) -> Exchange | None:
        """Return the exact request if the arguments are in an SDK's format, and otherwise None.

        The arguments must include a model and cache markers, so that nothing is left to guess.
        """
        names = {name for meaning in ("system", "messages", "tools", "model") for name, _ in self.parts[meaning]}
        builtin_arguments = {
            name: value for name, value in self._arguments if type(value) in (*SCALARS, bool, list, tuple, dict)
        }
        sdk_names = {"model", "messages", "system", "tools"} & builtin_arguments.keys()
        if not {"model", "messages"} <= names <= sdk_names:
            return None
        if not all(type(message) is dict for message in builtin_arguments["messages"]):
            return None
        markable = [
            builtin_arguments,
            *builtin_arguments["messages"],
            *(builtin_arguments[name] for name in names & {"system", "tools"}),
        ]
        if not any(map(_has_cache_marker, markable)):
            return None
        exchange = exchange_from_arguments(builtin_arguments)
        exchange.is_inferred = True
        return exchange

    def _classify(self, name: str, value: Any) -> str | None:
        """Return the key of `parts` under which an argument belongs, or None to ignore the argument."""
        meaning = classify_name(name)
        if meaning == "system":
            return meaning
        if messages.is_history(value) or messages.get_role(value):
            return "messages"
        if is_text(value):
            by_name = {"messages": "question", "question": "question", "model": "model", None: "text"}
            return by_name.get(None if meaning == "payload" else meaning)
        if meaning is None and not name and tools.is_tool_list(value):
            return "tools"
        if meaning in ("messages", "tools", "output") and type(value) not in (*SCALARS, bool):
            return meaning
        return None

    def _find_unnamed_system(self) -> None:
        """Look for the system text among the positional arguments that have no name.

        Text just before the messages is the system text. Text elsewhere may be a question, so only long text counts.
        """
        _, history = self.parts["messages"][0]
        history_index = next(index for index, (_, value) in enumerate(self._arguments) if value is history)
        for index, part in enumerate(self._arguments):
            name, value = part
            if not name and is_text(value) and " " in value and not self.parts["system"]:
                self._promote_to_system(part, min_chars=0 if index == history_index - 1 else _MIN_UNNAMED_SYSTEM_CHARS)

    def _promote_to_system(self, part: tuple[str, Any], min_chars: int) -> None:
        if len(part[1]) >= min_chars:
            self.parts["question"] = [other for other in self.parts["question"] if other is not part]
            self.parts["system"].append(part)


def _unpack_arguments(arguments: Arguments, read_field: ReadField, depth: int = 2) -> Iterator[tuple[str, Any]]:
    """Yield the non-empty arguments, with a whole request (a dict, an object or JSON text) split into its fields."""
    arguments = list(arguments)
    has_own_history = any(messages.is_history(value) for name, value in arguments if classify_name(name) != "tools")
    for name, value in arguments:
        meaning = classify_name(name)
        if value is None or meaning == "receiver" or is_omitted(value) or is_mock(value):
            continue
        if type(value) in (str, list, tuple, dict) and not value:
            continue
        if meaning == "payload" and is_json_body(value):
            value = json.loads(value)
        is_part = meaning in ("system", "tools", "model", "output") or type(value) in SCALARS
        if has_own_history and not is_part and meaning != "options" and _holds_history(value):
            # Beside the messages themselves, this is the caller's state, which only repeats the request.
            continue
        if depth and not is_part and (meaning == "options" or is_whole_request(value)):
            names = [
                key
                for key in dict.fromkeys((*get_stored_fields(value), *_KNOWN_FIELDS))
                if type(key) is str and has_field(value, key)
            ]
            inner = ((key, read_field(value, key)) for key in names)
            yield from _unpack_arguments(
                (part for part in inner if not inspect.ismethod(part[1])), read_field, depth - 1
            )
        else:
            yield name, value


def _holds_history(value: Any) -> bool:
    return not is_list(value) and messages.is_history(get_stored_fields(value).get("messages"))


def is_json_body(value: Any) -> bool:
    if type(value) is bytes:
        return value[:1] + value[-1:] == b"{}" and b'"messages"' in value
    return type(value) is str and value[:1] + value[-1:] == "{}" and '"messages"' in value


def _read_system_message(value: Any) -> Json:
    if messages.get_role(value) or has_field(value, "parts"):
        return {**messages.read_message(value), "role": "system"}
    if messages.is_history(value):
        contents = (messages.read_message(item)["content"] for item in value)
        value = [part for content in contents for part in (content if isinstance(content, list) else [content])]
    parts = [*map(_render_prompt_object, value)] if is_list(value) else _render_prompt_object(value)
    return {"role": "system", "content": messages.read_content(parts)}


def _render_prompt_object(value: Any) -> Any:
    """Return the text of an object of the application's own, such as a template. Other values stay as they are."""
    if is_text(value) or is_text(get_field(value, "text")) or to_json_data(value) != f"<{type(value).__name__}>":
        return value
    if is_text(text := get_field(value, "template", "content", "prompt", "source")):
        return text
    if not any("__str__" in vars(base) for base in type(value).__mro__[:-1]):
        raise UnreadableRequestError(f"its system text is a {type(value).__name__}, which has no text to read")
    return str(value)


def _read_output_format(value: Any) -> Any:
    """Return the `response_format` for an output class or schema, or None for any other value."""
    if inspect.isclass(value):
        return tools.build_output_format(value.__name__, value)
    if type(value) is not dict:
        return None
    return tools.build_output_format("output", value) if "properties" in value else to_json_data(value)


def _has_cache_marker(value: Any) -> bool:
    if type(value) is dict:
        return any(map(value.get, messages.CACHE_MARKER_FIELDS)) or _has_cache_marker(value.get("content"))
    return type(value) in (list, tuple) and any(map(_has_cache_marker, value))
