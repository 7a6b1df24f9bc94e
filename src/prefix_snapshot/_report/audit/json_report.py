"""The JSON report. Its fields are public: within one format number they are only ever added to."""

import json
from typing import Any

from prefix_snapshot._report.audit.model import Audit, Cause, CauseExample, PrefixUse, Traffic, in_utc
from prefix_snapshot._report.log_escaping import INLINE_COMMAND
from prefix_snapshot._report.text import edit_lines, excerpt_lines

FORMAT = 1


def render(audit: Audit) -> str:
    # The report may be printed into a CI log. The escape leaves each string's value as it is.
    return INLINE_COMMAND.sub(r"\\u0023", json.dumps(_document(audit), indent=2))


def _document(audit: Audit) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "requests": audit.traffic.requests,
        "skipped": dict(sorted(audit.skipped.items())),
        "tokens": {"read": audit.tokens.read, "write": audit.tokens.write, "uncached": audit.tokens.uncached},
        "dollars": audit.dollars,
        "hit_rate": _hit_rates(audit.traffic),
        "causes": [*map(_cause, audit.causes)],
        "what_if": [{"change": change, "dollars": dollars} for change, dollars in audit.what_ifs.items()],
        "deploys": [deploy._asdict() | {"time": _time(deploy.time)} for deploy in audit.deploys],
        "guarded": audit.guarded,
        "prefixes": [*map(_prefix, audit.prefixes)],
        "models": [
            {"provider": provider, "model": name, **_traffic(use.traffic), "dollars": use.dollars}
            for (provider, name), use in audit.models.items()
        ],
        "timeline": [{"time": _time(time), **_traffic(traffic)} for time, traffic in audit.timeline.items()],
        "unreadable": audit.unreadable,
        "notes": audit.notes,
    }


def _traffic(traffic: Traffic) -> dict[str, Any]:
    return {"requests": traffic.requests, "tokens": traffic.tokens, "hit_rate": _hit_rates(traffic)}


def _hit_rates(traffic: Traffic) -> dict[str, float | None]:
    return {
        "observed": traffic.observed.hit_rate,
        "predicted": traffic.predicted.hit_rate,
        "without_losses": traffic.without_losses,
    }


def _cause(cause: Cause) -> dict[str, Any]:
    return {
        "cause": cause.name,
        "requests": cause.requests,
        "tokens": cause.tokens,
        "dollars": cause.dollars,
        "fix": cause.fix,
        "examples": [*map(_example, cause.examples)],
    }


def _example(case: CauseExample) -> dict[str, Any]:
    found = case.finding
    return {
        "source": found.source,
        "request": found.request,
        "line": case.line,
        "time": _time(case.time),
        "message": found.message,
        "path": found.path,
        "diff": excerpt_lines(found),
    }


def _prefix(prefix: PrefixUse) -> dict[str, Any]:
    return {
        "hash": prefix.hash,
        "name": prefix.name,
        "stored": prefix.stored,
        "requests": prefix.requests,
        "first": _time(prefix.first),
        "last": _time(prefix.last),
        "model": prefix.model,
        "opening": prefix.opening,
        "nearest": prefix.nearest,
        "diff": edit_lines(prefix.edits),
    }


def _time(time: float | None) -> str | None:
    return None if time is None else in_utc(time).isoformat(timespec="milliseconds")
