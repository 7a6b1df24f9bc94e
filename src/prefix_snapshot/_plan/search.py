"""Chooses an agent's steps. Savings do not add up, and some steps pay only together, so combinations are replayed."""

from collections.abc import Iterable
from itertools import pairwise
from math import inf
from typing import NamedTuple

from prefix_snapshot._core.bill import USUAL_RATIOS, Bill
from prefix_snapshot._core.exchange import Json
from prefix_snapshot._plan import candidates
from prefix_snapshot._plan.agents import AgentTemplate
from prefix_snapshot._plan.rewriting import PlanReplay, RequestRewriter, parse_rewritten, read_body
from prefix_snapshot._plan.sampling import AgentSample, SampledRequest
from prefix_snapshot._plan.steps import MARK, MOVE, TTL_1H, TTL_5M, Step, Steps, put_in_order
from prefix_snapshot._plan.variable_lines import VariableText, find_variable_texts
from prefix_snapshot._providers.parsing import RequestParser
from prefix_snapshot._providers.policy import LIFETIMES
from prefix_snapshot._replay.accounting import ReplayedRequest, compare_replays, hides_markers, measure_message_density
from prefix_snapshot._replay.prices import prices_for

MIN_SAVING = 0.01
"""As a share of the agent's bill."""


class AgentPlan(NamedTuple):
    template: AgentTemplate
    opening: str
    """The system text's first lines that no request has otherwise, for a name."""
    steps: Steps = ()
    weights: tuple[float, ...] = ()
    """Each step's share of the saving: what the plan would lose without it."""
    share_without_edits: float = 1
    """The share of the saving that can be had without changing what the model reads."""
    message_density: float = 1
    obstacle: str = ""
    """Why the agent's requests cannot be replayed, if they cannot."""


def plan_agent(sample: AgentSample, lifetime: float | None) -> AgentPlan:
    requests = sample.finish()
    plan = AgentPlan(sample.template, _quote_opening(requests), obstacle=_find_obstacle(requests))
    if plan.obstacle or len(requests) < 2:
        return plan
    try:
        search = _PlanSearch(requests, lifetime)
    except (ValueError, TypeError, LookupError, AttributeError):
        return plan._replace(obstacle="their bodies are in a shape that no repair takes")
    steps, plan = search.find_best(may_edit=True), plan._replace(message_density=search.density)
    if not steps:
        return plan
    saving = search.measure(steps)
    losses = [max(saving - search.measure(_without(steps, step)), MIN_SAVING) for step in steps]
    is_gentle = not any(step.changes_what_is_read for step in steps)
    share = 1 if is_gentle else min(search.measure(search.find_best(may_edit=False)) / saving, 1)
    return plan._replace(steps=steps, weights=tuple(loss / sum(losses) for loss in losses), share_without_edits=share)


class _PlanSearch:
    def __init__(self, requests: list[SampledRequest], lifetime: float | None) -> None:
        self._requests, self._lifetime, self._parser = requests, lifetime, RequestParser()
        self._bodies = {sampled.request: read_body(sampled.exchange) for sampled in requests}
        self._prompts = [sampled.request.prompt for sampled in requests]
        self._prices = prices_for(requests[0].request.query_price(0)) or USUAL_RATIOS
        self._bill = sum(sampled.account.bill.dollars(self._prices) for sampled in requests if sampled.is_billed)
        self.density = measure_message_density((sampled.request, sampled.account) for sampled in requests)
        self._rewritten: dict[Steps, list[Json]] = {(): [*self._bodies.values()]}
        self._as_sent = self._replay(())
        self._marked: dict[Steps, list[Steps]] = {}
        self._savings: dict[Steps, float] = {(): 0}
        # Newer Claude models refuse a thinking block once any text before it has changed.
        is_bound = any(prompt.policy.binds_thinking and "thinking" in prompt.traits for prompt in self._prompts)
        texts = find_variable_texts([*self._bodies])
        self._texts = [text for text in texts if text.holds_for_conversation or not is_bound]
        self._may_trail = not is_bound
        self._trim = None if is_bound else candidates.suggest_trim(self._bodies)
        self._sort = candidates.suggest_sort(self._prompts)

    def find_best(self, *, may_edit: bool) -> Steps:
        texts, trim = (self._texts, self._trim) if may_edit else ([], None)
        moves = [candidates.suggest_move(texts), candidates.suggest_move(texts, all_to_the_end=self._may_trail), None]
        layouts = dict.fromkeys(
            [*(put_in_order(trim, move, self._sort) for move in moves), put_in_order(moves[0], self._sort)]
        )
        # Markers on all that repeats show best what a layout is worth. The other ways are tried on the best one.
        best = self._choose(steps for layout in layouts for steps in (layout, *self._add_markers(layout)[:1]))
        best = self._choose([best, *self._add_markers(_without(best, *(step for step in best if step.change == MARK)))])
        # With another lifetime, markers may pay that do not with this one.
        layout = _without(best, *(step for step in best if step.change == MARK))
        bases = dict.fromkeys([best, *self._add_markers(layout)[:2]])
        lifetimes = candidates.suggest_lifetimes(self._prompts, self._has_long_pause())
        best = self._choose([best, *(put_in_order(*base, lifetime) for base in bases for lifetime in lifetimes)])
        return self._prune(best, texts)

    def measure(self, steps: Steps) -> float:
        """Return the share of the sample's bill that the steps save. A request that would be refused rules them out."""
        if steps not in self._savings:
            change, is_refused = Bill(), False
            for sampled, as_sent, repaired in zip(self._requests, self._as_sent, self._replay(steps), strict=True):
                is_refused |= repaired is None or as_sent is None or repaired.is_refused > as_sent.is_refused
                if sampled.is_billed and as_sent and repaired:
                    change.add(compare_replays(sampled.request, sampled.account, as_sent, repaired, self.density))
            self._savings[steps] = -inf if is_refused or not self._bill else -change.dollars(self._prices) / self._bill
        return self._savings[steps]

    def _replay(self, steps: Steps) -> list[ReplayedRequest | None]:
        replay, bodies = PlanReplay(lifetime=self._lifetime, parser=self._parser), self._rewrite(steps)
        return [
            replay.send(sampled.exchange, sampled.request, body)
            for sampled, body in zip(self._requests, bodies, strict=True)
        ]

    def _rewrite(self, steps: Steps) -> list[Json]:
        """Many combinations begin with the same steps."""
        if steps not in self._rewritten:
            rewriter, earlier = RequestRewriter(steps[-1:]), zip(self._requests, self._rewrite(steps[:-1]), strict=True)
            bodies = [rewriter.rewrite(sampled.exchange, sampled.request, body) for sampled, body in earlier]
            if steps[-1].change in (TTL_1H, TTL_5M):
                return bodies
            self._rewritten[steps] = bodies
        return self._rewritten[steps]

    def _choose(self, options: Iterable[Steps]) -> Steps:
        """Each step has to earn its keep, so the shorter of two nearly equal plans wins."""
        return max(options, key=lambda steps: self.measure(steps) - MIN_SAVING * len(steps))

    def _add_markers(self, layout: Steps) -> list[Steps]:
        if layout not in self._marked:
            self._marked[layout] = self._suggest_markers(layout)
        return self._marked[layout]

    def _suggest_markers(self, layout: Steps) -> list[Steps]:
        if not self._prompts[0].policy.has_breakpoints or self.measure(layout) == -inf:
            return []
        pairs = zip(self._requests, self._rewrite(layout), strict=True)
        prompts = {
            sampled.request: parse_rewritten(self._parser, sampled.exchange, sampled.request, body)
            or sampled.request.prompt
            for sampled, body in pairs
        }
        has_turns = any(request.parent for request in prompts)
        return [
            put_in_order(*layout, step)
            for step in candidates.suggest_markers(candidates.find_marker_places(prompts), has_turns)
        ]

    def _has_long_pause(self) -> bool:
        """Whether a five-minute entry could have run out. If none could, one hour only costs more."""
        starts = [
            (request.parent or earlier).timing.start - request.timing.start
            for earlier, request in pairwise(self._bodies)
        ]
        return min(starts) < -LIFETIMES["5m"]

    def _prune(self, best: Steps, texts: list[VariableText]) -> Steps:
        """Drop each step, and each moved line, without which the plan saves nearly as much."""
        for step in best:
            best = self._choose([_without(best, step), best])
        for text in [*texts] if len(texts) > 1 else ():
            if move := next((step for step in best if step.change == MOVE), None):
                is_trailing = "per_conversation" not in dict(move.arguments)
                fewer = [other for other in texts if other != text]
                shorter = put_in_order(
                    *_without(best, move), candidates.suggest_move(fewer, all_to_the_end=is_trailing)
                )
                if self.measure(shorter) > self.measure(best) - MIN_SAVING / 2:
                    best, texts = shorter, fewer
        return best if self.measure(best) >= MIN_SAVING else ()


def _without(steps: Steps, *dropped: Step) -> Steps:
    return tuple(step for step in steps if step not in dropped)


def _find_obstacle(requests: list[SampledRequest]) -> str:
    if any(hides_markers(sampled.request) for sampled in requests):
        return "the log does not show their markers"
    if any(sampled.request.prompt.previous_response_id or sampled.request.prompt.thread_id for sampled in requests):
        return "their history is kept on the server"
    return ""


def _quote_opening(requests: list[SampledRequest]) -> str:
    def list_lines(sampled: SampledRequest) -> list[str]:
        prompt = sampled.request.prompt
        return "\n".join(
            block.readable_text() for block in prompt.blocks[prompt.system_start : prompt.messages_start]
        ).split("\n")

    others = [set(list_lines(sampled)) for sampled in requests[1 :: len(requests) // 8 + 1]]
    return "\n".join(
        [line for line in list_lines(requests[0]) if line.strip() and all(line in lines for lines in others)][:5]
    )
