"""A conversation gets the same findings alone as among many others."""

import json
from random import Random

import pytest

from prefix_snapshot._analysis.engine import Engine
from prefix_snapshot._core.exchange import Exchange
from prefix_snapshot._rules.catalog import BREAK_RULES
from tests.reviewing import assistant, claude, gpt, prose, rolling, tool, user

FAULTS = ["none", "early", "late", "last question", "system", "clock", "tools", "replaced", "window"]


def conversation(number, random, *, own_prompt, canned, openai):
    """With `canned`, the replies and later questions are the same in every conversation, as against a mock."""
    system = (
        f"Be brief.\nYou serve shop {number}, {prose(-number, 12)}.\nQuote the policy." if own_prompt else prose(0, 40)
    )
    history = [user("Hello" if own_prompt else f"Where is parcel {number}? {prose(number, 6)}")]
    # With the one message that was its own gone, nothing could tell a conversation from the others.
    faults = FAULTS[:-2] if canned and not own_prompt else FAULTS
    fault, turns = random.choice(faults), random.randint(3, 6)
    at, tools, requests = random.randrange(1, turns), [tool("find"), tool("refund")], []
    for turn in range(turns):
        if turn == at and fault in ("early", "late", "last question", "replaced"):
            index = {"late": -4 if turn > 1 else 0, "last question": -3}.get(fault, 0)
            kept = "" if fault == "replaced" else history[index]["content"][0]["text"]
            history[index] = {**user(f"{kept} (edited)"), "role": history[index]["role"]}
        if turn == at and fault == "window" and turn > 1:
            del history[:2]
        system += " Be kind." * (turn == at and fault == "system")
        tools = tools[::-1] if turn == at and fault == "tools" else tools
        prompt = f"It is 10:0{turn}:{number % 60:02}.\n" * (fault == "clock") + system
        requests.append(gpt(history, system=prompt) if openai else claude(rolling(history), prompt, tools=tools))
        seed = turn if canned else number * 100 + turn
        history = [*history, assistant(f"Answer: {prose(seed + 0.1, 8)}"), user(f"Then: {prose(seed + 0.2, 8)}")]
    return requests


def breaks_by_turn(turns):
    """Takes (conversation, turn, body). Each break comes with its conversation's own turn numbers."""
    engine = Engine(shares_prompts=True)
    for _, _, body in turns:
        engine.add(Exchange("", json.dumps(body).encode()))
    found = {number: [] for number, _, _ in turns}
    for each in engine.findings:
        if each.rule in BREAK_RULES:
            number, turn, _ = turns[each.request - 1]
            found[number].append((turn, each.rule, each.path, each.occurrences, each.estimated_tokens_lost))
    return found


@pytest.mark.parametrize("openai", [False, True], ids=["claude", "gpt"])
@pytest.mark.parametrize(
    ("own_prompt", "canned"),
    [(False, False), (True, False), (True, True), (False, True)],
    ids=["shared", "hello", "hello canned", "shared canned"],
)
def test_breaks_are_the_same_alone_and_shuffled_among_hundreds(own_prompt, canned, openai):
    random = Random(7)
    conversations = {
        number: [
            (number, turn, body)
            for turn, body in enumerate(
                conversation(number, random, own_prompt=own_prompt, canned=canned, openai=openai)
            )
        ]
        for number in range(1, 201)
    }
    alone = {number: breaks_by_turn(turns)[number] for number, turns in conversations.items()}
    order = [number for number, turns in conversations.items() for _ in turns]
    random.shuffle(order)

    together = breaks_by_turn([conversations[number].pop(0) for number in order])

    assert sum(map(bool, alone.values())) > 80
    assert {number: each for number, each in together.items() if each != alone[number]} == {
        number: each for number, each in alone.items() if each != together[number]
    }


def test_a_volatile_prefix_is_found_behind_a_hundred_other_prompts():
    def request(system):
        return Exchange("", claude([user("Hi")], system))

    engine = Engine()
    engine.add(request(f"Session 7c9e6679-7425-40de-944b-e07fc1f90ae7. {prose(0, 300)}"))
    for number in range(1, 101):
        engine.add(request(prose(number, 300)))

    new = engine.add(request(f"Session 16fd2706-8baf-433b-82eb-8c7fada847da. {prose(0, 300)}"))

    assert [(each.rule, each.message) for each in new] == [
        ("volatile-prefix", "the static prefix differs from that of request 1 only by an id")
    ]


def test_a_branch_from_a_folded_request_is_compared_with_that_request():
    turns = [user("One?"), assistant("A."), user("Two?"), assistant("B."), user("Three?")]
    engine = Engine(shares_prompts=True)
    for length in 1, 3, 5:
        engine.add(Exchange("", claude(rolling(turns[:length]), tools=[tool("find")])))

    [found] = engine.add(Exchange("", claude(rolling([turns[0], assistant("Z."), user("Y?")]), tools=[tool("seek")])))

    assert found.message == "the tools differ from request 1"
    assert found.estimated_tokens_lost == engine.requests[0].predicted.write
