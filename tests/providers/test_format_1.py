"""A store of format 1 is checked by the reading that wrote it. The figures here are those of that release."""

import pytest

from prefix_snapshot._analysis.engine import Criteria, Engine
from prefix_snapshot._core.exchange import Exchange
from prefix_snapshot._providers import Reader
from tests.providers.support import POINT, converse, gateway
from tests.reviewing import MARK, POLICY, chat, claude, gpt, text, tool

DEFERRED = {"type": "function", "name": "find", "defer_loading": True}
MARKED_CALL = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "find"}, **MARK}]}
EXPLICIT = {"role": "developer", "content": [text(POLICY) | {"prompt_cache_breakpoint": {"mode": "explicit"}}]}
NOVA = {"system": [{"text": POLICY, **POINT}], "messages": [{"role": "user", "content": [{"text": "Hi"}]}]}

# A request; then its blocks, the TTLs of its markers, its stored settings and its tokens.
CORRECTED = {
    "web search": (claude(chat(1), tools=[tool("find"), {"type": "web_search_20250305"}]), (4, ["5m"], {}, 2003)),
    "default effort": (
        claude(chat(1), model="claude-mythos-5-2", output_config={"effort": "high"}),
        (2, ["5m"], {"output_config.effort": "high"}, 1925),
    ),
    "deferred function": ({"model": "gpt-5.6", "input": POLICY, "tools": [DEFERRED]}, (1, [], {}, 1314)),
    "fast tier": (gpt(chat(1), service_tier="fast"), (2, [], {"service_tier": "fast"}, 1323)),
    "request's ttl": (
        {"model": "gpt-5.6", "input": [EXPLICIT], "prompt_cache_options": {"ttl": "12h"}},
        (1, ["30m"], {}, 1314),
    ),
    "converted ttl": (gateway(1, "openai/gpt-5.6"), (2, ["5m", "5m"], {}, 1323)),
    "translated setting": (gateway(1, thinking={"type": "adaptive"}), (2, ["5m", "5m"], {}, 1443)),
    "injection point": (
        gpt(chat(1), "claude-opus-4-8", cache_control_injection_points=[{"index": 0}]),
        (2, [], {}, 1925),
    ),
    "marked call": (gateway(1, messages=[*chat(1), MARKED_CALL]), (2, [], {}, 36)),
    "effort in Converse": (converse(1, outputConfig={"effort": "low"}), (2, ["5m", "5m"], {}, 1443)),
    "Nova's body": (Exchange("https://bedrock.test/model/amazon.nova-pro-v1:0/invoke", NOVA), (2, [], {}, 1896)),
}


def exchange(request):
    return request if isinstance(request, Exchange) else Exchange("", request)


def outline(prompt):
    settings = {name: setting.value for name, setting in prompt.settings.items() if setting.in_snapshot}
    return len(prompt.blocks), [ttl for _, ttl in prompt.markers()], settings, prompt.tokens(len(prompt.blocks))


@pytest.mark.parametrize("name", CORRECTED)
def test_a_corrected_reading_stays_out_of_format_1(name):
    request, released = CORRECTED[name]
    [old], [new] = (Reader(number).read(exchange(request)).prompts for number in (1, 2))

    assert outline(old) == released
    assert outline(new)[:3] != released[:3]


def test_format_1_knows_no_interactions():
    request = Exchange("https://gemini.test/v1beta/interactions", {"model": "gemini-2.5-flash", "input": "Hi"})
    assert [len(Reader(number).read(request).prompts) for number in (1, 2)] == [0, 1]


def test_format_1_asks_for_no_marker_where_gpt_caches_by_itself():
    engine = Engine("", Criteria(store_format=1))
    body = {"model": "gpt-5.6", "max_tokens": 9, "system": POLICY, "messages": chat(1)}
    assert engine.add(exchange(body)) == []
