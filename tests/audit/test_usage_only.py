"""Logs that have token counts and no prompts: session files, exports, and rows in a user's own shape."""

import json
from pathlib import Path

import pytest

from benchmarks.sessions import claude_code_rows, codex_rows, format_time
from tests.audit.logs import START, saved
from tests.report.samples import needs_prices

SESSION = "4d5611e5-241a-462a-8d15-5122611a9569"
CALLS = [(0, 0, 20_000), (30, 20_000, 500), (1000, 0, 21_000), (1030, 5000, 16_500), (20_000, 0, 22_000)]
CAUSES = {"expired": (2, 20_500 + 21_500), "unexplained": (1, 16_000)}
TOKENS = {"read": 25_000, "write": 80_000, "uncached": 15}


def rows(calls=CALLS, **fields):
    return [
        {
            "time": START + second,
            "conversation": "a",
            "model": "claude-sonnet-4-6",
            "usage": {"input_tokens": 3, "cache_read_input_tokens": read, "cache_creation_input_tokens": write},
            **fields,
        }
        for second, read, write in calls
    ]


def table(delimiter=",", header="Timestamp,Session ID,Model,Prompt Tokens,Cached Tokens,Cache Write Tokens"):
    cells = [
        (format_time(second), "a", "claude-sonnet-4-6", read + write + 3, read or "", write)
        for second, read, write in CALLS
    ]
    return [header.replace(",", delimiter), *(delimiter.join(map(str, row)) for row in cells)]


def test_a_claude_code_folder_is_read_with_its_side_chains_and_quotes_nobody(audit):
    main = [*claude_code_rows(SESSION, CALLS)]
    side = [*claude_code_rows(SESSION, [(10, 0, 19_000), (20, 19_000, 100)], isSidechain=True, agentId="a1")]
    repeated = {"parentUuid": None, "type": "progress", "data": {"message": side[1]}}
    compaction = {"parentUuid": None, "sessionId": SESSION, "type": "system", "subtype": "compact_boundary"}
    after = claude_code_rows(SESSION, [(20_030, 3000, 15_000)])
    saved([{"type": "some-new-header"}, *main, repeated, compaction, *after], f"projects/{SESSION}.jsonl")
    saved(main[:6], "projects/resumed.jsonl")
    Path("projects", SESSION).mkdir()
    saved(side, f"projects/{SESSION}/subagents/agent-a1.jsonl")
    saved(rows(), f"projects/{SESSION}/tool-results/output.json")

    result = audit("projects", "--report", "audit.html")

    assert (result.status, result.report["requests"], result.causes) == (0, 8, CAUSES)
    assert [(miss["cause"], miss["line"], miss["time"][11:19]) for miss in result.report["misses"]][1] == (
        "expired",
        9,
        "08:16:40",
    )
    assert "Secret" not in result.output + Path("audit.html").read_text(encoding="utf-8")
    assert audit("projects", "--jobs", "2").report == result.report


def test_a_session_row_with_half_a_surrogate_pair_counts_and_a_broken_one_is_named(audit):
    path = Path(saved([*claude_code_rows(SESSION, CALLS, "\ud83d")]))
    assert audit(path).causes == CAUSES

    path.write_text(path.read_text()[:-40])
    assert (audit(path).status, "log.jsonl:15" in audit(path).error) == (2, True)


def test_codex_counts_each_call_once_and_a_fork_not_its_copied_history(audit):
    calls = [(5, 0, 20_000), (30, 19_968, 21_000), (2000, 2048, 22_000)]
    compacted = {"timestamp": format_time(2005), "type": "compacted", "payload": {}}
    session = [*codex_rows("a", [*calls, (2010, 0, 18_000)])]
    session.insert(-2, compacted)
    fork = [row | {"timestamp": format_time(3000)} for row in codex_rows("b", calls)]
    fork[0]["payload"]["forked_from_id"] = "a"

    result = audit(saved(session), saved(fork, "fork.jsonl"))

    assert (result.report["requests"], result.report["tokens"]["read"]) == (4, 22_016)
    assert result.causes == {"unexplained": (1, 20_992 - 2048)}
    assert "idle" in result.report["causes"][0]["fix"]
    assert [*audit("log.jsonl", "--ttl", "10m").causes] == ["expired"]


def test_openrouters_export_is_read_newest_first_past_its_side_calls(audit):
    calls = [
        (0, "a", 50_000, 0),
        (10, "a", 51_000, 50_000),
        (15, "a", 400, 0),
        (20, "b", 52_000, ""),
        (30, "b", 53_000, 52_000),
    ]
    lines = [
        f"{format_time(second)[:19]},openai/gpt-5.4,{host},{whole},{read},key" for second, host, whole, read in calls
    ]
    header = "created_at,model_permaslug,provider_name,tokens_prompt,tokens_cached,api_key_name"
    Path("activity.csv").write_text("\n".join([header, *lines[::-1]]))

    assert audit("activity.csv").causes == {"model-changed": (1, 50_944)}


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(table()),
        "\ufeff" + "\r\n".join(table(";")) + "\r\n;;;;;\r\n",
        "\n\n".join(table("\t")).replace("Prompt Tokens", "PROMPT_TOKENS"),
        "\n".join(["Usage, March 2026", "", *table()]),
    ],
    ids=["clean", "spreadsheet", "tabs", "title"],
)
def test_a_table_as_people_save_it(audit, text):
    Path("usage.csv").write_text(text, encoding="utf-8", newline="")

    result = audit("usage.csv")

    assert (result.status, result.report["tokens"], result.causes) == (0, TOKENS, CAUSES)


def test_a_table_with_other_names_is_refused_until_they_are_mapped(audit):
    Path("usage.csv").write_text("\n".join(table(header="When,Chat,Model,In,Hit,Put")))
    fields = "time=when", "conversation=Chat", "prompt_tokens=In", "cached_tokens=Hit", "cache_write_tokens=Put"

    assert "--field prompt_tokens=COLUMN" in audit("usage.csv").error
    assert audit("usage.csv", *(f"--field={field}" for field in fields)).causes == CAUSES
    assert "The names are" in audit("usage.csv", "--field", "colour=red").error


def test_a_row_of_totals_is_not_billed(audit):
    Path("usage.csv").write_text("\n".join([*table(), ",,,105015,25000,80000"]))

    assert (audit("usage.csv").report["tokens"], "If it is a total" in audit("usage.csv").error) == (TOKENS, True)


def test_a_count_that_is_no_whole_number_is_named(audit):
    Path("usage.csv").write_text("\n".join(table(";")).replace(";20003;", ";20,003;"))

    assert """usage.csv:2: "prompt_tokens" is not a number of tokens""" in audit("usage.csv").error


@pytest.mark.parametrize(
    "spell",
    [
        lambda read, write: {
            "prompt_tokens": read + write + 3,
            "prompt_tokens_details": {"cached_tokens": read, "cache_write_tokens": write},
        },
        lambda read, write: {"inputTokens": 3, "cacheReadInputTokens": read, "cacheWriteInputTokens": write},
        lambda read, write: {
            "input_tokens": read + write + 3,
            "input_token_details": {"cache_read": read, "cache_creation": write},
        },
        lambda read, write: {
            "input": 3,
            "output": 9,
            "cacheRead": read,
            "cacheWrite": write,
            "totalTokens": read + write + 12,
        },
    ],
    ids=["OpenAI", "Converse", "LangChain", "short names"],
)
def test_rows_are_read_by_the_usual_names(audit, spell):
    lines = [
        {
            "level": "INFO",
            "Timestamp": 1000 * (START + second),
            "thread_id": 7,
            "model": "claude-sonnet-4-6",
            "usage": spell(read, write),
        }
        for second, read, write in CALLS
    ]

    result = audit(lines)

    assert (result.report["tokens"], result.causes) == (TOKENS, CAUSES)


def test_a_usage_that_is_not_read_is_never_passed_over(audit):
    nested = [{"meta": row} for row in rows()]
    chat = {"model": "gemini-2.5-pro", "messages": [{"type": "gemini", "tokens": {"input": 900, "cached": 0}}]}

    assert (audit(nested).status, "--field usage=meta.usage" in audit(nested).error) == (2, True)
    assert audit(nested, *(f"--field={name}=meta.{name}" for name in rows()[0])).causes == CAUSES
    assert (audit([chat]).status, "saved chat" in audit([chat]).error) == (2, True)


def test_a_side_call_between_turns_is_no_miss_and_another_model_is(audit):
    healthy = rows([(0, 0, 20_000), (30, 20_000, 500), (60, 20_500, 500)])
    side_call = rows([(40, 0, 0)], model="claude-haiku-4-5")

    assert audit([*healthy, *side_call]).causes == {}
    assert audit([*healthy, *rows([(90, 0, 21_500)], model="claude-opus-5")]).causes == {"model-changed": (1, 21_000)}


@pytest.mark.parametrize(
    ("response", "causes"),
    [
        ({"diagnostics": {"cache_miss_reason": {"type": "tools_changed"}}}, ["tools-changed"]),
        ({"prompt_cache_diagnostics": {"type": "cache_miss", "reason": "verbosity_changed"}}, ["settings-changed"]),
        ({"prompt_cache_diagnostics": {"type": "cache_miss", "reason": "context_compacted"}}, []),
        ({"diagnostics": {"cache_miss_reason": {"type": "unavailable"}}}, ["unexplained"]),
    ],
)
def test_the_providers_own_reason_names_the_cause(audit, response, causes):
    assert [*audit(rows([(0, 0, 20_000), (30, 0, 20_500)], response=response)).causes] == causes


@needs_prices
def test_the_lifetime_what_ifs_need_no_prompt(audit):
    short = rows([(0, 0, 100_000), (900, 0, 100_000)])
    long = rows([(0, 0, 100_000), (900, 100_000, 0)])
    long[0]["usage"]["cache_creation"] = {"ephemeral_1h_input_tokens": 100_000}
    bills = [audit(lines).report for lines in (short, long)]

    saving = bills[0]["dollars"] - bills[1]["dollars"]

    assert saving == pytest.approx(0.3 * (2.5 - 2.1))
    assert {"change": "ttl-1h", "dollars": pytest.approx(-saving)} in bills[0]["what_if"]
    assert {"change": "ttl-5m", "dollars": pytest.approx(saving)} in bills[1]["what_if"]


@pytest.mark.parametrize(
    "lines",
    [
        rows(usage={"input_tokens": 3, "output_tokens": 50}),
        rows(conversation=None),
        rows([(0, 0, 0), (30, 0, 0)], usage={"input_tokens": 9000, "cache_read_input_tokens": 0}),
    ],
    ids=["no cache counts", "no conversation", "never cached"],
)
def test_a_log_that_cannot_show_a_loss_gets_no_all_clear(audit, lines):
    assert "No cache loss" not in audit(lines, format="text").output
    assert json.dumps(audit(lines).report["rest"]) != "[]"
