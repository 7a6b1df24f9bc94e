"""Whose request is it: tests of every kind, fixtures, teardown and threads."""

import pytest

from tests.plugin.suite import EDITED, ONE_TEST, PRUNE, REASON, UPDATE

WIDE = """
@pytest.fixture(scope="{}")
def history():
    yield ask()
    ask("Goodbye.", prompt=KNOBS.get("farewell", PROMPT))

def test_one(history):
    send([*history, {{"role": "user", "content": "Thank you."}}], tools=tools())

def test_two(history):
    pass
"""


@pytest.mark.parametrize(
    "source",
    [
        "import unittest\nclass Test(unittest.TestCase):\n    def test_one(self):\n        ask()",
        "import unittest\nclass Test(unittest.IsolatedAsyncioTestCase):\n    async def test_one(self):\n        ask()",
        "import asyncio\n@pytest.mark.asyncio\nasync def test_one():\n    await asyncio.to_thread(ask)",
        "@pytest.fixture\ndef asked():\n    ask()\ndef test_one(asked):\n    pass",
    ],
    ids=["TestCase", "IsolatedAsyncioTestCase", "pytest-asyncio", "fixture"],
)
def test_drift_is_a_failure_and_not_an_error(suite, source):
    suite.configure("asyncio_default_fixture_loop_scope = function")
    suite.write(source)
    suite.passes(UPDATE, plugins=["asyncio"])
    suite.prompt(EDITED)
    suite.fails("snapshot-drift", plugins=["asyncio"]).assert_outcomes(failed=1)


def test_a_tests_own_failure_skip_or_xfail_comes_first(suite):
    suite.write(
        "def test_fails():\n    ask()\n    assert 1 == 2\n"
        "def test_skips():\n    ask()\n    pytest.skip()\n"
        "@pytest.mark.xfail\ndef test_xfails():\n    ask()"
    )
    result = suite.run()
    result.assert_outcomes(failed=1, skipped=1, xfailed=1)
    assert result.findings == set()


@pytest.mark.parametrize("scope", ["module", "session"])
def test_a_wide_fixture_owns_its_requests(suite, scope):
    suite.record(WIDE.format(scope))
    assert b'"test_app.py::<fixture history>"' in suite.file("tests").read_bytes()
    suite.knobs(reply="Another reply, and a long one too.")
    suite.passes("-k", "two")
    suite.passes()

    suite.knobs(farewell=EDITED)
    suite.fails("snapshot-drift").assert_outcomes(passed=2, failed=1)
    suite.knobs()
    suite.prompt(EDITED)
    suite.fails("snapshot-drift", UPDATE, "-k", "two")


def test_a_fixture_is_gone_when_a_whole_run_does_without_it(suite):
    suite.record(WIDE.format("module"))
    suite.write(WIDE.format("module").replace("def test", "@pytest.mark.skip\ndef test"))
    assert suite.run().findings == {("prefix-unchecked", "warning")}
    suite.write(ONE_TEST)
    suite.passes(UPDATE, PRUNE, REASON)
    assert b"<fixture" not in suite.file("tests").read_bytes()


def test_a_wide_fixture_that_fails_is_not_recorded(suite):
    suite.write("@pytest.fixture(scope='module')\ndef broken():\n    ask()\n    1 / 0\ndef test_one(broken):\n    pass")
    suite.run(UPDATE).assert_outcomes(errors=1)
    assert suite.files() == {}


def test_requests_in_a_teardown_are_checked_there(suite):
    suite.record("@pytest.fixture\ndef closing():\n    yield\n    ask()\ndef test_one(closing):\n    pass")
    suite.passes()
    suite.prompt(EDITED)
    suite.fails("snapshot-drift").assert_outcomes(passed=1, errors=1)


def test_a_late_request_does_not_land_on_the_next_test(suite):
    result = suite.record(
        """
        import threading

        ask()
        go = threading.Event()
        late = threading.Thread(target=lambda: go.wait() and ask(prompt="Late"))

        def test_one():
            ask()
            late.start()

        def test_two():
            go.set()
            late.join()
        """
    )
    assert b"test_two" not in suite.file("tests").read_bytes()
    assert result.report["notes"] == [
        "not checked: 2 requests from a thread or process that outlived test_app.py::test_one",
    ]


def test_a_pool_that_outlives_a_test_works_for_the_next(suite):
    suite.record(
        """
        from concurrent.futures import ThreadPoolExecutor

        pool = ThreadPoolExecutor(1)

        @pytest.mark.parametrize("case", "ab")
        def test_one(case):
            pool.submit(ask).result()
        """
    )
    suite.passes("-k", "b")
    assert suite.file("tests").read_text().count("test_one") == 2
