"""Reads JSON values whose shape is not guaranteed, such as the fields of a request body or of a log line."""

import json
from typing import Any

from prefix_snapshot._core.exchange import Json
from prefix_snapshot._providers.decoding import as_list as as_list

compact_json = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else compact_json(value)


def as_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}
