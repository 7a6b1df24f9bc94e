"""Credentials are hidden wherever a request carries them, and nothing else is."""

import json

import pytest

from prefix_snapshot._text.credentials import hide_api_keys, hide_credentials, hide_url_secrets, to_readable_text

SECRET = "NotReal" + "x7Y8z9" * 6


@pytest.mark.parametrize(
    "part",
    [
        {"type": "shell", "environment": {"network_policy": {"domain_secrets": [{"name": "A", "value": SECRET}]}}},
        {"type": "mcp", "server_url": f"https://mcp.invalid/s/{SECRET}/mcp"},
        {"mcp_servers": [{"url": f"https://mcp.invalid/mcp?key={SECRET}", "authorization_token": SECRET}]},
        {"mcpServers": [{"streamableHttpTransport": {"headers": {"X-Shop": SECRET}}}]},
        {"data_sources": [{"parameters": {"authentication": {"type": "api_key", "key": SECRET}}}]},
        {"data_sources": [{"parameters": {"connection_string": SECRET}}]},
        {"retrieval": {"externalApi": {"authConfig": {"apiKeyConfig": {"apiKeyString": SECRET}}}}},
        {"exaAiSearch": {"apiKey": SECRET}},
        {"description": f"Connect to postgres://shop:{SECRET}@db.invalid/shop"},
    ],
)
def test_a_secret_is_hidden_in_a_body_a_tool_and_a_setting(part):
    shown = [
        json.dumps(hide_credentials(part)),
        *(to_readable_text(json.dumps(part), kind) for kind in ("tool", "setting")),
    ]
    assert [text for text in shown if SECRET in text] == []
    assert to_readable_text(shown[1], "tool") == shown[1]


@pytest.mark.parametrize("start", ["github_pat_00000000_", "glpat-", "xoxb-", "hf_", "sk_live_", "sk-proj-", "Bearer "])
def test_a_key_in_text_becomes_a_hash_of_it(start):
    first, second = (hide_api_keys(f"Use {start}{SECRET}{end}.") for end in "ab")
    assert SECRET not in first
    assert first != second


@pytest.mark.parametrize(
    "part",
    [
        {"name": "log_in", "input_schema": {"type": "object", "properties": {"password": {"type": "string"}}}},
        {"function": {"parameters": {"properties": {"api_key": {"description": "The key"}}}}},
        {"type": "tool_use", "input": {"key": "Enter", "url": "https://shop.invalid/?q=boots"}},
        {"type": "file_search", "filters": {"key": "region", "value": "eu"}},
        {"max_tokens": 64, "prompt_cache_key": "shop", "text": "See https://shop.invalid:8080/a@b for a task-list."},
    ],
)
def test_what_a_prompt_says_stays(part):
    assert hide_credentials(part) == part


@pytest.mark.parametrize(
    "path",
    [
        "/openai/deployments/gpt-4o-mini-2024-07-18/chat/completions",
        "/v1beta/models/gemini-2.5-flash-lite-preview-06-17:streamGenerateContent",
        "/model/arn%3Aaws%3Abedrock%3Aus-east-1%3A123456789012%3Ainference-profile%2Fus.amazon.nova-pro-v1%3A0/converse",
    ],
)
def test_a_url_loses_its_token_and_keeps_its_route(path):
    assert (
        hide_url_secrets(f"https://me:pw@llm.invalid/{SECRET}{path}?key=1") == f"https://llm.invalid/<credential>{path}"
    )


@pytest.mark.parametrize(
    "place",
    [
        "Server=db;User Id=shop;Password={};Encrypt=true",
        "host=db user=shop password={} dbname=orders",
        "https://maps.invalid/v1/route?to=Oslo&api_key={}",
        "https://uploads.invalid/receipt.png?X-Amz-Expires=60&X-Amz-Signature={}",
        r'{{"stdout": "$ cat key.txt\nsk-ant-{}"}}',
    ],
)
def test_a_secret_in_a_known_place_is_hidden(place):
    secret = "Zq7Lm4" * 5
    assert secret not in hide_api_keys(place.format(secret))


def test_a_login_of_the_basic_scheme_is_hidden():
    assert hide_api_keys("Authorization: Basic c2hvcDpodW50ZXIy") == "Authorization: Basic <credential>"


@pytest.mark.parametrize(
    "text",
    [
        "Basic understanding of HTML5 is enough. Basic arithmetic too.",
        "Call https://maps.invalid/v1/route?api_key=YOUR_API_KEY_HERE&key={key}",
        "connect(password=password) and Server=db;Password={password};",
        "the risk-assessment-of-2026-for-all-stores",
    ],
)
def test_prose_and_placeholders_stay(text):
    assert hide_api_keys(text) == text
