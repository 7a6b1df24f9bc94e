"""Turns the agents' totals into the rows of the report: names them, prices their plans, and words the steps."""

from collections import Counter
from collections.abc import Iterator, Mapping

from prefix_snapshot._audit.agent_totals import AgentTotals
from prefix_snapshot._audit.pricing import price_bills
from prefix_snapshot._audit.settings import AuditSettings
from prefix_snapshot._core.bill import USUAL_RATIOS, Bill
from prefix_snapshot._core.counts import sum_counts
from prefix_snapshot._plan.search import MIN_SAVING, AgentPlan
from prefix_snapshot._plan.steps import MOVE, Step
from prefix_snapshot._report.audit.model import Agent, PlanStep, Tariff
from prefix_snapshot._report.number_formats import format_percent
from prefix_snapshot._report.text import truncate_lines
from prefix_snapshot._store.naming import name_after_opening
from prefix_snapshot._text import pluralize

_WELL_REPRODUCED = 0.8


def list_agents(totals: AgentTotals, settings: AuditSettings) -> dict[int, Agent]:
    """Return the agents by their number, the one with the most to save first."""
    agents, names = {}, Counter[str]()
    for number, plan in enumerate(settings.plans or ()):
        if number in totals.counts:
            stored = settings.guarded and settings.guarded.names.get(totals.stored_as.get(number, ""))
            name = stored or (name_after_opening(plan.opening) if settings.config.store_text else "") or "agent"
            names[name] += 1
            agents[number] = _build_agent(
                f"{name}-{names[name]}" if names[name] > 1 else name, number, plan, totals, settings
            )
    return dict(sorted(agents.items(), key=lambda item: (-(item[1].avoidable or 0), -item[1].share, -item[1].requests)))


def write_plan_notes(agents: Mapping[int, Agent], totals: AgentTotals, settings: AuditSettings) -> Iterator[str]:
    for number, agent in agents.items():
        if settings.plans and (obstacle := settings.plans[number].obstacle):
            yield f"The requests of {agent.name} have no plan, because {obstacle}."
    doubtful = [
        f"{agent.name} ({format_percent(agent.reproduced)})"
        for agent in agents.values()
        if agent.reproduced is not None and agent.reproduced < _WELL_REPRODUCED
    ]
    if doubtful:
        yield (
            f"The replay as sent matches the usage of few requests of {', '.join(truncate_lines(doubtful))}. "
            "The log may be a sample, and savings are then uncertain."
        )
    if None in totals.counts:
        yield f"The plan leaves out {pluralize(totals.counts[None].requests, 'request')} of rare or late agents."


def _build_agent(name: str, number: int, plan: AgentPlan, totals: AgentTotals, settings: AuditSettings) -> Agent:
    bills, changes = (
        {tariff: bill for (owner, tariff), bill in each.items() if owner == number}
        for each in (totals.bills, totals.changes)
    )
    whole, counts, dollars = sum_counts(Bill, bills.values()), totals.counts[number], price_bills(bills)
    bill = _weigh(bills, has_prices=dollars is not None)
    share = -_weigh(changes, has_prices=dollars is not None) / bill if bill else 0
    # The sample may have promised more than the whole log keeps.
    steps = plan.steps if share >= MIN_SAVING else ()
    avoidable = None if dollars is None else -(price_bills(changes) or 0) if steps else 0.0
    parts = [None if avoidable is None else round(avoidable * weight, 8) for weight in plan.weights]
    rows = [_build_step(step, part, settings.config.store_text) for step, part in zip(steps, parts, strict=False)]
    hit_rate = whole.read / max(whole.read + whole.write + whole.uncached, 1)
    reproduced = counts.reproduced / counts.observed if counts.observed else None
    without_edits = avoidable and round(avoidable * plan.share_without_edits, 8)
    figures = counts.requests, dollars, hit_rate, reproduced, avoidable, round(share, 6) if steps else 0, without_edits
    return Agent(name, plan.template.model, *figures, rows)


def _weigh(bills: Mapping[Tariff, Bill], *, has_prices: bool) -> float:
    return (price_bills(bills) or 0) if has_prices else sum_counts(Bill, bills.values()).dollars(USUAL_RATIOS)


def _build_step(step: Step, dollars: float | None, shows_text: bool) -> PlanStep:
    summary = step.summary if shows_text or step.change != MOVE else "Move the lines that vary behind what is cached."
    return PlanStep(
        step.change, dollars, step.path, summary, step.format_call(shows_text=shows_text), step.changes_what_is_read
    )
