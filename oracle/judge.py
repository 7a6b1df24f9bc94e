"""Decides whether the product's claim about a pair of requests matches what the server cached.

A claim is a place in the request body, and the server counts tokens. To compare them with no model of the server,
we put a foreign character at the claimed place and let the server say how much of that request it had cached.
"""

from dataclasses import dataclass
from enum import Enum

from oracle.client import Client, Route
from oracle.conversation import PROSE, Request
from oracle.product import Claim
from oracle.wire import FORMATS

FOREIGN = "~"


class Verdict(Enum):
    NO_BREAK = "agree: no break"
    SAME_CHARACTER = "agree: same character"
    SAME_BLOCK = "agree: same block"
    NEW_QUESTION = "explained: only the last question was replaced"
    NOT_RENDERED = "explained: the server ignores the model and effort"
    DEFERRED = "explained: the server renders a deferred tool"
    ARGUMENTS = "explained: the server rewrites the JSON of arguments"
    UNEXPLAINED = "UNEXPLAINED"


@dataclass(frozen=True)
class Case:
    mutation: str
    route: Route
    first: Request
    second: Request
    first_total: int
    second_cached: int


class Judge:
    def __init__(self, client: Client, case: Case) -> None:
        self.client, self.case = client, case

    def verdict(self, claims: list[Claim]) -> Verdict:
        all_read = self.case.second_cached >= self.case.first_total
        match claims:
            case []:
                return Verdict.NO_BREAK if all_read else self._only_the_server_broke()
            case [claim]:
                return self._only_we_broke(claim) if all_read else self._both_broke(claim)
        return Verdict.UNEXPLAINED

    def _both_broke(self, claim: Claim) -> Verdict:
        index = self._index_of(claim)
        if index is None or index >= len(self.case.first.parts):
            return Verdict.UNEXPLAINED
        before, after = self.case.first.parts[index], self.case.second.parts[index]
        if before.kind == after.kind and before.kind in PROSE and before.name == after.name:
            return Verdict.SAME_CHARACTER if self._broke_at(index, claim) else Verdict.UNEXPLAINED
        # Our lines and columns in a tool or a call are those of our own layout of it, which the server does not share.
        return Verdict.SAME_BLOCK if self._broke_in(index) else Verdict.UNEXPLAINED

    def _only_the_server_broke(self) -> Verdict:
        first, second = self.case.first, self.case.second
        if first.parts[-1].kind == "user" and self._broke_in(len(first.parts) - 1):
            return Verdict.NEW_QUESTION
        if any(part.deferred and self._broke_in(index) for index, part in enumerate(second.parts)):
            return Verdict.DEFERRED
        return Verdict.UNEXPLAINED

    def _only_we_broke(self, claim: Claim) -> Verdict:
        style = self.case.second.style
        if ("other model" in style and claim.rule == "model-changed") or (
            "effort" in style and claim.rule == "settings-changed"
        ):
            return Verdict.NOT_RENDERED
        if "compact arguments" in style and self._index_of(claim) == self.case.first.indexes("call")[0]:
            return Verdict.ARGUMENTS
        return Verdict.UNEXPLAINED

    def _index_of(self, claim: Claim) -> int | None:
        """A block that was removed has a path only in the first request."""
        for request in (self.case.second, self.case.first):
            paths = FORMATS[self.case.route.format](request).paths
            if claim.path in paths:
                return paths.index(claim.path)
        return None

    def _broke_at(self, index: int, claim: Claim) -> bool:
        if not (claim.line and claim.column):
            return False
        before, after = (request.parts[index].tail for request in (self.case.first, self.case.second))
        offset = sum(len(line) + 1 for line in before.split("\n")[: claim.line - 1]) + claim.column - 1
        old, new = before[offset : offset + 1], after[offset : offset + 1]
        # A token is a byte, and two different characters can start with the same bytes.
        shared_bytes = sum(old.encode()[:size] == new.encode()[:size] for size in (1, 2, 3))
        return old != new and self.case.second_cached == self._tokens_before(index, offset) + shared_bytes

    def _broke_in(self, index: int) -> bool:
        start = self._tokens_through(index - 1) if index else 0
        return start < self.case.second_cached <= self._tokens_through(index)

    def _tokens_through(self, index: int) -> int:
        return self._tokens_before(index, len(self.case.first.parts[index].tail))

    def _tokens_before(self, index: int, offset: int) -> int:
        """The server's count of the tokens that precede a character of the first request."""
        first, tail = self.case.first, self.case.first.parts[index].tail
        self.client.send(self.case.route, first)
        probe = first.edited(index, tail=tail[:offset] + FOREIGN + tail[offset:])
        return self.client.send(self.case.route, probe).cached
