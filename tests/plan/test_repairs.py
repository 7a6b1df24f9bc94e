"""The repairs in `prefix_snapshot.layout`, in each wire format."""

import json
from copy import deepcopy
from functools import partial

import boto3
import pytest
from botocore.validate import validate_parameters

from prefix_snapshot import layout
from prefix_snapshot._core.exchange import Exchange
from tests.plan.agents import MODELS, RULES, build, url_for
from tests.reviewing import assistant, call, claude, result, review, user

REPAIRS = {
    "move": partial(layout.move_variable_text, per_request=["^Time:"], per_conversation=["^Customer:"]),
    "mark": layout.place_markers,
    "unmark": partial(layout.place_markers, static=False, history=False),
    "sort": layout.sort_tools,
    "trim": partial(layout.trim_in_batches, window=3),
    "ttl": partial(layout.set_ttl, ttl="1h"),
    "context": partial(layout.with_dynamic_context, context="Mood: fine"),
}


def request(wire_format, turns=4, **options):
    system = "\n".join(["Time: 9:00", *RULES, "Customer: C-17"])
    body = build(
        wire_format,
        system,
        [("b", "Finds."), ("a", "Refunds.")],
        [f"Text {n}." for n in range(2 * turns - 1)],
        **options,
    )
    return body | {"modelId": MODELS["converse"]} if wire_format == "converse" else body


@pytest.mark.parametrize("repair", REPAIRS)
@pytest.mark.parametrize("wire_format", MODELS)
def test_a_repair_leaves_its_argument_and_gives_a_request_that_is_taken(wire_format, repair):
    original = request(wire_format)
    kept = deepcopy(original)

    repaired = REPAIRS[repair](original)

    assert original == kept
    assert not [
        finding
        for finding in review([Exchange(url_for(wire_format), repaired)]).findings
        if finding.severity == "error"
    ]
    assert all(
        line in json.dumps(repaired) for line in ("Time: 9:00", "Customer: C-17", RULES[-1], "Text 6.", "Refunds.")
    )
    assert "cache_control" not in json.dumps(repaired) or wire_format == "anthropic"
    if wire_format == "converse":
        client = boto3.client("bedrock-runtime", "us-east-1", aws_access_key_id="a", aws_secret_access_key="b")
        validate_parameters(repaired, client.meta.service_model.operation_model("Converse").input_shape)


def test_the_older_helpers_give_converse_a_cache_point():
    body = request("converse", marks=False)

    marked = layout.mark_recent_messages(body["messages"], count=1)

    assert marked[-1]["content"] == [{"text": "Text 6."}, {"cachePoint": {"type": "default"}}]
    assert layout.append_context(marked, "Mood: fine")[-1]["content"][-1].keys() == {"text"}


def test_a_line_that_was_a_whole_block_leaves_its_marker_behind():
    marker = {"cache_control": {"type": "ephemeral"}}
    body = claude(
        [user("Hi")], [{"type": "text", "text": "Be brief."}, {"type": "text", "text": "Time: 9:00", **marker}]
    )

    assert layout.move_variable_text(body, per_request="^Time:")["system"] == [
        {"type": "text", "text": "Be brief.", **marker}
    ]


def test_a_plain_system_text_stays_plain_and_gemini_may_keep_it_in_a_config():
    moved = layout.move_variable_text(request("chat"), per_conversation=["^Time:"])
    sdk = {"model": "gemini-2.5-flash", "contents": "Hi", "config": {"system_instruction": "Time: 9:00\nBe brief."}}

    assert moved["messages"][0]["content"].endswith("C-17\n<dynamic_context>\nTime: 9:00\n</dynamic_context>")
    assert layout.move_variable_text(sdk, per_request=["^Time:"])["config"] == {
        "system_instruction": {"parts": [{"text": "Be brief."}]}
    }


@pytest.mark.parametrize("keep_first", [0, 1, 2])
def test_trimming_keeps_the_window_and_parts_no_call_from_its_result(keep_first):
    whole = []
    for turn in range(12):
        whole += [
            user(f"Question {turn}"),
            assistant(call(turn)),
            user(result(turn, "Found.")),
            assistant(f"Answer {turn}"),
        ]
    starts = set()
    for length in range(3, len(whole), 2):
        kept = layout.trim_in_batches(claude(whole[:length]), 5, keep_first=keep_first and 1 + 3 * (keep_first - 1))[
            "messages"
        ]
        calls, results = (
            [block.get(key) for message in kept for block in message["content"] if key in block]
            for key in ("id", "tool_use_id")
        )
        starts.add(length - len(kept))

        assert kept[-5:] == whole[:length][-5:]
        assert calls == results
        assert [message["role"] for message in kept] == ["user", "assistant"] * (len(kept) // 2) + ["user"]
    assert 2 < len(starts) < 10


def test_a_model_that_takes_no_marker_gets_none():
    llama = request("converse", marks=False) | {"modelId": "meta.llama4-maverick"}

    assert [layout.place_markers(body) == body for body in (llama, request("chat"), request("gemini"))] == [True] * 3
