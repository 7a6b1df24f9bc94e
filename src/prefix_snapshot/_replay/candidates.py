"""Indexes that lead from a request to the few earlier ones that may be its parent, whatever lies between them."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice, takewhile
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._replay.turns import TRIED, Turns, best_of_equals, likeliest
from prefix_snapshot._text import to_utf8
from prefix_snapshot._text.sketch import SimilarityIndex, make_sketch

_SIMILAR_TEXTS = 4


class _Standing(NamedTuple):
    """Of a conversation, as the one that a request may belong to."""

    shared: int
    """How many of the request's earlier blocks it has."""
    likeness: float
    """Of its system text and its first question."""
    as_far_along: bool


class Candidates:
    """Each index holds the latest request under a key. Where several share a key, their traits are added to it."""

    def __init__(self) -> None:
        self._by_history: dict[Hashable, SimulatedRequest] = {}
        self._by_block: dict[Hashable, SimulatedRequest] = {}
        """The request that brought a block into its conversation."""
        self._shared: set[int] = set()
        self._by_reply: dict[Hashable, SimulatedRequest] = {}
        """First requests."""
        self._conversations: dict[int, list[SimulatedRequest]] = {}
        self._prompts, self._openings = _Texts(_system_text), _Texts(_opening)

    def add(self, new: Turns) -> None:
        request = new.step
        self._conversations.setdefault(request.conversation, []).append(request)
        key = new.key(len(new.blocks))
        if self._by_history.setdefault(key, request) is not request:
            for each in self._sharing(self._by_history, key, request):
                self._by_history.update(((key, trait), each) for trait in _traits(each.prompt, _said(each)))
        for block in new.blocks[new.last_reply if request.parent else 0 :]:
            if self._by_block.setdefault(block.fingerprint, request) is not request:
                for each in self._sharing(self._by_block, block.fingerprint, request):
                    self._by_block[block.fingerprint, _system(each.shared_prompt)] = each
        if not request.parent:
            self._by_reply.update((each, request) for each in _said(request))
            self._openings.latest[new.blocks[-1].digest] = request
        self._prompts.latest[_system(new.prompt)] = request

    def parent_of(self, new: Turns, since: float) -> SimulatedRequest | None:
        if direct := self._direct_parents(new, [], since):
            best = direct[0] if len(direct) == 1 else _best_of_equals(direct, new)
            if (
                not self._shared
                or self._shared.isdisjoint(new.fingerprints)
                or _same_head(best.shared_prompt, new.prompt)
            ):
                return best
        systems = [_system(new.prompt)]
        latest = self._prompts.latest.get(systems[0])
        if latest is None or latest.timing.start < since:
            systems += self._prompts.resembling(_system_text(new.prompt))
        direct = self._direct_parents(new, systems, since)
        leads: defaultdict[int, list[SimulatedRequest]] = defaultdict(list)
        for request in dict.fromkeys([*direct, *self._leads(new, systems)]):
            if request.timing.start >= since:
                leads[request.conversation].append(request)
        for numbers in self._by_standing(leads, new):
            requests = {
                request for number in numbers for request in (*leads[number], *self._conversations[number][-TRIED:])
            }
            tried = [Turns(request) for request in requests if request.timing.start >= since]
            equals = [old.step for old in tried if old.fingerprints == new.fingerprints[: new.last_reply]]
            if parent := _best_of_equals(equals, new) if equals else likeliest(tried, new):
                return parent
        return None

    def forget(self, before: float) -> bool:
        """Says whether anything is left."""
        for index in (self._by_history, self._by_block, self._by_reply):
            for key in [key for key, request in index.items() if request.timing.start < before]:
                del index[key]
        self._shared = {key for key in self._shared if key in self._by_history or key in self._by_block}
        self._prompts.forget(before)
        self._openings.forget(before)
        for number, requests in [*self._conversations.items()]:
            while requests and requests[0].timing.start < before:
                requests.pop(0).parent = None
            if not requests:
                del self._conversations[number]
        return bool(self._conversations)

    def _sharing(
        self, index: dict[Hashable, SimulatedRequest], key: int, request: SimulatedRequest
    ) -> list[SimulatedRequest]:
        """Those that are now to be indexed by their traits too."""
        requests = [request] if key in self._shared else [index[key], request]
        index[key] = request
        self._shared.add(key)
        return requests

    def _direct_parents(self, new: Turns, systems: list[bytes], since: float) -> list[SimulatedRequest]:
        """Requests that are exactly this one without its last reply and what follows."""
        key = new.key(new.last_reply)
        latest = self._by_history.get(key)
        if key not in self._shared:
            return [latest] if latest and latest.timing.start >= since else []
        traits = (*_traits(new.prompt, new.fingerprints[new.last_reply : new.final_turn]), *systems)
        requests = dict.fromkeys([latest, *(self._by_history.get((key, trait)) for trait in traits)])
        return [request for request in requests if request and request.timing.start >= since]

    def _leads(self, new: Turns, systems: list[bytes]) -> Iterator[SimulatedRequest]:
        backwards: Sequence[Hashable] = new.fingerprints[::-1]
        for keys in (
            backwards,
            *([(each, system) for each in backwards if each in self._shared] for system in systems),
        ):
            yield from islice(filter(None, map(self._by_block.get, keys)), TRIED)
        yield from filter(None, map(self._by_reply.get, new.fingerprints[:TRIED]))
        if self._shared.issuperset(filter(self._by_block.__contains__, new.fingerprints)):
            yield from map(self._openings.latest.__getitem__, self._openings.resembling(_opening(new.prompt)))
        yield from filter(None, map(self._prompts.latest.get, systems))

    def _by_standing(self, leads: dict[int, list[SimulatedRequest]], new: Turns) -> Iterator[list[int]]:
        """The conversations to try in turn. One that clearly is the request's own leaves no room for a stranger."""
        if len(leads) < 2:
            yield [*leads]
            return
        standings = {number: self._standing(requests, new) for number, requests in leads.items()}
        # Where conversations have much the same messages, the prompt and the opening tell whose request it is.
        rivals = [each for each in standings.values() if each.as_far_along and each.likeness]
        own = max(rivals, key=lambda each: (each.likeness, each.shared), default=None)
        if own and max(each.shared for each in standings.values()) <= own.shared + 1:
            standings = {number: each for number, each in standings.items() if each.likeness >= own.likeness}
        for level in sorted({each[:2] for each in standings.values()}, reverse=True):
            yield [number for number, each in standings.items() if each[:2] == level]
            if all(level):
                return

    def _standing(self, leads: list[SimulatedRequest], new: Turns) -> _Standing:
        requests = self._conversations[leads[0].conversation]
        latest = Turns(requests[-1])
        known = [latest] if leads[0] is latest.step else [latest, Turns(leads[0])]
        shared = set(new.fingerprints[: new.last_reply]).intersection(chain(*(old.fingerprints for old in known)))
        shared |= set(new.fingerprints).intersection(chain(*(_said(old.step) for old in known)))
        likeness = max(_likeness(_system_text(old.prompt), _system_text(new.prompt)) for old in known)
        # One that was first seen midway may open with any placeholder.
        if not (first := Turns(requests[0])).final_turn:
            likeness += _likeness(_opening(first.prompt), _opening(new.prompt))
        as_far_along = len(latest.blocks) >= new.last_reply and bool(shared or not latest.final_turn)
        return _Standing(len(shared), likeness, as_far_along)


class _Texts:
    """The latest request with each text of a kind. They are sketched only once one has to be found by resemblance."""

    def __init__(self, text_of: Callable[[Prompt], str]) -> None:
        self.latest: dict[bytes, SimulatedRequest] = {}
        self._text_of = text_of
        self._index: SimilarityIndex[bytes] = SimilarityIndex()
        self._sketched = 0

    def resembling(self, text: str) -> list[bytes]:
        for key in reversed([*islice(reversed(self.latest), len(self.latest) - self._sketched)]):
            self._index.add(make_sketch(self._text_of(self.latest[key].shared_prompt)), key)
        self._sketched = len(self.latest)
        return self._index.find_nearest(make_sketch(text), _SIMILAR_TEXTS)

    def forget(self, before: float) -> None:
        self.latest = {key: request for key, request in self.latest.items() if request.timing.start >= before}
        self._index, self._sketched = SimilarityIndex(), 0


def _best_of_equals(equals: list[SimulatedRequest], new: Turns) -> SimulatedRequest:
    """A prompt that was sent under several settings goes on under any of them, whichever got the reply."""
    best = best_of_equals(equals, new)
    twins = (old for old in equals if old.prompt.digests == best.prompt.digests and new.prompt.starts_with(old.prompt))
    return best if best.prompt.settings == new.prompt.settings else next(twins, best)


def _system(prompt: Prompt) -> bytes:
    return prompt.digests_between(prompt.system_start, prompt.messages_start)


def _system_text(prompt: Prompt) -> str:
    return "\n".join(block.text for block in prompt.blocks[prompt.system_start : prompt.messages_start])


def _opening(prompt: Prompt) -> str:
    """The first question."""
    messages = islice(prompt.blocks, prompt.messages_start, None)
    return "\n".join(block.text for block in takewhile(lambda block: block.role != "assistant", messages))


def _likeness(old: str, new: str) -> float:
    """2 for the same text. Else the share of words in common, where a small one counts as none."""
    if old == new:
        return 2
    first, second = _words(old), _words(new)
    share = len(first & second) / max(len(first | second), 1)
    return share if share >= 0.4 else 0


@lru_cache(maxsize=64)
def _words(text: str) -> set[str]:
    return set(text.split())


def _same_head(old: Prompt, new: Prompt) -> bool:
    return (
        old.model == new.model
        and old.messages_start == new.messages_start
        and new.digests.startswith(old.digests_between(0, old.messages_start))
    )


def _said(request: SimulatedRequest) -> Sequence[int]:
    return request.reply.fingerprints()


def _traits(prompt: Prompt, reply: Sequence[int]) -> Iterator[Hashable]:
    """What tells requests with the same messages apart."""
    head = xxh3_64_intdigest(prompt.digests_between(0, prompt.messages_start) + to_utf8(prompt.model))
    yield from (head, (head, *prompt.settings.values()), prompt.model, _system(prompt), *reply)
    yield from ((head, each) for each in reply)
