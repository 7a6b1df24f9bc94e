"""The findings for a test whose requests differ from its record."""

from collections import ChainMap
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from prefix_snapshot._cache.step import Step
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._prefix.observation import Observation
from prefix_snapshot._prefix.recipe import text_digest
from prefix_snapshot._prefix.record import UNCACHED, Conversation, Messages
from prefix_snapshot._rules.catalog import finding
from prefix_snapshot._rules.loss import loss_from, model_of
from prefix_snapshot._store.matching import Mismatch, mismatches
from prefix_snapshot._store.prefix_diff import Difference, difference, likeness
from prefix_snapshot._store.records import Store
from prefix_snapshot._text import counted
from prefix_snapshot._text.difference import describe

_UPDATE = "If this is intended:\n  pytest --prefix-snapshot-update"


class Drift:
    """Remembers its diffs, since one edit reaches many tests."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._differences: dict[tuple[str, str], Difference] = {}
        self._likeness: dict[tuple[str, str], float] = {}

    def findings(self, test: str, observation: Observation) -> list[Finding]:
        recorded = self._store.tests.get(test)
        if recorded is None:
            found = [finding("snapshot-missing", "the store has no record of this test")] if observation.record else []
        else:
            pairs = mismatches(recorded, observation.record, self._store.prefixes, self._comparer(observation))
            found = [each for pair in pairs for each in self._describe(pair, observation)]
        causes: dict[str, Finding] = {}
        for each in found:
            edit = (each.line, each.column, each.excerpt) if each.excerpt and each.fix != _UPDATE else each.message
            group = text_digest(repr(edit))
            causes.setdefault(group, replace(each, source=test, group=group))
        return list(causes.values())

    def _comparer(self, observation: Observation) -> Callable[[str, str], float]:
        prefixes = ChainMap(observation.prefixes, self._store.prefixes)

        def compare(old: str, new: str) -> float:
            if (old, new) not in self._likeness:
                self._likeness[old, new] = likeness(prefixes, old, new)
            return self._likeness[old, new]

        return compare

    def _describe(self, mismatch: Mismatch, observation: Observation) -> Iterator[Finding]:
        old, new = mismatch
        if new is None:
            assert old
            what = "a recorded conversation is gone" if observation.record else "the test sent no LLM request"
            yield finding("snapshot-drift", f"{self._title(old.prefixes[0])}: {what}")
            return
        first = observation.first_steps[new]
        if old is None or (new.messages and not old.messages):
            what = "the record was made under the scope `static`" if old else "a conversation is not in the record"
            yield finding("snapshot-missing", what, request=first.number)
            return
        pairs: list[tuple[str | None, str | None]] = list(zip_longest(old.prefixes, new.prefixes))
        if old.messages and new.messages and UNCACHED not in pairs[0]:
            pairs.append((old.messages.lead_in, new.messages.lead_in))
        changed = [(before, after) for before, after in pairs if before != after]
        for before, after in [pair for pair in changed if all(pair)] or changed[:1]:
            yield self._prefix_changed(before, after, old, first, observation)
        if not changed and old.messages and new.messages:
            yield _messages_changed(self._title(old.prefixes[0]), old.messages, new.messages, first, observation)

    def _prefix_changed(
        self, before: str | None, after: str | None, old: Conversation, first: Step, observation: Observation
    ) -> Finding:
        if after is None:
            return finding("snapshot-drift", f"{self._title(before)}: is no longer sent, or no longer cached")
        step, start = observation.places[after]
        details: dict[str, Any] = {"request": step.number, **model_of(step.prompt)}
        if before is None or before == UNCACHED:
            if after == UNCACHED:
                what = "the conversation goes on without a breakpoint"
            else:
                what = f"a new {observation.prefixes[after].kind} prefix is cached"
            return finding("snapshot-drift", f"{self._title(old.prefixes[0])}: {what}", fix=_UPDATE, **details)
        if after == UNCACHED:
            tokens = step.prompt.tokens(step.prompt.messages_start)
            message = f"{self._title(before)}: the request has no breakpoint any more, so nothing is cached"
            return finding("snapshot-drift", message, estimated_tokens_lost=tokens, recurring=True, **details)
        if before not in self._store.prefixes:
            return finding("snapshot-drift", f"{self._title(before)}: its file cannot be read", **details)
        if (before, after) not in self._differences:
            self._differences[before, after] = difference(self._store.prefixes[before], observation.prefixes[after])
        what, block, fields = self._differences[before, after]
        if block is None:
            setting = step.prompt.settings.get(fields["path"])
            block = step.prompt.tier_start(setting.tier) if setting else 0
        message = self._title(before) + (f": {what}" if what else "")
        return finding("snapshot-drift", message, **details | fields | loss_from(step, start + block))

    def _title(self, digest: str | None) -> str:
        prefix, name = self._store.prefixes.get(digest or ""), self._store.names.get(digest or "", UNCACHED)
        return f"{name} ({prefix.model})" if prefix and prefix.model else name


def _messages_changed(title: str, old: Messages, new: Messages, first: Step, observation: Observation) -> Finding:
    prompt = first.prompt
    details: dict[str, Any] = {"request": first.number, "fix": _UPDATE, **model_of(prompt)}
    if old.cached and not new.cached:
        del details["fix"]
        tokens = prompt.tokens(len(prompt.blocks)) - prompt.tokens(prompt.messages_start)
        message = f"{title}: every marker on the messages is gone"
        return finding("snapshot-drift", message, estimated_tokens_lost=tokens, recurring=True, **details)
    if old.breakpoints != new.breakpoints or old.cached != new.cached:
        before, after = (", ".join(map(_mark, each.breakpoints)) or "none" for each in (old, new))
        what = f"the breakpoints on the first request's messages went from {before} to {after}"
        what = what if before != after else "later requests now cache their messages"
        return finding("snapshot-drift", f"{title}: {what}", **details)
    turns = (old.opening, new.opening) if old.opening != new.opening else (old.turns, new.turns)
    digest = next((other for one, other in zip_longest(*turns) if one != other), None)
    if digest is None:
        return finding("snapshot-drift", f"{title}: a cached message is gone", **details)
    step, index = observation.places[digest]
    details |= describe(None, step.prompt.blocks[index].readable()) | loss_from(step, index)
    details |= {"request": step.number, "path": step.prompt.path(index), "line": None, "column": None}
    return finding("snapshot-drift", f"{title}: a cached message differs from its recorded hash", **details)


def _mark(breakpoint: str) -> str:
    where, _, ttl = breakpoint.partition(" ")
    if not where.isdecimal():
        return f"{ttl} {where}"
    return f"{ttl} at {counted(int(where), 'block')} before the end" if int(where) else f"{ttl} at the end"
