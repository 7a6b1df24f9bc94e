"""The rules that go by the logged usage or by a run of requests, each beside its healthy twin."""

import pytest

from prefix_snapshot._logs import parse_line
from tests.reviewing import POLICY, assistant, call, chat, claude, gpt, prose, result, review, rolling, text, tool, user

FIREWORKS = "https://api.fireworks.ai/inference/v1/chat/completions"


def rules(bodies, read=lambda number, due: due, total=lambda number, tokens: tokens, gap=30, **fields):
    """The usage is the prediction, as `read` and `total` alter it."""
    lines = [{"request": body, "time": 1e9 + gap * number, **fields} for number, body in enumerate(bodies)]
    for number, request in enumerate(review(map(parse_line, lines)).requests):
        usage = {"prompt_tokens": total(number, request.predicted.total)}
        lines[number]["usage"] = usage | {"cached_tokens": read(number, request.predicted.read)}
    return {finding.rule for finding in review(map(parse_line, lines)).findings}


def long_chat(turns):
    return [(assistant if index % 2 else user)(prose(index, 300)) for index in range(2 * turns - 1)]


@pytest.mark.parametrize(
    ("turns", "marked", "expected"), [(5, -2, {"breakpoint-lags"}), (4, -2, set()), (5, -1, set())]
)
def test_a_marker_ahead_of_long_results(turns, marked, expected):
    history, bodies = [user("Find the parcel.")], []
    for turn in range(turns - 1):
        history += [assistant(call(turn)), user(result(turn, prose(turn, 2500)))]
        bodies.append(claude([*rolling(history[: len(history) + marked + 1]), *history[len(history) + marked + 1 :]]))

    assert rules(bodies) == expected


@pytest.mark.parametrize(
    ("share", "tools", "expected"),
    [
        (0.5, [tool("find")], {"prompt-shrank"}),
        (0.9, [], set()),
        (0.01, [], set()),
        (0.5, [{"type": "web_search"}], set()),
    ],
    ids=["template", "a little", "only the new tokens", "hosted tool"],
)
def test_a_billed_input_that_falls_while_the_request_grows(share, tools, expected):
    bodies = [gpt(chat(turns), "llama3.1", POLICY * 2, tools=tools) for turns in (1, 2)]

    assert rules(bodies, lambda *_: 0, lambda number, tokens: round(tokens * share**number)) == expected


@pytest.mark.parametrize(
    ("url", "headers", "body", "warns"),
    [
        (FIREWORKS, {"accept": "*/*"}, {}, True),
        ("https://api.x.ai/v1/chat/completions", {"accept": "*/*"}, {}, True),
        (FIREWORKS, {"X-Session-Affinity": "job-7"}, {}, False),
        (FIREWORKS, {"accept": "*/*"}, {"user": "job-7"}, False),
        (FIREWORKS, None, {}, False),
        ("https://api.together.xyz/v1/chat/completions", {"accept": "*/*"}, {}, False),
    ],
)
def test_misses_on_a_host_that_routes_by_a_key(url, headers, body, warns):
    bodies = [gpt(long_chat(turns), "kimi-k2", **body) for turns in range(1, 6)]

    found = rules(bodies, lambda number, due: due * (number % 2), url=url, headers=headers)

    assert found == ({"no-routing-key"} if warns else set())


@pytest.mark.parametrize(
    ("requests", "write", "read", "warns"),
    [
        (9, gpt, lambda number, due: 0, True),
        (8, gpt, lambda number, due: 0, False),
        (9, gpt, lambda number, due: due * (number % 2), False),
        (9, gpt, lambda number, due: 1280 * bool(number), True),
        (9, lambda history: claude(rolling(history)), lambda number, due: due * (number % 2), True),
        (9, lambda history: claude(rolling(history)), lambda number, due: due * bool(number % 4), False),
    ],
    ids=["none in eight", "none in seven", "best effort", "flat", "half", "a quarter"],
)
def test_reads_that_stay_away_over_time(requests, write, read, warns):
    assert rules([write(long_chat(turns)) for turns in range(1, requests + 1)], read) == (
        {"observed-miss"} if warns else set()
    )


@pytest.mark.parametrize(
    ("gap", "missing", "warns"), [(30, {1, 2, 3}, True), (1, {1, 2, 3}, False), (30, {1, 2, 5}, False)]
)
def test_first_requests_that_miss_exactly_for_a_new_user(gap, missing, warns):
    bodies = [gpt([user(prose(number, 20 + 9 * number))], user=f"user-{number % 4}") for number in range(7)]

    found = rules(bodies, lambda number, due: due * (number not in missing), gap=gap)

    assert found == ({"cache-partitioned"} if warns else set())


@pytest.mark.parametrize(("replayed", "expected"), [(1, {"messages-changed"}), (2, set())])
def test_a_first_question_that_comes_back_without_its_note(replayed, expected):
    parts = [text("Why does the pump stall at night?"), text("Open file: src/pump.ts")]
    histories = [user(*parts)], [user(*parts[:replayed]), assistant("Its timer is set wrongly."), user("Fix it.")]

    assert rules([claude(rolling(history)) for history in histories]) == expected
