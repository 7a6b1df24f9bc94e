"""Sends an agent's requests as its plan would have, to a cache of their own."""

import json
from contextlib import suppress
from dataclasses import replace
from math import inf
from typing import Any

import msgspec

from prefix_snapshot._core.exchange import Exchange, Json
from prefix_snapshot._plan.steps import TRIM, Step, Steps
from prefix_snapshot._providers.parsing import RequestParser, UnreadableRequest
from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._providers.routes import parse_route
from prefix_snapshot._replay.accounting import ReplayedRequest
from prefix_snapshot._replay.cache import Cache
from prefix_snapshot._replay.history import find_last_question, without_thinking
from prefix_snapshot._replay.keys import CacheKeys
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot.layout._blocks import without_markers
from prefix_snapshot.layout._request import EditableRequest

_HISTORY_KEYS = ("messages", "input", "contents")
_UNREPAIRABLE = (ValueError, TypeError, LookupError, AttributeError, RecursionError)
"""What a repair raises for a body that no provider would have taken either."""


def read_body(exchange: Exchange) -> Json:
    if isinstance(exchange.body, dict):
        return exchange.body
    try:
        body: Json = msgspec.json.decode(exchange.body)
    except msgspec.DecodeError:
        body = json.loads(bytes(exchange.body))
    return body


def describe_messages(body: Json) -> list[Any]:
    """Return the history's messages in a form that is equal whatever their markers."""
    return [
        (message.role, [*map(without_markers, message.blocks)] or message.item)
        for message in EditableRequest(body).history
    ]


class RequestRewriter:
    """Give it an agent's requests in order. It remembers conversations, to rebuild what a window has dropped."""

    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        self._histories: dict[int, tuple[float, list[tuple[Any, Any]]]] = {}
        """By conversation: the time of its last request, and each message as it is compared and as it was sent."""

    def rewrite(self, exchange: Exchange, request: SimulatedRequest, body: Json | None = None) -> Json:
        original = body = body or read_body(exchange)
        # A repair goes by the model, which Bedrock and Vertex name in the URL alone.
        named = {"model": model} if "model" not in body and (model := parse_route(exchange.url).model) else {}
        try:
            body = body | named
            for step in self._steps:
                body = self._trim(step, body, request) if step.change == TRIM else step.apply(body)
        except _UNREPAIRABLE:
            return original
        return {key: value for key, value in body.items() if key not in named} if named else body

    def forget(self, before: float) -> None:
        self._histories = {number: known for number, known in self._histories.items() if known[0] >= before}

    def _trim(self, step: Step, body: Json, request: SimulatedRequest) -> Json:
        key, arguments = next(key for key in _HISTORY_KEYS if key in body), dict(step.arguments)
        editable = EditableRequest(body)
        compared, pinned = describe_messages(body), arguments.get("keep_first", 0)
        sent = [*zip(compared, body[key][len(body[key]) - len(compared) :], strict=True)]
        earlier = self._histories.get(request.conversation, (0, []))[1]
        dropped = earlier[pinned : _find_overlap([form for form, _ in earlier], compared, pinned)]
        # What a window has dropped comes back without the markers that it had.
        for message in editable.history:
            message.blocks = [*map(without_markers, message.blocks)]
        unmarked = [(form, message.build()) for form, message in zip(compared, editable.history, strict=True)]
        self._histories[request.conversation] = request.timing.start, [*unmarked[:pinned], *dropped, *unmarked[pinned:]]
        whole = [message for _, message in (*sent[:pinned], *dropped, *sent[pinned:])]
        leading = body[key][: len(body[key]) - len(compared)]
        return step.apply(body | {key: [*leading, *whole]}, window=max(arguments["window"], len(sent) - pinned))


def _find_overlap(earlier: list[Any], current: list[Any], pinned: int) -> int:
    """Return where in an earlier history the current one goes on. Its last message may have changed since."""
    for start in range(pinned, len(earlier) - 1):
        if earlier[start:-1] == current[pinned : pinned + len(earlier) - 1 - start]:
            return start
    return pinned


class PlanReplay:
    def __init__(
        self, horizon: float = inf, lifetime: float | None = None, parser: RequestParser | None = None
    ) -> None:
        self._cache, self._parser = Cache(horizon, lifetime), parser or RequestParser()

    def send(self, exchange: Exchange, request: SimulatedRequest, rewritten: Json) -> ReplayedRequest | None:
        """Return None if the rewritten request cannot be read."""
        if (prompt := parse_rewritten(self._parser, exchange, request, rewritten)) is None:
            return None
        result = self._cache.send(prompt, prompt.policy.breakpoints(prompt), CacheKeys(prompt), request.timing)
        return ReplayedRequest(result.predicted, result.long_write, any(prompt.policy.rejections(prompt)))

    def forget(self, request: SimulatedRequest, before: float) -> None:
        self._cache.forget(request.timing, before)


def parse_rewritten(
    parser: RequestParser, exchange: Exchange, request: SimulatedRequest, rewritten: Json
) -> Prompt | None:
    body: Json | bytes = rewritten
    # As bytes, the parts that earlier requests had too are not parsed again.
    with suppress(TypeError, ValueError, RecursionError):
        body = msgspec.json.encode(rewritten)
    try:
        [prompt] = parser.read(replace(exchange, body=body)).read_prompts_as_served(request.reply)
    except (UnreadableRequest, ValueError):
        return None
    return without_thinking(prompt, find_last_question(prompt)) if prompt.policy.drops_old_thinking else prompt
