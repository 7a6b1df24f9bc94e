"""What a record holds of a test's messages: all that the test wrote, and nothing that differs from run to run."""

import pytest

from prefix_snapshot._analysis.engine import Engine
from prefix_snapshot._core.exchange import Exchange
from prefix_snapshot._prefix.observation import Observation
from tests.reviewing import POLICY, text

HANDBOOK = POLICY.replace("Rule", "Clause")
EDITED = HANDBOOK.replace("Clause 80: verify", "Clause 80: check")


def observe(*exchanges):
    engine = Engine()
    for exchange in exchanges:
        engine.add(exchange)
    return Observation(engine.requests, engine.context.recipe, with_messages=True)


def claude(*content, reply="Done."):
    body = {"model": "claude-sonnet-4-6", "system": [text(POLICY, True)]}
    answer = {"type": "message", "role": "assistant", "content": [text(reply)]}
    return Exchange(
        "/v1/messages", body | {"messages": [{"role": "user", "content": [*content]}]}, "", lambda: [answer]
    )


def gpt(content, **how):
    return Exchange(
        "/v1/chat/completions", {"model": "gpt-5.4", "messages": [{"role": "user", "content": content}]}, **how
    )


def lead_ins(observation):
    return [prefix for prefix in observation.prefixes.values() if prefix.kind == "lead-in"]


@pytest.mark.parametrize(
    ("value", "other"),
    [
        ("2024-03-09", "2026-01-02"),
        ("/tmp/run-1/a.txt", "/tmp/run-2/a.txt"),
        ("123e4567-e89b-12d3-a456-426614174000", "00000000-e89b-12d3-a456-426614174999"),
        ("toolu_01A09q90qw90lq917835lq9X", "toolu_offline0123456789abcdef1"),
    ],
)
def test_a_live_value_leaves_the_rest_of_a_document_guarded(value, other):
    def lead_in(value, document):
        return lead_ins(observe(claude(text(f"See {value}\n{document}", True), text("Boots?"))))

    assert lead_in(value, HANDBOOK) == lead_in(other, HANDBOOK) != lead_in(value, EDITED)


def test_a_document_that_quotes_a_reply_is_guarded_without_it():
    def record(reply, document):
        second = claude(text(f"{document}Case: {reply}\nAgreed: {reply[:2]}", True), text("What applies?"))
        return observe(claude(text("Sum it up."), reply=reply), second).record

    first, other = "The customer wants to return boots.", "A pair of boots is to be sent back."
    assert record(first, HANDBOOK) == record(other, HANDBOOK) != record(first, EDITED)


def test_a_tool_calls_id_in_a_message_does_not_count():
    records = {observe(claude(text(f"Work on call_offline{digest * 16}1.", True))).record for digest in "ab"}
    assert len(records) == 1


def test_a_template_that_two_final_messages_share_is_a_lead_in():
    def template(document, *questions):
        return lead_ins(observe(*(gpt(f"{document}Question: {question}") for question in questions)))

    [stored] = template(HANDBOOK, "Where is it?", "Where was it?")
    assert stored.entries[0].text == HANDBOOK
    assert [stored] == template(HANDBOOK, "Boots?", "Tents?") != template(EDITED, "Boots?", "Tents?")
    assert template(HANDBOOK, "Boots?") == template(HANDBOOK, "Boots?", "Boots?") == []


def test_an_approximate_request_leaves_its_static_prefix_alone():
    def request(*messages):
        roles = "system", "user", "assistant", "user"
        body = {"messages": [{"role": role, "content": each} for role, each in zip(roles, messages, strict=False)]}
        return Exchange("", body, approximate=True)

    short, long = (
        observe(request(POLICY, "Hi")),
        observe(request(POLICY, HANDBOOK), request(POLICY, HANDBOOK, "Yes", "Go")),
    )

    assert short.record == long.record
    assert [prefix.approximate for prefix in long.prefixes.values()] == [True]
    assert observe(gpt("Hi", approximate=True)).record == ()
