"""Links each request to its parent, the earlier request whose history it carries on. That needs no cache."""

from collections import defaultdict, deque

from prefix_snapshot._core.exchange import Exchange
from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._providers.reply import Reply
from prefix_snapshot._replay.candidates import ParentIndex
from prefix_snapshot._replay.entries import RequestTiming
from prefix_snapshot._replay.history import find_last_question, with_stored_history, without_thinking
from prefix_snapshot._replay.request import SharedPrompt, SimulatedRequest
from prefix_snapshot._replay.turns import Turns


class ConversationLinker:
    """A request that is more than `horizon` seconds old is no longer a parent."""

    def __init__(self, horizon: float) -> None:
        self._horizon = horizon
        self._requests = self._conversations = 0
        self._indexes_by_test: defaultdict[tuple[str, str], ParentIndex] = defaultdict(ParentIndex)
        """By the test and the conversation that the log names, if it does."""
        self._by_name: dict[tuple[str, str], SimulatedRequest] = {}
        """By reply id, by server-side thread, or by the name that a test gave the conversation."""
        self._reply_ids_to_index: deque[SimulatedRequest] = deque()
        """Few requests refer to a reply by its id, so ids are indexed only once a request does."""

    def link(
        self, prompt: Prompt, reply: Reply, timing: RequestTiming, exchange: Exchange, name: str | None
    ) -> SimulatedRequest:
        """Return the request with its parent, and with the history that the provider would add or drop.

        A `name` puts the request into the conversation of that name, whatever its messages are.
        """
        since = timing.start - self._horizon
        parent = (
            self._find_server_side_parent(prompt, since) if prompt.previous_response_id or prompt.thread_id else None
        )
        if parent or prompt.previous_response_id:
            prompt = with_stored_history(prompt, parent.prompt if parent else None)
        if prompt.policy.drops_old_thinking and "thinking" in prompt.traits:
            prompt = without_thinking(prompt, find_last_question(prompt))

        self._requests += 1
        request = SimulatedRequest(
            self._requests, SharedPrompt(prompt), len(prompt.blocks), timing, reply, exchange.sent_at, exchange.caller
        )
        turns = Turns(request) if name is None and exchange.is_sent else None
        if name is not None and exchange.is_sent:
            parent, self._by_name["test", name] = self._by_name.get(("test", name)), request
        elif turns and turns.final_turn and not (parent or prompt.previous_response_id):
            parent = self._indexes_by_test[exchange.test, exchange.conversation].find_parent(turns, since)

        if parent:
            request.parent, request.conversation, parent.has_child = parent, parent.conversation, True
            request.extends_parent = prompt.starts_with(parent.prompt)
        else:
            request.conversation = self._conversations = self._conversations + 1
        if turns and turns.blocks:
            self._indexes_by_test[exchange.test, exchange.conversation].add(turns)
        if prompt.thread_id:
            self._by_name["thread", prompt.thread_id] = request
        self._reply_ids_to_index.append(request)
        return request

    def forget(self, before: float) -> None:
        for test, index in [*self._indexes_by_test.items()]:
            index.forget(before)
            if index.is_empty:
                del self._indexes_by_test[test]
        self._by_name = {name: request for name, request in self._by_name.items() if request.timing.start >= before}
        while self._reply_ids_to_index and self._reply_ids_to_index[0].timing.start < before:
            self._reply_ids_to_index.popleft()

    def _find_server_side_parent(self, prompt: Prompt, since: float) -> SimulatedRequest | None:
        while self._reply_ids_to_index:
            if reply_id := (request := self._reply_ids_to_index.popleft()).reply.id:
                self._by_name["reply", reply_id] = request
        previous = prompt.previous_response_id
        parent = self._by_name.get(("reply", previous) if previous else ("thread", prompt.thread_id or ""))
        return parent if parent and parent.timing.start >= since else None
