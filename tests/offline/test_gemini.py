import json

import pytest

from prefix_snapshot._core.exchange import response_documents
from prefix_snapshot._offline.answers import FIXED_REPLY
from tests.offline.samples import LONG_PROMPT

MODEL = "https://generativelanguage.googleapis.com/v1beta/models/gemini-2.5-flash"
VERTEX = "https://aiplatform.googleapis.com/v1/projects/p/locations/l/publishers/google/models/gemini-2.5-flash"
ASK = {"contents": [{"role": "user", "parts": [{"text": "Where is my parcel?"}]}]}
SCHEMA = {
    "type": "OBJECT",
    "properties": {"orders": {"type": "ARRAY", "min_items": "2", "items": {"anyOf": [{"type": "INTEGER"}]}}},
    "required": ["orders"],
}


def list_parts(response):
    documents = response_documents(response.content)
    assert documents[-1]["candidates"][0]["finishReason"] == "STOP"
    return [part for document in documents for part in document["candidates"][0]["content"]["parts"]]


@pytest.mark.parametrize("model", [MODEL, VERTEX])
@pytest.mark.parametrize(
    ("method", "start"),
    [(":generateContent", "{"), (":streamGenerateContent?alt=sse", "data: {"), (":streamGenerateContent", "[")],
)
def test_text_comes_in_the_framing_that_was_asked_for(http, model, method, start):
    response = http.post(model + method, json=ASK)
    assert "".join(part["text"] for part in list_parts(response)) == FIXED_REPLY
    assert response.text.startswith(start)
    assert "[DONE]" not in response.text


def test_a_forced_call_and_structured_output_fit_geminis_own_schemas(http):
    tools = [{"function_declarations": [{"name": "find", "parameters": SCHEMA}, {"name": "refund"}]}]
    forced = {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["find"]}}
    [call] = list_parts(http.post(f"{MODEL}:streamGenerateContent", json=ASK | {"tools": tools, "toolConfig": forced}))
    [text] = list_parts(
        http.post(f"{MODEL}:generateContent", json=ASK | {"generationConfig": {"responseSchema": SCHEMA}})
    )

    assert call["functionCall"] == {"name": "find", "args": json.loads(text["text"])}
    assert [*map(type, call["functionCall"]["args"]["orders"])] == [int, int]


def test_usage_and_counts_come_from_the_cache_model(http):
    request = ASK | {"systemInstruction": {"parts": [{"text": LONG_PROMPT * 2}]}}
    first, second = (http.post(f"{MODEL}:generateContent", json=request).json()["usageMetadata"] for _ in range(2))

    assert "cachedContentTokenCount" not in first
    assert 1024 <= second["cachedContentTokenCount"] <= second["promptTokenCount"]
    assert http.post(f"{MODEL}:countTokens", json=request).json() == {"totalTokens": first["promptTokenCount"]}
