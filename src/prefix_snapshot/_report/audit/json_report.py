"""An audit's report as JSON. The fields are public: within one format number, fields are only ever added."""

from typing import Any

from prefix_snapshot._report.audit.model import Agent, Audit, Cause, CauseExample, PrefixUse, Traffic, to_utc_datetime
from prefix_snapshot._report.audit.wording import explain_step
from prefix_snapshot._report.json_report import dump_json
from prefix_snapshot._report.text import format_diff, format_edits

_JSON_FORMAT = 1


def render(audit: Audit) -> str:
    return dump_json(_audit_to_dict(audit))


def _audit_to_dict(audit: Audit) -> dict[str, Any]:
    return {
        "format": _JSON_FORMAT,
        "requests": audit.traffic.requests,
        "skipped": dict(sorted(audit.skipped.items())),
        "tokens": {"read": audit.tokens.read, "write": audit.tokens.write, "uncached": audit.tokens.uncached},
        "dollars": audit.dollars,
        "hit_rate": _hit_rates_to_dict(audit.traffic),
        "avoidable": audit.avoidable,
        "avoidable_without_edits": audit.avoidable_without_edits,
        "agents": [*map(_agent_to_dict, audit.agents)],
        "causes": [*map(_cause_to_dict, audit.causes)],
        "misses": [miss._asdict() | {"time": _format_time(miss.time)} for miss in audit.misses],
        "rest": [{"part": part.name, "tokens": part.tokens, "dollars": part.dollars} for part in audit.rest],
        "what_if": [{"change": change, "dollars": dollars} for change, dollars in audit.what_ifs.items()],
        "deploys": [deploy._asdict() | {"time": _format_time(deploy.time)} for deploy in audit.deploys],
        "guarded": audit.guarded,
        "prefixes": [*map(_prefix_to_dict, audit.prefixes)],
        "models": [
            {"provider": provider, "model": name, **_traffic_to_dict(use.traffic), "dollars": use.dollars}
            for (provider, name), use in audit.models.items()
        ],
        "timeline": [
            {"time": _format_time(time), **_traffic_to_dict(traffic)} for time, traffic in audit.timeline.items()
        ],
        "unreadable": audit.unreadable,
        "notes": audit.notes,
    }


def _traffic_to_dict(traffic: Traffic) -> dict[str, Any]:
    return {"requests": traffic.requests, "tokens": traffic.tokens, "hit_rate": _hit_rates_to_dict(traffic)}


def _hit_rates_to_dict(traffic: Traffic) -> dict[str, float | None]:
    return {
        "observed": traffic.observed.hit_rate,
        "predicted": traffic.predicted.hit_rate,
        "without_losses": traffic.without_losses,
    }


def _agent_to_dict(agent: Agent) -> dict[str, Any]:
    plan = [
        {
            "change": step.change,
            "dollars": step.dollars,
            "path": step.path,
            "fix": "\n".join(explain_step(step)),
            "call": step.call,
            "changes_what_is_read": step.changes_what_is_read,
        }
        for step in agent.plan
    ]
    return agent._asdict() | {"plan": plan}


def _cause_to_dict(cause: Cause) -> dict[str, Any]:
    return {
        "cause": cause.name,
        "requests": cause.requests,
        "tokens": cause.tokens,
        "dollars": cause.dollars,
        "fix": cause.fix,
        "examples": [*map(_example_to_dict, cause.examples)],
    }


def _example_to_dict(example: CauseExample) -> dict[str, Any]:
    finding = example.finding
    return {
        "source": finding.source,
        "request": finding.request,
        "line": example.line,
        "time": _format_time(example.time),
        "message": finding.message,
        "path": finding.path,
        "diff": format_diff(finding),
    }


def _prefix_to_dict(prefix: PrefixUse) -> dict[str, Any]:
    return {
        "hash": prefix.hash,
        "name": prefix.name,
        "stored": prefix.stored,
        "requests": prefix.requests,
        "first": _format_time(prefix.first),
        "last": _format_time(prefix.last),
        "model": prefix.model,
        "opening": prefix.opening,
        "nearest": prefix.nearest,
        "diff": format_edits(prefix.edits),
    }


def _format_time(time: float | None) -> str | None:
    return None if time is None else to_utc_datetime(time).isoformat(timespec="milliseconds")
