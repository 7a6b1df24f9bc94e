"""A run's report as JSON text. `Report.to_dict` decides the fields."""

import json
from typing import Any

from prefix_snapshot._report.log_escaping import INLINE_COMMAND
from prefix_snapshot._report.model import Report


def render(report: Report) -> str:
    return dump_json(report.to_dict())


def dump_json(document: dict[str, Any]) -> str:
    """Return JSON that is safe in a CI log. The `#` of a runner command is escaped, which changes no value."""
    return INLINE_COMMAND.sub(r"\\u0023", json.dumps(document, indent=2))
