"""What fails against a stored snapshot, and what does not."""

from xml.etree import ElementTree

import pytest

from tests.plugin.suite import EDITED, ONE_TEST, REASON, TWO_TESTS, UPDATE
from tests.report.samples import HAS_PRICES
from tests.reviewing import POLICY

HAND_OFF = """
def test_hand_off():
    ask("Send me to billing.", prompt=KNOBS.get("second", "You settle invoices."), history=ask())
"""


def test_a_test_without_a_record_fails_until_it_is_recorded(suite):
    suite.write(ONE_TEST)
    suite.fails("snapshot-missing").assert_outcomes(failed=1)
    assert not suite.store.exists()
    suite.record()
    assert "verified 1 of 1 stored prefixes" in suite.passes().output


def test_the_failure_says_where_why_and_what_it_costs(suite):
    suite.record(TWO_TESTS)
    suite.prompt(EDITED)

    result = suite.fails("snapshot-drift", "--junit-xml=junit.xml")

    result.assert_outcomes(failed=2)
    dollars = "~$0.0*, " if HAS_PRICES else ""
    result.stdout.fnmatch_lines(
        [
            "error snapshot-drift: app-one (claude-sonnet-4-6): system text changed, shared by 2 tests",
            "  system[[]0], line 45, column 10    prompt.md:45",
            "  - Rule 44: verify the order, quote the policy*",
            "  + Rule 44: double-check the order, quote the policy*",
            f"  kept: nothing   lost: tools, system, messages (~2,* tokens, {dollars}written once more)",
            "  If this is intended:",
            '    pytest --prefix-snapshot-update --prefix-reason "why"',
        ],
        consecutive=True,
    )
    junit = ElementTree.parse(suite.path / "junit.xml").find("testsuite")
    assert (junit.get("failures"), junit.get("errors")) == ("2", "0")
    assert ["+ Rule 44" in failure.text for failure in junit.iter("failure")] == [True, False]


@pytest.mark.parametrize(
    ("knobs", "says"),
    [
        ({"tools": ["refund", "find"]}, "tool moved: refund"),
        ({"tools": ["find"]}, "tool removed: refund"),
        ({"tools": ["find", "refund", "cancel"]}, "tool added: cancel"),
        ({"properties": ["note", "order"]}, "the same content in another order"),
        ({"mark_system": False}, "a breakpoint was removed"),
        ({"mark_messages": False}, "every marker on the messages is gone"),
        ({"mark_system": False, "mark_messages": False}, "nothing is cached"),
        ({"fields": {"model": "claude-opus-5"}}, "- claude-sonnet-4-6\n  + claude-opus-5"),
        ({"fields": {"tool_choice": {"type": "any"}}}, "tool_choice changed"),
    ],
)
def test_a_change_to_the_cached_prefix_fails_until_it_is_declared(suite, knobs, says):
    suite.record(ONE_TEST)
    stored = suite.files()
    suite.knobs(**knobs)

    assert says in suite.fails("snapshot-drift").output
    assert "needs --prefix-reason" in suite.fails("snapshot-drift", UPDATE).output
    assert suite.files() == stored

    suite.record(None, REASON)
    assert len(suite.names("invalidations")) == 1
    assert suite.run().ret == 0


@pytest.mark.parametrize(
    ("prompt", "shown"),
    [
        (POLICY.replace("once.\n", "once. \n", 1), r"once.\u{20}"),
        (POLICY.replace("\n", "\r\n"), r"once.\u{d}"),
        (POLICY.replace("Rule 3", "Rule\u200b 3", 1), r"Rule\u{200b} 3"),
    ],
    ids=["trailing space", "line ends", "zero width"],
)
def test_invisible_edits_are_shown(suite, prompt, shown):
    suite.record(ONE_TEST)
    suite.prompt(prompt)
    assert shown in suite.fails("snapshot-drift").output


@pytest.mark.parametrize(
    "knobs",
    [
        {"dynamic": "Tier: silver"},
        {"reply": "warranty"},
        {"reply": "The zip broke. That is all that I can say."},
        {"result": "Lost at sea"},
        {"tool_rounds": 0},
        {"tool_rounds": 3},
        {"fields": {"max_tokens": 999, "metadata": {"user_id": "u1"}}},
        {"blocks": True},
    ],
    ids=str,
)
def test_what_the_cache_does_not_see_or_the_model_decides_passes(suite, knobs):
    suite.record(
        """
        import datetime, uuid

        def test_agent(tmp_path):
            history = ask(f"It is {datetime.datetime.now()}. Where is {uuid.uuid4()}? See {tmp_path}")
            ask("Thank you.", history=history)

        def test_few_shot():
            classify("Where is my parcel?")
            classify("I was charged twice.")
        """
    )
    stored = suite.files()
    suite.knobs(**knobs)

    suite.passes()
    suite.record()
    assert suite.files() == stored


def test_an_edited_few_shot_example_needs_a_reason(suite):
    suite.record("def test_one():\n    classify('Where is my parcel?')")
    assert suite.names() == ["app-one", "app-one-lead-in"]
    suite.knobs(example="The zip jammed.")

    assert "+ The zip jammed." in suite.fails("snapshot-drift").output
    suite.fails("snapshot-drift", UPDATE)
    suite.record(None, REASON)
    suite.passes()


def test_an_edited_question_is_drift_that_needs_no_reason(suite):
    suite.record(ONE_TEST)
    suite.knobs(question="Where is my tent?")

    result = suite.fails("snapshot-drift")

    assert "--prefix-reason" not in result.output
    assert "+ Where is my tent?" in result.output
    suite.record()
    suite.passes()
    assert suite.names("invalidations") == []


def test_an_edit_to_the_second_agent_of_a_hand_off_fails(suite):
    suite.record(HAND_OFF)
    suite.knobs(second="You settle invoices!")
    assert "+ You settle invoices!" in suite.fails("snapshot-drift").output


def test_an_edit_to_a_side_call_that_branches_off_is_drift(suite):
    suite.record(
        """
        def test_summary():
            history = ask()
            send([*history, {"role": "user", "content": "Sum up."}], KNOBS.get("second", "You write summaries."))
            ask("Thank you.", history=history)
        """
    )
    suite.knobs(second="You write abstracts.")
    assert "+ You write abstracts." in suite.fails("snapshot-drift").output


def test_concurrent_conversations_compare_as_a_set(suite):
    suite.record(
        """
        from concurrent.futures import ThreadPoolExecutor

        def test_many():
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(ask, KNOBS.get("questions", ["One?", "Two?", "Three?", "Four?"])))
        """
    )
    suite.knobs(questions=["Four?", "Three?", "Two?", "One?"])
    suite.passes()
    suite.knobs(questions=["Four?", "Three?", "Two?"])
    assert "a recorded conversation is gone" in suite.fails("snapshot-drift").output
    suite.knobs(questions=["Four?", "Three?", "Two?", "One?", "Five?"])
    suite.fails("snapshot-missing")


def test_a_question_that_quotes_a_reply_follows_the_reply(suite):
    suite.record(
        """
        def test_judge():
            reply = ask()[-1]["content"][0]["text"]
            ask(f"Is this polite? {reply}", prompt=PROMPT.upper())
        """
    )
    suite.knobs(reply="It left our depot this morning.")
    suite.passes()


def test_a_recorded_test_that_stops_sending_fails(suite):
    suite.record(ONE_TEST)
    suite.write("def test_one():\n    pass")
    assert "the test sent no LLM request" in suite.fails("snapshot-drift").output


def test_uncached_text_may_change_and_the_run_says_so(suite):
    suite.knobs(mark_system=False, mark_messages=False)
    suite.record(ONE_TEST)
    suite.prompt(EDITED)

    result = suite.run()

    assert (result.ret, result.findings) == (0, {("no-breakpoint", "warning"), ("nothing-guarded", "warning")})
    assert "their text may change freely" in result.output
    suite.knobs()
    suite.fails("snapshot-drift")
    suite.record()
    suite.passes()


def test_fewer_markers_on_the_first_request_are_drift(suite):
    suite.record(
        """
        def test_one():
            send([{"role": "user", "content": [text("Context", KNOBS.get("both", True)), text("Question")]}])
        """
    )
    suite.knobs(both=False)
    assert "5m at 1 block before the end" in suite.fails("snapshot-drift").output


def test_a_marked_document_is_a_lead_in_and_the_question_is_not(suite):
    suite.record(
        """
        def test_one():
            document = text(KNOBS.get("title", "Manual") + PROMPT.upper(), marked=True)
            send([{"role": "user", "content": [document, text("What does it say?")]}])
        """
    )
    assert b"What does it say" not in b"".join(suite.files().values())
    suite.knobs(title="Handbook")
    suite.fails("snapshot-drift", UPDATE)


def test_a_mask_hides_what_it_matches_and_nothing_else(suite):
    suite.configure(r"prefix_mask = build \d+")
    suite.prompt(f"build 17\n{POLICY}")
    suite.record(ONE_TEST)
    suite.prompt(f"build 18\n{POLICY}")
    suite.passes()
    suite.prompt(f"build 18\n{EDITED}")
    suite.fails("snapshot-drift")


def test_the_static_scope_leaves_the_messages_out(suite):
    suite.record("def test_one():\n    ask()\n    classify('Why?')")
    suite.configure("prefix_scope = Static")
    suite.knobs(question="Another?", example="Another.")
    suite.passes()
    suite.record(None, REASON)
    assert len(suite.names()) == 2

    suite.configure()
    assert "under the scope `static`" in suite.fails("snapshot-missing").output


def test_a_boundary_ends_the_static_prefix_where_no_marker_does(suite):
    suite.configure("prefix_boundary = ^--- cut ---$")
    suite.prompt(f"{POLICY}--- cut ---\nUser: Ada")
    suite.record("def test_one():\n    classify('Why?')")
    suite.prompt(f"{POLICY}--- cut ---\nUser: Bo")
    suite.passes()


def test_without_stored_text_no_file_and_no_output_holds_any(suite):
    suite.record(ONE_TEST)
    suite.configure("prefix_store_text = False")
    suite.record()
    suite.prompt(EDITED)

    result = suite.fails("snapshot-drift", "--prefix-report=r.html", "--prefix-report=r.md", "--junit-xml=junit.xml")

    written = [(suite.path / name).read_text() for name in ("report.json", "r.html", "r.md", "junit.xml")]
    for content in (result.output, b"".join(suite.files().values()).decode(), *written):
        assert "quote the policy" not in content
    assert "system[0]" in result.output


def test_the_suggested_command_of_an_offline_run_is_offline_too(suite):
    suite.write(ONE_TEST)
    output = suite.fails("snapshot-missing", "--prefix-offline").output
    assert "    pytest --prefix-offline --prefix-snapshot-update\n" in output


def test_a_whole_run_names_the_prefix_whose_tests_were_skipped(suite):
    suite.record(ONE_TEST)
    assert suite.passes().report["notes"] == []
    suite.write("def test_one():\n    pytest.skip()")
    skipped = suite.run()
    assert (skipped.ret, skipped.findings) == (0, {("prefix-unchecked", "warning")})
    assert "no test of app-one ran" in skipped.output


def test_a_lead_in_ends_before_a_live_value(suite):
    suite.record(
        """
        def test_one():
            document = text(f"{KNOBS.get('title', 'Manual')} {PROMPT.upper()} Copy {uuid.uuid4()}", marked=True)
            send([{"role": "user", "content": [document, text("What does it say?")]}])
        """
    )
    suite.passes()
    suite.knobs(title="Handbook")
    suite.fails("snapshot-drift", UPDATE)


def test_a_later_turn_may_give_its_system_marker_to_the_messages(suite):
    suite.record(
        """
        def test_one():
            history = ask()
            KNOBS["mark_system"] = False
            ask("And the tent?", history=history)
        """
    )
    suite.knobs(dynamic="Tier: silver")
    suite.passes()
    assert suite.names() == ["app-one"]


def test_examples_that_go_need_a_reason_and_new_ones_an_update(suite):
    suite.record(
        """
        def test_one():
            examples = [{"role": "user", "content": "The zip broke."}, {"role": "assistant", "content": "warranty"}]
            send([*examples * KNOBS.get("shots", 1), {"role": "user", "content": "Where is it?"}])
        """
    )
    suite.knobs(shots=0)
    assert "app-one-lead-in: is no longer sent" in suite.fails("snapshot-drift", UPDATE).output
    suite.record(None, REASON)

    suite.knobs(shots=1)
    assert "a new lead-in prefix is cached" in suite.fails("snapshot-drift").output
    suite.record()
