"""Finds the earlier request whose history a request carries on. Candidates come from indexes, whatever lies between."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import lru_cache
from itertools import islice

from xxhash import xxh3_64_intdigest

from prefix_snapshot._cache.step import Step
from prefix_snapshot._cache.turns import Turns, best_of_equals, likeliest
from prefix_snapshot._providers.blocks import Block
from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._text import encoded
from prefix_snapshot._text.sketch import sketch

_TRIED = 16
"""How many of one conversation's requests are tried, and how many of a request's blocks lead to a candidate."""


class Linker:
    """Ask for a request's parent, then offer the request to later ones. No conversation spans two tests."""

    def __init__(self, store_format: int, horizon: float) -> None:
        self._horizon = horizon
        self._tests: defaultdict[str, _Indexed | _Recent] = defaultdict(_Recent if store_format == 1 else _Indexed)
        self._asked: Turns | None = None

    def parent_of(self, step: Step, test: str) -> Step | None:
        new = self._asked = Turns(step)
        if not new.final_turn or step.prompt.continues:
            return None
        return self._tests[test].parent_of(new, step.moment.start - self._horizon)

    def offer(self, step: Step, test: str) -> None:
        new = self._asked if self._asked and self._asked.step is step else Turns(step)
        if new.blocks:
            self._tests[test].add(new)

    def forget(self, before: float) -> None:
        for test, index in [*self._tests.items()]:
            if isinstance(index, _Indexed) and not index.forget(before):
                del self._tests[test]


class _Indexed:
    """Each index holds the latest request under a key. Where several share a key, their traits are added to it."""

    def __init__(self) -> None:
        self._by_history: dict[Hashable, Step] = {}
        self._by_block: dict[Hashable, Step] = {}
        """The request that brought a block into its conversation, or that got it as a reply."""
        self._shared: set[int] = set()
        self._openers: dict[Hashable, Step] = {}
        self._conversations: dict[int, list[Step]] = {}

    def add(self, new: Turns) -> None:
        step = new.step
        self._conversations.setdefault(step.conversation, []).append(step)
        key = new.key(len(new.blocks))
        if (equal := self._by_history.setdefault(key, step)) is not step:
            for each in (step,) if key in self._shared else (equal, step):
                self._by_history.update(((key, trait), each) for trait in _traits(each.prompt, _said(each)))
            self._by_history[key] = step
            self._shared.add(key)
        for block in new.blocks[new.last_reply if step.parent else 0 :]:
            if (holder := self._by_block.setdefault(block.fingerprint, step)) is not step:
                for each in (step,) if block.fingerprint in self._shared else (holder, step):
                    self._by_block[block.fingerprint, _head(each.prompt)] = each
                self._by_block[block.fingerprint] = step
                self._shared.add(block.fingerprint)
        if not step.parent:
            self._openers.update((sign, step) for sign in (*_said(step), *_signs(new, new.blocks[-1:])))

    def parent_of(self, new: Turns, since: float) -> Step | None:
        key = new.key(new.last_reply)
        direct = self._by_history.get(key)
        if direct and key in self._shared:
            traits = _traits(new.prompt, [*new.fingerprints[new.last_reply : new.final_turn]])
            equals = {direct, *filter(None, (self._by_history.get((key, trait)) for trait in traits))}
            direct = best_of_equals([each for each in equals if each.moment.start >= since] or [direct], new)
        direct = direct if direct and direct.moment.start >= since else None
        if direct is None:
            return self._likely_parent(new, since)
        if self._shared.isdisjoint(new.fingerprints) or _head(direct.prompt_or_longer) == _head(new.prompt):
            return direct
        # Under another prompt, the same messages may as well be another conversation's.
        likely = self._likely_parent(new, since)
        if likely and likely.conversation != direct.conversation and _head(likely.prompt) == _head(new.prompt):
            return likely if len(Turns(likely).blocks) >= new.last_reply else direct
        return direct

    def forget(self, before: float) -> bool:
        """Says whether anything is left."""
        for index in (self._by_history, self._by_block, self._openers):
            for key in [key for key, step in index.items() if step.moment.start < before]:
                del index[key]
        self._shared = {key for key in self._shared if key in self._by_history or key in self._by_block}
        for number, steps in [*self._conversations.items()]:
            while steps and steps[0].moment.start < before:
                steps.pop(0).parent = None
            if not steps:
                del self._conversations[number]
        return bool(self._conversations)

    def _likely_parent(self, new: Turns, since: float) -> Step | None:
        """First the conversation that knows most of the request, and then the parent in it, as if it were alone."""
        head, present = _head(new.prompt), set(new.fingerprints)
        leads: defaultdict[int, list[Step]] = defaultdict(list)
        for step in dict.fromkeys(self._leads(new, head)):
            if step.moment.start >= since:
                leads[step.conversation].append(step)

        def standing(number: int) -> tuple[int, bool]:
            known = [Turns(step) for step in {leads[number][0], self._conversations[number][-1]}]
            said = {fingerprint for old in known for fingerprint in _said(old.step)}
            shared = present.intersection(said.union(*(old.fingerprints for old in known)))
            return len(shared), any(_head(old.prompt) == head for old in known)

        standings = (
            {number: standing(number) for number in leads} if len(leads) > 1 else dict.fromkeys(leads, (0, True))
        )
        for level in sorted(set(standings.values()), reverse=True):
            numbers = [number for number in leads if standings[number] == level]
            steps = {step for number in numbers for step in (*leads[number], *self._conversations[number][-_TRIED:])}
            # A conversation with this very prompt that is not carried on leaves no room for a stranger.
            parent = likeliest([Turns(step) for step in steps if step.moment.start >= since], new)
            if parent or (level[0] and level[1]):
                return parent
        return None

    def _leads(self, new: Turns, head: int) -> Iterator[Step]:
        for keys in (reversed(new.fingerprints), ((each, head) for each in reversed(new.fingerprints))):
            yield from islice(filter(None, map(self._by_block.get, keys)), _TRIED)
        first_reply = next(index for index, block in enumerate(new.blocks) if block.role == "assistant")
        signs = _signs(new, new.blocks[max(first_reply - 2, 0) : first_reply])
        yield from filter(None, map(self._openers.get, (*new.fingerprints[first_reply:][:_TRIED], *signs)))


class _Recent:
    """The candidates of store format 1, whose records depend on them."""

    def __init__(self) -> None:
        self._all: list[Turns] = []
        self._by_history: defaultdict[int, list[Step]] = defaultdict(list)
        self._by_last_block: dict[int, Turns] = {}

    def add(self, new: Turns) -> None:
        self._all.append(new)
        self._by_history[new.key(len(new.blocks))].append(new.step)
        self._by_last_block[new.fingerprints[-1]] = new

    def parent_of(self, new: Turns, since: float) -> Step | None:
        if equals := self._by_history.get(new.key(new.last_reply)):
            return best_of_equals(equals[-_TRIED:], new)
        ending_here = islice(filter(None, map(self._by_last_block.get, reversed(new.fingerprints))), _TRIED)
        return likeliest([*{*self._all[-_TRIED:], *ending_here}], new)


def _head(prompt: Prompt) -> int:
    """Equal for the same model, tools and system text."""
    return xxh3_64_intdigest(prompt.digests_between(0, prompt.messages_start) + encoded(prompt.model))


def _said(step: Step) -> list[int]:
    return step.reply.fingerprints()


def _traits(prompt: Prompt, reply: list[int]) -> Iterator[Hashable]:
    """What tells requests with the same messages apart, and mostly outlasts an edit."""
    head = _head(prompt)
    yield from (head, (head, *prompt.settings.values()), prompt.model, prompt.digests_between(0, prompt.system_start))
    yield from (*reply, *((head, each) for each in reply))
    for block in prompt.blocks[prompt.system_start : prompt.messages_start]:
        yield from (block.digest, *_sketch(block.text))


_sketch = lru_cache(maxsize=256)(sketch)


def _signs(new: Turns, questions: list[Block]) -> Iterator[Hashable]:
    """What a first question keeps when it is reworded: its prompt, its start or its end."""
    yield _head(new.prompt)
    for question in questions:
        text = question.text.strip()
        yield from (hash(text[:12]), hash(text[:48]), hash(text[-48:]), hash(text[-12:]))
