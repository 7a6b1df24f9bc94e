"""One exchange, as each recorder keeps it."""

import base64
import gzip
import json

import pytest
import yaml

from tests.cli.test_traces import FIRST, URL

BODY = json.dumps(FIRST)
REPLY = json.dumps({"usage": {"input_tokens": 3, "cache_read_input_tokens": 0}})
PACKED = gzip.compress(REPLY.encode())
EVENTS = f'event: message_start\ndata: {{"type": "message_start", "message": {REPLY}}}\n\n'


def base_64(content):
    return base64.b64encode(content).decode()


def polly(**content):
    request = {"method": "POST", "url": URL, "postData": {"text": BODY}}
    return {"log": {"entries": [{"request": request, "response": {"status": 200, "content": content}}]}}


def listed(request, response, key="interactions", **fields):
    return {key: [{"request": request, "response": response, **fields}]}


DIALECTS = {
    "vcrpy, a stream.yaml": listed({"uri": URL, "body": BODY}, {"body": {"string": EVENTS}}),
    "vcrpy, old httpx.yaml": listed({"uri": URL, "body": BODY.encode()}, {"content": REPLY, "status_code": 200}),
    "parallel lists.yaml": {"requests": [{"uri": URL, "body": BODY}], "responses": [{"body": {"string": PACKED}}]},
    "go-vcr.yaml": listed({"url": URL, "method": "POST", "body": BODY}, {"body": REPLY, "code": 200}),
    "Ruby.yml": listed(
        {"uri": URL, "method": "post", "body": {"string": BODY}},
        {"body": {"base64_string": base_64(PACKED)}},
        "http_interactions",
    ),
    "httpmock.yaml": {
        "when": {"path": "/v1/messages", "method": "POST", "body": BODY},
        "then": {"body_base64": base_64(REPLY.encode())},
    },
    "nock.json": [
        {"scope": "https://api.anthropic.com", "path": "/v1/messages", "body": FIRST}
        | {"response": [PACKED.hex()], "rawHeaders": ["Content-Encoding", "gzip"]}
    ],
    "Polly, base64.har": polly(encoding="base64", text=json.dumps([base_64(PACKED[:9]), base_64(PACKED[9:])])),
    "Polly, hex.har": polly(_isBinary=True, text=json.dumps([PACKED.hex()])),
}


@pytest.mark.parametrize("name", DIALECTS)
def test_the_request_and_its_usage_are_read(analyze, name):
    content = yaml.dump(DIALECTS[name]) if name.endswith("ml") else json.dumps(DIALECTS[name], indent=2)
    for saved in content, gzip.compress(content.encode()):
        [request] = analyze(saved, name=name).report["requests"]
        assert (request["observed"]["uncached"], request["predicted"]["write"] > 1000) == (3, True)


def test_a_tag_is_never_constructed(analyze, tmp_path):
    tagged = yaml.dump(DIALECTS["go-vcr.yaml"]) + "note: !!python/object/apply:os.mkdir [made]\n"
    assert (analyze(tagged, name="a.yaml").status, (tmp_path / "made").exists()) == (0, False)


def test_the_date_of_a_reply_is_the_time_of_its_request(analyze):
    def rules(*dates):
        calls = [{"request": {"uri": URL, "body": BODY}, "response": {"headers": {"Date": [each]}}} for each in dates]
        return analyze(yaml.dump({"interactions": calls}), name="a.yaml").rules

    assert rules("Mon, 02 Mar 2026 08:00:00 GMT", "Mon, 02 Mar 2026 08:09:00 GMT") == ["entry-expired"]
    assert rules("Mon, 02 Mar 2026 08:00:00 GMT", "Mon, 02 Mar 2026 08:04:00 GMT") == rules("XXX", "XXX") == []


@pytest.mark.parametrize(
    "document",
    [polly(encoding="base64", text="[not base64"), listed({"uri": URL, "body": BODY}, {"body_base64": "x"})],
)
def test_a_body_that_is_not_what_it_says_names_its_entry(analyze, document):
    result = analyze(json.dumps(document, indent=2), name="a.json")
    assert (result.status, "a.json: entry 1: a body is" in result.error) == (2, True)
