"""`prefix-snapshot analyze` on VCR cassettes."""

import gzip
import json
from pathlib import Path

import anthropic
import pytest
import vcr
import yaml

from prefix_snapshot._logs import read_exchanges, reading
from tests.capture.provider import Server
from tests.cli.test_traces import EDITED, FIRST, URL

USAGE = json.dumps({"usage": {"input_tokens": 3, "cache_read_input_tokens": 0}})


def interaction(body, response=USAGE, **request):
    return {"request": {"uri": URL, "body": json.dumps(body), **request}, "response": {"body": {"string": response}}}


def dumped(*interactions):
    return yaml.dump({"interactions": list(interactions), "version": 1})


BROKEN = dumped(interaction(FIRST), interaction(EDITED))


@pytest.mark.parametrize("serializer", ["yaml", "json"])
def test_a_cassette_that_vcrpy_wrote(analyze, serializer):
    with (
        Server() as server,
        vcr.use_cassette("recorded", serializer=serializer),
        anthropic.Anthropic(api_key="dummy", base_url=server.url) as client,
    ):
        for body in FIRST, EDITED:
            client.messages.create(**body)
    result = analyze(Path("recorded").read_bytes(), name="cassette")
    assert result.rules == ["system-changed"]
    assert all(exchange.response() for exchange in read_exchanges(result.report["requests"][0]["source"]))


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + BROKEN.replace("\n", "\r\n"),
        dumped(interaction(FIRST, gzip.compress(USAGE.encode())), interaction(EDITED, USAGE.encode())),
        dumped(interaction(FIRST, parsed_body=FIRST), interaction(None, parsed_body=EDITED)),
        dumped(interaction(FIRST), interaction(FIRST, headers={"X-Stainless-Retry-Count": ["1"]}), interaction(EDITED)),
        dumped(interaction(FIRST), interaction(FIRST, method="GET"), interaction(EDITED)),
        BROKEN + "tagged: [!!python/name:os.system '', !!python/tuple [1], !!python/object:a.B {c: &c 1, d: *c}]\n",
    ],
    ids=["BOM and CRLF", "binary", "parsed body", "retry", "GET", "Python tags"],
)
def test_variants_of_a_cassette_give_one_result(analyze, content):
    def outcome(each):
        result = analyze(each, name="cassette.YAML")
        return result.rules, [request["observed"] for request in result.report["requests"]]

    assert outcome(content) == (["system-changed"], [{"read": 0, "write": 0, "uncached": 3}] * 2)


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("name: CI\n", "not a VCR cassette"),
        ("interactions:\n- a: [\n", "cassette.yml:3: not valid YAML"),
        (b"interactions: \xff", "not UTF-8"),
        ('{"interactions": [', "cassette.yml:1: not valid JSON"),
        ("interactions: " + "[" * 300, "nested deeper than the limit"),
        ('{"interactions": ' + "[" * 100_000, "nested deeper than the limit"),
        (ALIASES, "with its aliases the cassette is over the limit"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_what_is_no_cassette_exits_2(analyze, content, says):
    result = analyze(content, name="cassette.yml")
    assert result.status == 2
    assert says in result.error


def test_a_cassette_over_the_limit_is_refused(analyze, monkeypatch):
    monkeypatch.setattr(reading, "DOCUMENT_LIMIT", 1 << 20)
    assert "over the limit of 1 MiB" in analyze(BROKEN + " " * (1 << 20), name="cassette.yml").error
