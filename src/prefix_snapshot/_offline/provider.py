"""Answers calls as a provider would, with one cache, one queue of answers, and a list of what it had to refuse."""

import json
import threading
from collections import Counter, deque

from xxhash import xxh3_64_hexdigest

from prefix_snapshot._analysis.engine import Engine
from prefix_snapshot._core.exchange import Exchange, Json
from prefix_snapshot._offline import routes
from prefix_snapshot._offline.answers import ToolCall, Turn, fixed_answer
from prefix_snapshot._offline.loops import EndlessLoop, Loops
from prefix_snapshot._offline.schema_sample import NoSample
from prefix_snapshot._offline.wire import HttpCall, HttpReply, bad_request, json_reply
from prefix_snapshot._providers.parsing import UnreadableRequest, parse_prompts
from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._replay.request import SimulatedRequest

_UNKNOWN_ROUTE = "it answers Messages, Chat Completions, Responses and their token counts only. Mock this call"


class _Unanswerable(Exception):
    pass


class Provider:
    def __init__(self) -> None:
        self.queue: deque[str | ToolCall] = deque()
        self.refusals: list[str] = []
        self.rejections: dict[str, str | None] = {}
        """Why it answered 400 where the provider would too."""
        self._engine = Engine()
        self._loops = Loops()
        self._repeats: Counter[str] = Counter()
        self._lock = threading.Lock()

    def answer(self, call: HttpCall, body: bytes) -> HttpReply | None:
        """None for other traffic. Failures are 400s, since an SDK retries whatever its transport raises."""
        with self._lock:
            try:
                return self._reply(call, body)
            except _Unanswerable as reason:
                message = f"The offline stand-in cannot answer {call.method} {call.url}: {reason}."
                self.refusals.append(message)
                return bad_request(message)

    def _reply(self, call: HttpCall, body: bytes) -> HttpReply | None:
        counted = routes.counted_route(call)
        # The engine reads the response later, when a request names it in `previous_response_id`.
        response: list[Json] = []
        exchange = Exchange(counted or call.url, body, call.headers.get("anthropic-beta", ""), lambda: response)
        try:
            prompts, reason = parse_prompts(exchange) if call.method == "POST" else [], _UNKNOWN_ROUTE
        except UnreadableRequest as error:
            prompts, reason = [], str(error)
        if not prompts and not routes.is_for_provider(call):
            return None
        if len(prompts) != 1:
            raise _Unanswerable(reason)
        if counted:
            [simulated] = Engine(context=self._engine.context).simulate(exchange)
            kind = {"object": "response.input_tokens"} if counted.endswith("/responses") else {}
            return json_reply({**kind, "input_tokens": simulated.predicted.total})

        request = json.loads(body)
        route = routes.route_of(call, request)
        if route is None:
            raise _Unanswerable(_UNKNOWN_ROUTE)
        if problems := _problems(route, request, prompts[0]):
            self.rejections |= problems
            return bad_request("; ".join(problems))

        [simulated] = self._engine.simulate(exchange)
        answer = self._next_answer(route, request, simulated)
        turn = Turn(self._new_id(body), simulated.prompt.model, answer, simulated.predicted, simulated.long_write)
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
            return self.queue.popleft() if self.queue else fixed_answer(demands, self._loops.rounds(simulated))
        except (NoSample, EndlessLoop) as error:
            raise _Unanswerable(f"{error}. Queue an answer with the prefix_provider fixture") from None
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            raise _Unanswerable("its tools, tool choice or output schema are malformed") from None

    def _new_id(self, body: bytes) -> str:
        """Made from the body, so that it does not depend on the order of concurrent calls."""
        digest = xxh3_64_hexdigest(body)
        self._repeats[digest] += 1
        return f"offline{digest}{self._repeats[digest]}"


def _problems(route: routes.AnswerFormat, request: Json, prompt: Prompt) -> dict[str, str | None]:
    """Each with the rule that reports it, if one does."""
    missing = (name for name in route.format.REQUIRED if request.get(name) in (None, []))
    problems: dict[str, str | None] = {f"{name}: a value is required": None for name in missing}
    for rule, message, path, severity in prompt.policy.rejections(prompt):
        if severity == "error":
            problems[f"{path}: {message} ({rule})"] = rule
    return problems
