"""Other tools' logs of one conversation, which is healthy or has a clock in its system text."""

import base64
import json
from datetime import datetime, timezone

import pytest

from tests.audit.conftest import audit  # noqa: F401
from tests.audit.logs import STATIC, TURN, URL, line, saved
from tests.reviewing import POLICY, tool

KEY = "sk-ant-api03-" + "walrus" * 6


def conversation(has_clock):
    lines = []
    for turn in 1, 2, 3:
        read = STATIC + (turn - 1) * TURN if turn > 1 and not has_clock else 0
        lines.append(line(60 * turn, turn, read, system=f"It is 08:0{turn * has_clock}:00.\n{POLICY}"))
        lines[-1]["request"]["tools"] = [tool("find")]
    return lines


def counts(call):
    """All input tokens, those read and those written."""
    usage = call["response"]["usage"]
    return sum(usage.values()), usage["cache_read_input_tokens"], usage["cache_creation_input_tokens"]


def iso(call):
    return datetime.fromtimestamp(call["time"], timezone.utc).isoformat().replace("+00:00", "Z")


def messages(call):
    return [{"role": "system", "content": call["request"]["system"]}, *call["request"]["messages"]]


def litellm(call, call_type="acompletion"):
    usage = dict(
        zip(("prompt_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"), counts(call), strict=True)
    )
    return {
        "call_type": call_type,
        "model": call["request"]["model"],
        "messages": messages(call),
        "model_parameters": {"tools": call["request"]["tools"], "max_tokens": 64},
        "api_base": URL,
        "startTime": call["time"],
        "completionStartTime": call["time"] + 2,
        "response": {"id": call["response"]["id"], "usage": usage},
    }


def span(call, attributes, **fields):
    def typed(value):
        return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}

    times = {"startTimeUnixNano": f"{call['time']}{'0' * 9}", "endTimeUnixNano": f"{call['time'] + 2}{'0' * 9}"}
    pairs = [{"key": key, "value": typed(value)} for key, value in attributes.items() if value is not None]
    return {"resourceSpans": [{"scopeSpans": [{"spans": [{**times, "attributes": pairs, **fields}]}]}]}


def openinference(call, **changes):
    names = "prompt", "prompt_details.cache_read", "prompt_details.cache_write"
    usage = {f"llm.token_count.{name}": count for name, count in zip(names, counts(call), strict=True)}
    request = {"input.value": json.dumps(call["request"]), "output.value": json.dumps(call["response"])}
    return span(call, {"openinference.span.kind": "LLM", **request, **usage, **changes})


def openinference_of_a_framework(call):
    spread = {"llm.model_name": call["request"]["model"], "input.value": "{}"}
    spread["llm.tools.0.tool.json_schema"] = json.dumps(call["request"]["tools"][0])
    for index, each in enumerate(messages(call)):
        spread[f"llm.input_messages.{index}.message.role"] = each["role"]
        spread[f"llm.input_messages.{index}.message.content"] = each["content"][0]["text"]
    return openinference(call, **spread)


def gen_ai(call, write="cache_write", **changes):
    def parts(blocks):
        return [{"type": "text", "content": each["text"]} for each in blocks]

    body, names = call["request"], ("", "cache_read.", f"{write}.")
    turns = [{"role": each["role"], "parts": parts(each["content"])} for each in body["messages"]]
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": body["model"],
        "gen_ai.response.id": call["response"]["id"],
        "gen_ai.system_instructions": json.dumps(parts(body["system"])),
        "gen_ai.tool.definitions": json.dumps(body["tools"]),
        "gen_ai.input.messages": json.dumps(turns),
        **{f"gen_ai.usage.{name}input_tokens": count for name, count in zip(names, counts(call), strict=True)},
    }
    return span(call, attributes | changes)


def langfuse(call):
    usage = dict(
        zip(("input", "cache_read_input_tokens", "cache_creation_input_tokens"), (0, *counts(call)[1:]), strict=True)
    )
    sent = {"messages": messages(call), "tools": call["request"]["tools"]}
    named = {"type": "generation", "model.name": call["request"]["model"], "input": json.dumps(sent)}
    named["usage_details"] = json.dumps(usage)
    return span(call, {f"langfuse.observation.{name}": value for name, value in named.items()})


def openllmetry_spread(call):
    spread = {"gen_ai.input.messages": None, "gen_ai.system_instructions": None}
    for index, each in enumerate(messages(call)):
        spread |= {
            f"gen_ai.prompt.{index}.role": each["role"],
            f"gen_ai.prompt.{index}.content": json.dumps(each["content"]),
        }
    return gen_ai(call, "cache_creation", **spread)


def bedrock(call, streams=False):
    _, read, write = counts(call)
    usage = {"inputTokenCount": 0, "cacheReadInputTokenCount": read, "cacheWriteInputTokenCount": write}
    events = [{"type": "message_stop", "amazon-bedrock-invocationMetrics": usage | {"firstByteLatency": 900}}]
    body = {key: value for key, value in call["request"].items() if key != "model"}
    return {
        "schemaType": "ModelInvocationLog",
        "timestamp": iso(call),
        "accountId": "123456789012",
        "region": "us-east-1",
        "requestId": call["response"]["id"],
        "operation": "InvokeModelWithResponseStream" if streams else "InvokeModel",
        "modelId": "arn:aws:bedrock:us-east-1:123456789012:inference-profile/us.anthropic.claude-sonnet-4-6",
        "input": {"inputBodyJson": body, **({} if streams else usage)},
        "output": {"outputBodyJson": events if streams else {}},
    }


def har_entry(call, key=KEY, status=200):
    response = base64.b64encode(json.dumps(call["response"]).encode()).decode()
    headers = [{"name": "X-Api-Key", "value": key}]
    return {
        "startedDateTime": iso(call),
        "timings": {"dns": -1, "send": 1, "wait": 2000, "receive": 9000},
        "request": {
            "method": "POST",
            "url": URL,
            "headers": headers,
            "postData": {"text": json.dumps(call["request"])},
        },
        "response": {"status": status, "content": {"encoding": "base64", "text": response}},
    }


def har(*entries):
    return {"log": {"version": "1.2", "entries": [*entries]}}


WRITERS = {
    "Langfuse": langfuse,
    "LiteLLM": litellm,
    "LiteLLM's Messages": lambda call: litellm(call, "anthropic_messages"),
    "OpenInference": openinference,
    "OpenInference of a framework": openinference_of_a_framework,
    "GenAI": gen_ai,
    "OpenLLMetry": lambda call: gen_ai(call, "cache_creation"),
    "OpenLLMetry, spread": openllmetry_spread,
    "Bedrock": bedrock,
    "Bedrock, streamed": lambda call: bedrock(call, streams=True),
    "HAR": lambda call: har(har_entry(call)),
}


@pytest.mark.parametrize("has_clock", [False, True], ids=["healthy", "clock"])
@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_result_of_our_own(audit, analyze, name, has_clock):  # noqa: F811
    calls = conversation(has_clock)
    ours, theirs = audit(calls), audit([*map(WRITERS[name], calls)])
    assert theirs.causes == ours.causes == ({"system-changed": (2, 2 * STATIC + 3 * TURN)} if has_clock else {})
    for field in "requests", "skipped", "tokens":
        assert theirs.report[field] == ours.report[field]
    assert theirs.report["prefixes"][0]["first"] == "2026-03-02T08:01:00.000+00:00"
    assert "walrus" not in theirs.output

    analyzed = analyze("".join(json.dumps(WRITERS[name](call)) + "\n" for call in calls))
    assert ("system-changed" in analyzed.rules, len(analyzed.report["requests"])) == (has_clock, 3)


CALL = line(500, ticket=9) | {"request": line(500, ticket=9)["request"] | {"tools": []}}


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        (litellm(CALL) | {"messages": "[{'role': 'sys... (truncated)", "response": {}}, "redacted or cut"),
        (litellm(CALL) | {"status": "failure"}, "failed call"),
        (litellm(CALL) | {"cache_hit": True}, "LiteLLM's own cache"),
        (litellm(CALL, "aembedding"), "not an LLM route"),
        (span(CALL, {"http.method": "GET"}), "not an LLM span"),
        (gen_ai(CALL, **{"error.type": "overloaded"}), "failed call"),
        (gen_ai(CALL, **{"gen_ai.input.messages": None, "gen_ai.usage.input_tokens": None}), "not logged"),
        (bedrock(CALL) | {"errorCode": "ThrottlingException"}, "failed call"),
        (bedrock(CALL) | {"input": {"inputBodyS3Path": "s3://bucket/body.json.gz"}}, "not logged"),
        (bedrock(CALL) | {"input": {"inputBodyJson": {"inputText": "Embed me"}}}, "not an LLM request"),
        (har(har_entry(CALL, status=429)), "failed call"),
        (har(har_entry(CALL) | {"request": {"url": URL}}), "not logged"),
        (har({"request": {"method": "GET", "url": URL}}), "not an LLM route"),
    ],
)
def test_what_cannot_be_checked_is_counted_by_reason(audit, record, reason):  # noqa: F811
    result = audit([*conversation(False), record])
    [(counted_as, count)] = result.report["skipped"].items()
    assert (result.status, result.report["requests"], reason in counted_as, count) == (0, 3, True, 1)


@pytest.mark.parametrize(
    "record",
    [
        litellm(CALL) | {"messages": [{"role": "user", "content": "redacted-by-litellm"}]},
        litellm(CALL) | {"messages": "[{'role': 'sys... (truncated)"},
        litellm(CALL, "agenerate_content"),
        gen_ai(CALL, **{"gen_ai.input.messages": None}),
        gen_ai(CALL, **{"gen_ai.input.messages": '[{"role": "user", "par'}),
        gen_ai(CALL, **{"gen_ai.input.messages": '[{"role": "user", "parts": [{"type": "text"}]}]'}),
        openinference(CALL, **{"input.value": "__REDACTED__"}),
        openinference(CALL, **{"input.value": "{}", "llm.input_messages.5.message.role": "user"}),
        bedrock(CALL) | {"input": bedrock(CALL)["input"] | {"inputBodyJson": None, "inputBodyS3Path": "s3://a/b.gz"}},
        CALL | {"request": "[REDACTED]"},
    ],
)
def test_a_call_without_its_prompt_is_still_billed(audit, analyze, record):  # noqa: F811
    lines = [*conversation(False), record]

    report = audit(lines).report

    assert (report["requests"], report["tokens"]) == (4, audit([*conversation(False), CALL]).report["tokens"])
    assert "only `audit` reads" in str(analyze("".join(json.dumps(each) + "\n" for each in lines)).report["skipped"])


def test_a_large_bedrock_body_is_read_from_beside_its_log(audit):  # noqa: F811
    records = [*map(bedrock, conversation(True))]
    for number, record in enumerate(records):
        saved([record["input"].pop("inputBodyJson")], f"data/{number}_input.json")
        record["input"]["inputBodyS3Path"] = f"s3://bucket/data/{number}_input.json"
    saved(records)

    result = audit(".")

    assert ([*result.causes], result.report["requests"], result.report["skipped"]) == (["system-changed"], 3, {})


def test_bedrocks_records_are_read_out_of_cloudwatchs_events(audit):  # noqa: F811
    events = [{"logStreamName": "aws", "message": json.dumps(bedrock(call))} for call in conversation(False)]

    assert audit([{"events": events}]).report["requests"] == audit(events).report["requests"] == 3


@pytest.mark.parametrize("order", [1, -1])
def test_the_sdks_own_span_gives_its_usage_to_the_span_around_it(audit, order):  # noqa: F811
    lines = []
    for number, call in enumerate(conversation(True)):
        outer = span(
            call, {"openinference.span.kind": "LLM", "input.value": json.dumps(call["request"])}, spanId=f"a{number}"
        )
        long_write = {"anthropic.usage.cache_creation.ephemeral_1h_input_tokens": counts(call)[2]}
        inner = gen_ai(call, **{"gen_ai.input.messages": None}, **long_write)
        inner["resourceSpans"][0]["scopeSpans"][0]["spans"][0] |= {"spanId": f"b{number}", "parentSpanId": f"a{number}"}
        lines += [inner, outer][::order]

    result, plain = audit(lines), audit(conversation(True))

    assert (result.causes, result.report["tokens"]) == (plain.causes, plain.report["tokens"])
    assert (result.report["dollars"] or 0) == pytest.approx((plain.report["dollars"] or 0) * 2 / 1.25)


def test_a_writer_that_leaves_out_zeros_hides_no_miss(audit):  # noqa: F811
    def without_zeros(call):
        record = gen_ai(
            call, **dict.fromkeys(["gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_write.input_tokens"])
        )
        record["resourceSpans"][0]["scopeSpans"][0]["scope"] = {"name": "pydantic-ai"}
        return record

    assert audit([*map(without_zeros, conversation(False))]).report["hit_rate"]["observed"] == 0


def test_litellms_wrapped_response_ids_are_followed(analyze):
    def turn(number):
        wrapped = base64.b64encode(f"litellm:custom_llm_provider:openai;response_id:resp_{number}".encode()).decode()
        record = litellm(CALL, "aresponses") | {"model": "gpt-5.4", "response": {"id": f"resp_{wrapped}"}}
        record["model_parameters"] = {"previous_response_id": f"resp_{number - 1}"} if number else {}
        return json.dumps(record | {"messages": [{"role": "user", "content": f"Question {number}"}], "api_base": ""})

    assert [row["conversation"] for row in analyze("\n".join(map(turn, range(3)))).report["requests"]] == [1, 1, 1]


def test_dropped_markers_or_usage_are_said_and_no_miss_is_guessed(audit):  # noqa: F811
    usage = {"input_tokens": 2000, "cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}
    never_cached = [each | {"response": each["response"] | {"usage": usage}} for each in conversation(True)]
    result = audit([*map(gen_ai, never_cached)])
    assert (result.causes, result.report["what_if"]) == ({}, [])
    assert "The log has no markers" in result.report["notes"][0]

    bare = [
        span(each, {"openinference.span.kind": "LLM", "input.value": json.dumps(each["request"])})
        for each in conversation(False)
    ]
    result = audit(bare)
    assert (result.causes, any("no usage" in note for note in result.report["notes"])) == ({}, True)


def test_a_call_with_two_spans_counts_once(audit, analyze):  # noqa: F811
    spans = [each(call) for call in conversation(False) for each in (openinference, gen_ai)]
    batch = {"resourceSpans": [each["resourceSpans"][0] for each in spans]}
    for lines in spans, [batch]:
        assert audit(lines).report["requests"] == 3
        assert len(analyze("".join(json.dumps(each) + "\n" for each in lines)).report["requests"]) == 3


def test_a_har_file_is_sorted_and_its_keys_part_the_cache(audit):  # noqa: F811
    entries = [har_entry(line(60, 2), key=KEY + "2"), har_entry(line(0))]
    assert [*audit(saved([har(*entries)], "capture.har")).causes] == ["partitioned"]
