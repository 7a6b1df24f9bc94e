"""Indexes that lead from a request to the few earlier ones that may be its parent, whatever lies between them."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice, takewhile
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._replay.turns import MAX_CANDIDATES, Turns, best_parent, pick_among_equals
from prefix_snapshot._text import to_utf8
from prefix_snapshot._text.sketch import SimilarityIndex, make_sketch

_SIMILAR_TEXTS = 4


class MatchScore(NamedTuple):
    """How well a conversation fits a new request."""

    shared: int
    """How many of the new request's earlier blocks the conversation has."""
    similarity: float
    """Between their system texts, plus that between their first questions."""
    as_far_along: bool
    """Whether the conversation has as many turns as the new request's history."""


class ParentIndex:
    """Holds the latest request under each history, block and reply.

    Where several requests share a key, each is also held under that key together with its traits, such as its model.
    """

    def __init__(self) -> None:
        self._by_history: dict[Hashable, SimulatedRequest] = {}
        self._by_block: dict[Hashable, SimulatedRequest] = {}
        """The request that brought a block into its conversation."""
        self._ambiguous_keys: set[int] = set()
        self._by_reply: dict[Hashable, SimulatedRequest] = {}
        """Holds only the first request of each conversation."""
        self._conversations: dict[int, list[SimulatedRequest]] = {}
        self._prompts, self._openings = _TextIndex(_system_text), _TextIndex(_first_question)

    def add(self, new: Turns) -> None:
        request = new.request
        self._conversations.setdefault(request.conversation, []).append(request)
        key = new.key(len(new.blocks))
        if self._by_history.setdefault(key, request) is not request:
            for holder in self._mark_as_ambiguous(self._by_history, key, request):
                self._by_history.update(
                    ((key, trait), holder) for trait in _list_traits(holder.prompt, _reply_fingerprints(holder))
                )
        for block in new.blocks[new.last_reply if request.parent else 0 :]:
            if self._by_block.setdefault(block.fingerprint, request) is not request:
                for holder in self._mark_as_ambiguous(self._by_block, block.fingerprint, request):
                    self._by_block[block.fingerprint, _system_digests(holder.shared_prompt)] = holder
        if not request.parent:
            self._by_reply.update((fingerprint, request) for fingerprint in _reply_fingerprints(request))
            self._openings.latest[new.blocks[-1].digest] = request
        self._prompts.latest[_system_digests(new.prompt)] = request

    def find_parent(self, new: Turns, since: float) -> SimulatedRequest | None:
        if direct := self._find_direct_parents(new, [], since):
            best = direct[0] if len(direct) == 1 else _pick_among_equals(direct, new)
            if (
                not self._ambiguous_keys
                or self._ambiguous_keys.isdisjoint(new.fingerprints)
                or _has_same_prefix(best.shared_prompt, new.prompt)
            ):
                return best
        systems = [_system_digests(new.prompt)]
        latest = self._prompts.latest.get(systems[0])
        if latest is None or latest.timing.start < since:
            systems += self._prompts.find_similar(_system_text(new.prompt))
        direct = self._find_direct_parents(new, systems, since)
        leads: defaultdict[int, list[SimulatedRequest]] = defaultdict(list)
        for request in dict.fromkeys([*direct, *self._find_leads(new, systems)]):
            if request.timing.start >= since:
                leads[request.conversation].append(request)
        for numbers in self._rank_conversations(leads, new):
            requests = {
                request
                for number in numbers
                for request in (*leads[number], *self._conversations[number][-MAX_CANDIDATES:])
            }
            tried = [Turns(request) for request in requests if request.timing.start >= since]
            equals = [old.request for old in tried if old.fingerprints == new.fingerprints[: new.last_reply]]
            if parent := _pick_among_equals(equals, new) if equals else best_parent(tried, new):
                return parent
        return None

    @property
    def is_empty(self) -> bool:
        return not self._conversations

    def forget(self, before: float) -> None:
        for index in (self._by_history, self._by_block, self._by_reply):
            for key in [key for key, request in index.items() if request.timing.start < before]:
                del index[key]
        self._ambiguous_keys = {key for key in self._ambiguous_keys if key in self._by_history or key in self._by_block}
        self._prompts.forget(before)
        self._openings.forget(before)
        for number, requests in [*self._conversations.items()]:
            while requests and requests[0].timing.start < before:
                requests.pop(0).parent = None
            if not requests:
                del self._conversations[number]

    def _mark_as_ambiguous(
        self, index: dict[Hashable, SimulatedRequest], key: int, request: SimulatedRequest
    ) -> list[SimulatedRequest]:
        """Put a request under a key that is taken, and return the requests that now need their traits indexed."""
        requests = [request] if key in self._ambiguous_keys else [index[key], request]
        index[key] = request
        self._ambiguous_keys.add(key)
        return requests

    def _find_direct_parents(self, new: Turns, systems: list[bytes], since: float) -> list[SimulatedRequest]:
        """Return the requests whose messages are exactly the new request's up to its last reply."""
        key = new.key(new.last_reply)
        latest = self._by_history.get(key)
        if key not in self._ambiguous_keys:
            return [latest] if latest and latest.timing.start >= since else []
        traits = (*_list_traits(new.prompt, new.fingerprints[new.last_reply : new.final_turn]), *systems)
        requests = dict.fromkeys([latest, *(self._by_history.get((key, trait)) for trait in traits)])
        return [request for request in requests if request and request.timing.start >= since]

    def _find_leads(self, new: Turns, systems: list[bytes]) -> Iterator[SimulatedRequest]:
        backwards: Sequence[Hashable] = new.fingerprints[::-1]
        for keys in (
            backwards,
            *(
                [(fingerprint, system) for fingerprint in backwards if fingerprint in self._ambiguous_keys]
                for system in systems
            ),
        ):
            yield from islice(filter(None, map(self._by_block.get, keys)), MAX_CANDIDATES)
        yield from filter(None, map(self._by_reply.get, new.fingerprints[:MAX_CANDIDATES]))
        if self._ambiguous_keys.issuperset(filter(self._by_block.__contains__, new.fingerprints)):
            yield from map(self._openings.latest.__getitem__, self._openings.find_similar(_first_question(new.prompt)))
        yield from filter(None, map(self._prompts.latest.get, systems))

    def _rank_conversations(self, leads: dict[int, list[SimulatedRequest]], new: Turns) -> Iterator[list[int]]:
        """Yield the conversations to try, best first. A conversation that clearly fits ends the search."""
        if len(leads) < 2:
            yield [*leads]
            return
        scores = {number: self._score_conversation(requests, new) for number, requests in leads.items()}
        # Where conversations have much the same messages, the prompt and the opening tell whose request it is.
        rivals = [score for score in scores.values() if score.as_far_along and score.similarity]
        own = max(rivals, key=lambda score: (score.similarity, score.shared), default=None)
        if own and max(score.shared for score in scores.values()) <= own.shared + 1:
            scores = {number: score for number, score in scores.items() if score.similarity >= own.similarity}
        for level in sorted({score[:2] for score in scores.values()}, reverse=True):
            yield [number for number, score in scores.items() if score[:2] == level]
            if all(level):
                return

    def _score_conversation(self, leads: list[SimulatedRequest], new: Turns) -> MatchScore:
        requests = self._conversations[leads[0].conversation]
        latest = Turns(requests[-1])
        known = [latest] if leads[0] is latest.request else [latest, Turns(leads[0])]
        shared = set(new.fingerprints[: new.last_reply]).intersection(chain(*(old.fingerprints for old in known)))
        shared |= set(new.fingerprints).intersection(chain(*(_reply_fingerprints(old.request) for old in known)))
        similarity = max(_measure_similarity(_system_text(old.prompt), _system_text(new.prompt)) for old in known)
        # A conversation that was first seen midway may open with any placeholder.
        if not (first := Turns(requests[0])).final_turn:
            similarity += _measure_similarity(_first_question(first.prompt), _first_question(new.prompt))
        as_far_along = len(latest.blocks) >= new.last_reply and bool(shared or not latest.final_turn)
        return MatchScore(len(shared), similarity, as_far_along)


class _TextIndex:
    """The latest request with each system text, or each first question. Texts are sketched only when needed."""

    def __init__(self, text_of: Callable[[Prompt], str]) -> None:
        self.latest: dict[bytes, SimulatedRequest] = {}
        self._text_of = text_of
        self._index: SimilarityIndex[bytes] = SimilarityIndex()
        self._sketched = 0

    def find_similar(self, text: str) -> list[bytes]:
        for key in reversed([*islice(reversed(self.latest), len(self.latest) - self._sketched)]):
            self._index.add(make_sketch(self._text_of(self.latest[key].shared_prompt)), key)
        self._sketched = len(self.latest)
        return self._index.find_nearest(make_sketch(text), _SIMILAR_TEXTS)

    def forget(self, before: float) -> None:
        self.latest = {key: request for key, request in self.latest.items() if request.timing.start >= before}
        self._index, self._sketched = SimilarityIndex(), 0


def _pick_among_equals(equals: list[SimulatedRequest], new: Turns) -> SimulatedRequest:
    """A prompt that was sent under several settings can go on under any of them, whichever got the reply."""
    best = pick_among_equals(equals, new)
    twins = (old for old in equals if old.prompt.digests == best.prompt.digests and new.prompt.starts_with(old.prompt))
    return best if best.prompt.settings == new.prompt.settings else next(twins, best)


def _system_digests(prompt: Prompt) -> bytes:
    return prompt.digests_between(prompt.system_start, prompt.messages_start)


def _system_text(prompt: Prompt) -> str:
    return "\n".join(block.text for block in prompt.blocks[prompt.system_start : prompt.messages_start])


def _first_question(prompt: Prompt) -> str:
    messages = islice(prompt.blocks, prompt.messages_start, None)
    return "\n".join(block.text for block in takewhile(lambda block: block.role != "assistant", messages))


def _measure_similarity(old: str, new: str) -> float:
    """Return 2 for equal texts. Otherwise return the share of words in common, or 0 if that share is small."""
    if old == new:
        return 2
    first, second = _words(old), _words(new)
    share = len(first & second) / max(len(first | second), 1)
    return share if share >= 0.4 else 0


@lru_cache(maxsize=64)
def _words(text: str) -> set[str]:
    return set(text.split())


def _has_same_prefix(old: Prompt, new: Prompt) -> bool:
    return (
        old.model == new.model
        and old.messages_start == new.messages_start
        and new.digests.startswith(old.digests_between(0, old.messages_start))
    )


def _reply_fingerprints(request: SimulatedRequest) -> Sequence[int]:
    return request.reply.fingerprints()


def _list_traits(prompt: Prompt, reply: Sequence[int]) -> Iterator[Hashable]:
    """Yield the keys that tell requests with the same messages apart."""
    head = xxh3_64_intdigest(prompt.digests_between(0, prompt.messages_start) + to_utf8(prompt.model))
    yield from (head, (head, *prompt.settings.values()), prompt.model, _system_digests(prompt), *reply)
    yield from ((head, fingerprint) for fingerprint in reply)
