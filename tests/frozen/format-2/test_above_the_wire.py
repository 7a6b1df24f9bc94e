"""With the suites of format 1, it recorded the store beside it. Never change or re-record it."""

import os
from datetime import date
from types import SimpleNamespace
from unittest.mock import Mock

SCHEMA = {"type": "object", "properties": {"order": {"type": "string"}, "euros": {"type": "number"}}}
TOOL = {"name": "refund", "description": "Refund an order.", "parameters": SCHEMA}


class Fake:
    def query(self, history, system_prompt=None, tool_specs=None):
        return "Yes."


def build():
    return f"{os.environ.get('OPENING', 'Be brief.')} This is build 17.\n<dynamic_context>\nToday: {date.today()}"


def test_a_mock_by_position():
    Mock(name="call_llm")("Quote the policy, and never guess.", [{"role": "user", "content": "Boots?"}])


def test_tuples():
    Fake().query([("system", "Ask for the order number."), ("user", "Tents?")])


def test_objects_and_tools():
    Fake().query([SimpleNamespace(role="user", content="Stoves?")], "Refund only late orders.", [TOOL])


def test_a_builder():
    assert build()
