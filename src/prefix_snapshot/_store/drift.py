"""Reports how a test's requests differ from its record."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._prefix.observation import Observation
from prefix_snapshot._prefix.prefix import text_digest
from prefix_snapshot._prefix.record import UNCACHED, Conversation, Messages, messages_of
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._rules.catalog import make_finding
from prefix_snapshot._rules.loss import loss_fields_from, model_fields
from prefix_snapshot._store.change_findings import ChangeDescriber
from prefix_snapshot._store.edits.markers import describe_breakpoints
from prefix_snapshot._store.lost_caching import GainsTestInput
from prefix_snapshot._store.matching import Mismatch, find_unmatched, pair_conversations
from prefix_snapshot._store.pairing import PrefixPairing
from prefix_snapshot._store.records import Store
from prefix_snapshot._text.difference import describe_difference
from prefix_snapshot._text.similarity import estimate_similarity

_UPDATE = "If this is intended:\n  pytest --prefix-snapshot-update"
_UPGRADE = "An earlier release made this record, so the upgrade may be the cause: see CHANGELOG.md."
_MIN_SIMILARITY = 0.5


class DriftChecker:
    def __init__(self, store: Store, gains_test_input: GainsTestInput = lambda old, new: False) -> None:
        self._store = store
        self._describer = ChangeDescriber(store, gains_test_input)
        self._known_prefixes = dict(store.prefixes)
        self._pairing = PrefixPairing(self._known_prefixes)

    def find_drift(self, test: str, observation: Observation) -> list[Finding]:
        recorded = self._store.tests.get(test)
        if recorded is None:
            missing = make_finding("snapshot-missing", "the store has no record of this test")
            findings = [missing] if observation.record else []
        elif any(unmatched := find_unmatched(recorded, observation.record, self._store.prefixes)):
            self._known_prefixes |= observation.prefixes
            mismatches = pair_conversations(*unmatched, self._pairing)
            findings = [finding for mismatch in mismatches for finding in self._describe(mismatch, observation)]
        else:
            return []
        causes: dict[tuple[str, str | None], Finding] = {}
        for finding in findings:
            group = text_digest(finding.group or finding.message)
            fix = f"{_UPGRADE}\n{finding.fix}" if test in self._store.older_tests else finding.fix
            causes.setdefault((group, finding.prefix), replace(finding, source=test, group=group, fix=fix))
        return list(causes.values())

    def _describe(self, mismatch: Mismatch, observation: Observation) -> Iterator[Finding]:
        old, new = mismatch
        if new is None:
            assert old
            yield self._conversation_gone(old.prefixes[0], observation)
            return
        first = observation.first_requests[new]
        if old is None or (new.messages and not old.messages):
            what = "the record was made under the scope `static`" if old else "a conversation is not in the record"
            yield make_finding("snapshot-missing", what, request=first.number)
            return
        pairs: list[tuple[str | None, str | None]] = list(zip_longest(old.prefixes, new.prefixes))
        if old.messages and new.messages and UNCACHED not in pairs[0]:
            pairs.append((old.messages.lead_in, new.messages.lead_in))
        changed = [(before, after) for before, after in pairs if before != after]
        for before, after in [pair for pair in changed if all(pair)] or changed[:1]:
            yield self._prefix_changed(before, after, old, new, observation)
        if old.messages and new.messages and (not changed or _loses_messages(old, new)):
            what, fields = _messages_changed(old.messages, new.messages, first, observation)
            yield self._describer.plain(old.prefixes[0], what, **fields)

    def _conversation_gone(self, digest: str, observation: Observation) -> Finding:
        # A record holds all uncached conversations as one, so one that lost its markers seems to be gone.
        if digest not in observation.prefixes and (request := self._find_uncached_request(digest, observation)):
            return self._uncached(digest, request)
        what = "a recorded conversation is gone" if observation.record else "the test sent no LLM request"
        return self._describer.plain(digest, what)

    def _prefix_changed(
        self, before: str | None, after: str | None, old: Conversation, new: Conversation, observation: Observation
    ) -> Finding:
        if after is None:
            assert before
            return self._describer.plain(before, "is no longer sent, or no longer cached")
        request = observation.places[after].request
        details: dict[str, Any] = {"request": request.number, **model_fields(request.prompt)}
        if before is None or before == UNCACHED:
            if after == UNCACHED:
                what = "the conversation goes on without a breakpoint"
            else:
                what = f"a new {observation.prefixes[after].kind} prefix is cached"
            return self._describer.plain(old.prefixes[0], what, fix=_UPDATE, **details)
        if after == UNCACHED:
            return self._uncached(before, self._find_uncached_request(before, observation) or request)
        if before not in self._store.prefixes:
            return self._describer.plain(before, "its file cannot be read", **details)
        return replace(self._describer.changed(before, after, new, observation.prefixes), **details)

    def _uncached(self, digest: str, request: SimulatedRequest) -> Finding:
        finding, prompt = self._describer.uncached(digest), request.prompt
        tokens = finding.estimated_tokens_lost or prompt.tokens_before(prompt.messages_start)
        return replace(finding, request=request.number, estimated_tokens_lost=tokens, **model_fields(prompt))

    def _find_uncached_request(self, digest: str, observation: Observation) -> SimulatedRequest | None:
        """Return the request without a breakpoint that is most like a stored prefix, if any is like it."""
        if not (prefix := self._store.prefixes.get(digest)):
            return None
        stored, digests = (
            "\n".join(entry.text or "" for entry in prefix.blocks),
            {entry.digest for entry in prefix.blocks},
        )

        def resemblance(request: SimulatedRequest) -> float:
            texts = [block.readable_text() for block in request.prompt.blocks[: request.prompt.messages_start]]
            same = len(digests.intersection(map(text_digest, texts))) / max(len(digests), 1)
            return max(same, estimate_similarity(stored, "\n".join(texts)) if stored else 0)

        best = max(
            (request for request in observation.requests if not request.breakpoints), key=resemblance, default=None
        )
        return best if best and resemblance(best) >= _MIN_SIMILARITY else None


def _loses_messages(old: Conversation, new: Conversation) -> bool:
    """Whether the messages lost their markers, while the static prefix is still cached."""
    return messages_of(old).cached > messages_of(new).cached and UNCACHED not in new.prefixes


def _messages_changed(
    old: Messages, new: Messages, first: SimulatedRequest, observation: Observation
) -> tuple[str, dict[str, Any]]:
    prompt = first.prompt
    details: dict[str, Any] = {"request": first.number, "fix": _UPDATE, **model_fields(prompt)}
    if old.cached and not new.cached:
        del details["fix"]
        tokens = prompt.tokens_before(len(prompt.blocks)) - prompt.tokens_before(prompt.messages_start)
        return "every marker on the messages is gone", details | {"estimated_tokens_lost": tokens, "recurring": True}
    if old.breakpoints != new.breakpoints or old.cached != new.cached:
        what = describe_breakpoints(old, new) or "later requests now cache their messages"
        return what, details | {"recurring": len(new.breakpoints) < len(old.breakpoints)}
    turns = (old.opening, new.opening) if old.opening != new.opening else (old.turns, new.turns)
    digest = next((other for one, other in zip_longest(*turns) if one != other), None)
    if digest is None:
        return "a cached message is gone", details
    request, index = observation.places[digest]
    details |= describe_difference(None, request.prompt.blocks[index].readable_text()) | loss_fields_from(
        request, index
    )
    details |= {"request": request.number, "path": request.prompt.path(index), "line": None, "column": None}
    return "a cached message differs from its recorded hash", details
