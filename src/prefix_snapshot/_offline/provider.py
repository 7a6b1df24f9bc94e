"""Answers calls as a provider would, with one cache, one queue of answers, and a list of what it had to refuse."""

import json
import threading
from collections import deque

from prefix_snapshot._core.exchange import Exchange, Json
from prefix_snapshot._offline import routes
from prefix_snapshot._offline.answers import ToolCall, Turn, fixed_answer
from prefix_snapshot._offline.loops import EndlessLoop
from prefix_snapshot._offline.memory import Memory
from prefix_snapshot._offline.schema_sample import NoSample
from prefix_snapshot._offline.wire import HttpCall, HttpReply, bad_request, json_reply
from prefix_snapshot._providers.parsing import UnreadableRequest, parse_prompts
from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._replay.request import SimulatedRequest

_UNKNOWN_ROUTE = "it answers Messages, Chat Completions, Responses, Gemini and their token counts only. Mock this call"


class _Unanswerable(Exception):
    pass


class Provider:
    def __init__(self, *, is_long_lived: bool = False) -> None:
        self.queue: deque[str | ToolCall] = deque()
        self.refusals: dict[str, None] = {}
        """Its keys are the messages, in order."""
        self.rejections: dict[str, str | None] = {}
        """Why it answered 400 where the provider would too."""
        self._memory = Memory(is_long_lived=is_long_lived)
        self._lock = threading.Lock()

    def answer(self, call: HttpCall, body: bytes) -> HttpReply | None:
        """None for other traffic. Failures are 400s, since an SDK retries whatever its transport raises."""
        with self._lock:
            try:
                return self._reply(call, body)
            except _Unanswerable as reason:
                message = f"The offline stand-in cannot answer {call.method} {call.url}: {reason}."
                self.refusals[message] = None
                return bad_request(message)

    def answer_any(self, call: HttpCall, body: bytes) -> HttpReply:
        """Answer a call that must not go out, even if it is other traffic."""
        return self.answer(call, body) or bad_request(f"The offline stand-in cannot answer {call.method} {call.url}.")

    def _reply(self, call: HttpCall, body: bytes) -> HttpReply | None:
        counted = routes.counted_route(call)
        # The cache model reads the response later, when a request names it in `previous_response_id`.
        response: list[Json] = []
        exchange = Exchange(counted or call.url, body, call.headers.get("anthropic-beta", ""), lambda: response)
        try:
            prompts, reason = parse_prompts(exchange) if call.method == "POST" else [], _UNKNOWN_ROUTE
        except UnreadableRequest as error:
            prompts, reason = [], str(error)
        if not prompts and not routes.is_for_provider(call):
            return None
        # A client may open its connection ahead of time.
        if call.method == "HEAD":
            return HttpReply(200, "text/plain", b"")
        if len(prompts) != 1:
            raise _Unanswerable(reason)
        if counted:
            tokens = Memory(is_long_lived=False).simulate(exchange).predicted.total
            return json_reply(routes.describe_count(counted, tokens))

        request = json.loads(body)
        route = routes.route_of(call, request)
        if route is None:
            raise _Unanswerable(_UNKNOWN_ROUTE)
        if problems := _problems(route, request, prompts[0]):
            self.rejections |= problems
            return bad_request("; ".join(problems))

        simulated = self._memory.simulate(exchange)
        answer = self._next_answer(route, request, simulated)
        turn = Turn(
            self._memory.make_id(body), simulated.prompt.model, answer, simulated.predicted, simulated.long_write
        )
        document = route.format.document(request, turn)
        response.append(document)
        return route.stream(route.format.events(request, document)) if route.stream else json_reply(document)

    def _next_answer(
        self, route: routes.AnswerFormat, request: Json, simulated: SimulatedRequest
    ) -> str | ToolCall | None:
        try:
            demands = route.format.demands(request)
            if demands.warm_up:
                return None
            return self.queue.popleft() if self.queue else fixed_answer(demands, self._memory.loops.rounds(simulated))
        except (NoSample, EndlessLoop) as error:
            raise _Unanswerable(f"{error}. Queue an answer with the prefix_provider fixture") from None
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            raise _Unanswerable("its tools, tool choice or output schema are malformed") from None


def _problems(route: routes.AnswerFormat, request: Json, prompt: Prompt) -> dict[str, str | None]:
    """Each with the rule that reports it, if one does."""
    missing = (name for name in route.format.REQUIRED if request.get(name) in (None, []))
    problems: dict[str, str | None] = {f"{name}: a value is required": None for name in missing}
    for rule, message, path, severity in prompt.policy.rejections(prompt):
        if severity == "error":
            problems[f"{path}: {message} ({rule})"] = rule
    return problems
