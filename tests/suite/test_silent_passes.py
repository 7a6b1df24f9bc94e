"""A run that checks nothing, or that another plugin turns green, says so."""

import pytest

from tests.plugin.suite import EDITED, ONE_TEST, REASON, UPDATE

BREAK = "history = ask()\n    ask(prompt=PROMPT.replace('Rule 3', 'Law 3'), history=history)"
TEMPLATE = """
@pytest.mark.parametrize("question", ["Boots?", "Tents?"])
def test_one(question):
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": PROMPT + question}]
    gpt.chat.completions.create(model="gpt-5.4", messages=messages)
"""


def test_xfail_does_not_hide_drift(suite):
    suite.record(f"@pytest.mark.xfail\n{ONE_TEST}")
    suite.prompt(EDITED)
    suite.fails("snapshot-drift").assert_outcomes(failed=1)


def test_xfail_may_expect_a_break_and_its_record_can_still_be_updated(suite):
    suite.record(f"def test_one():\n    {BREAK}", "-o", "prefix_rules=system-changed=off")
    suite.write(f"@pytest.mark.xfail(strict=True)\ndef test_one():\n    {BREAK}")
    suite.passes().assert_outcomes(xfailed=1)

    suite.prompt(EDITED)
    suite.fails("snapshot-drift")
    suite.record(None, REASON)
    suite.passes().assert_outcomes(xfailed=1)


def test_a_rerun_does_not_hide_the_drift_of_an_earlier_attempt(suite):
    suite.record("def test_one():\n    ask(prompt=PROMPT + KNOBS.pop('first', ''))")
    suite.knobs(first="Still loading.")
    assert "Still loading" in suite.fails("snapshot-drift", "--reruns=1", plugins=["rerunfailures"]).output


def test_requests_that_leave_no_prompt_in_the_store_guard_nothing(suite):
    messages = [{"role": "user", "content": "Hi"}]
    suite.write(f"def test_one():\n    gpt.chat.completions.create(model='gpt-5.4', messages={messages})")
    for options in (UPDATE,), ():
        result = suite.run(*options)
        assert (result.ret, result.findings) == (0, {("nothing-guarded", "warning")})
        assert "--prefix-coverage" in result.output
    suite.fails("nothing-guarded", "--prefix-strict")


def test_a_template_that_different_tests_share_is_guarded_in_each_of_them(suite):
    assert suite.record(TEMPLATE).findings <= {("unread-breakpoint", "warning")}
    suite.prompt(EDITED)
    suite.fails("snapshot-drift", "--maxfail=1")


def test_a_shared_template_that_no_file_spells_out_is_said_to_be_unguarded(suite):
    result = suite.record(TEMPLATE.replace("PROMPT", "PROMPT.upper()"))
    assert ("nothing-guarded", "warning") in result.findings
    assert "prefix_watch" in result.output


def test_a_run_that_records_nothing_leads_to_init(suite):
    suite.write("def test_one():\n    pass")
    assert "prefix-snapshot init" in suite.fails("nothing-recorded").output


def test_the_last_line_says_how_much_is_guarded(suite):
    [prefix] = suite.record(ONE_TEST).report["prefixes"]
    assert prefix["tokens"] == pytest.approx(1800, rel=0.3)
    assert "verified 1 of 1 stored prefixes, guarding ~" in suite.passes().output


def test_drift_from_a_clock_brings_no_advice_to_update(suite):
    suite.record(ONE_TEST)
    suite.write("from datetime import datetime\ndef test_one():\n    ask(prompt=f'It is {datetime.now()}. {PROMPT}')")
    assert UPDATE not in suite.fails("volatile-prefix").output
