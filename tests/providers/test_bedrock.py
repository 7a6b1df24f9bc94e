import pytest

from prefix_snapshot._core.exchange import Exchange
from tests.providers.support import POINT, converse, errors, reads
from tests.reviewing import POLICY, chat, found, gpt, tool


@pytest.mark.parametrize("model", ["anthropic.claude-sonnet-4-6", "openai.gpt-5.6-sol"])
def test_a_change_of_effort_breaks(model):
    requests = converse(1, model, outputConfig={"effort": "low"}), converse(2, model, outputConfig={"effort": "max"})
    assert errors(*requests) == ["settings-changed"]


def test_the_default_effort_is_no_change():
    assert found(converse(1), converse(2, outputConfig={"effort": "high"})) == []


def test_switching_citations_on_loses_the_system_text():
    document = {"document": {"name": "terms", "source": {"text": "No refunds."}, "citations": {"enabled": True}}}
    requests = converse(1), converse(2, extra=[document])
    assert (found(*requests), reads(*requests)) == ([("settings-changed", "warning", 2)], [False, False])


@pytest.mark.parametrize(
    ("model", "expected"), [("amazon.nova-pro-v1:0", ["invalid-breakpoint"]), ("anthropic.claude-sonnet-4-6", [])]
)
def test_nova_refuses_a_cache_point_in_the_tools(model, expected):
    assert errors(converse(1, model, toolConfig={"tools": [{"toolSpec": tool("find")}, POINT]})) == expected


def test_invoke_takes_gpts_own_body():
    def request(turns, system=POLICY):
        body = {"messages": gpt(chat(turns), system=system)["messages"]}
        return Exchange("https://bedrock.test/model/us.openai.gpt-6.1-sol/invoke", body)

    requests = request(1), request(2), request(3, f"Be kind. {POLICY}")
    assert (errors(*requests), reads(*requests)) == (["system-changed"], [False, True, False])


def test_claude_behind_an_inference_profile_is_known_by_its_body():
    body = {"anthropic_version": "bedrock-2023-05-31", "system": POLICY, "messages": chat(1)}
    assert reads(*[Exchange("https://bedrock.test/model/profile-7/invoke", body)] * 2) == [False, False]
