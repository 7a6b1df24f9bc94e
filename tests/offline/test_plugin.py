"""`--prefix-offline` and `prefix_provider`, as a user's suite meets them.

The suites run in this process, and so under the guard that keeps calls from leaving the machine.
"""

import os

# Loaded here, so that the suites share them: pytester forgets what a run imports.
import anthropic.resources.messages  # noqa: F401
import openai.resources.embeddings  # noqa: F401
import pytest

LIVE_SUITE = """
from pathlib import Path

import anthropic

client = anthropic.Anthropic()


def test_answers():
    system = [{"type": "text", "text": Path("prompt.md").read_text(), "cache_control": {"type": "ephemeral"}}]
    messages = [{"role": "user", "content": "Hello"}]
    assert client.messages.create(model="claude-sonnet-4-6", max_tokens=9, system=system, messages=messages).content
"""
ASK = """
import anthropic
import openai

def ask():
    messages = [{"role": "user", "content": "Hello"}]
    return anthropic.Anthropic().messages.create(model="claude-sonnet-4-6", max_tokens=9, messages=messages)
"""


@pytest.fixture
def run(pytester):
    return lambda *options: pytester.runpytest_inprocess("-p", "no:asyncio", *options)


def test_a_live_suite_without_a_key_records_passes_and_fails_on_one_character(pytester, run):
    pytester.makepyfile(test_live=LIVE_SUITE)
    prompt = pytester.path / "prompt.md"
    prompt.write_text("Quote the policy.")

    run("--prefix-offline", "--prefix-snapshot-update").assert_outcomes(passed=1)
    run("--prefix-offline", "--prefix-snapshot").assert_outcomes(passed=1)
    prompt.write_text("Quote the policy!")
    edited = run("--prefix-offline", "--prefix-snapshot")

    edited.assert_outcomes(failed=1)
    edited.stdout.fnmatch_lines(["*snapshot-drift*", "*line 1, column 17*"])
    assert "ANTHROPIC_API_KEY" not in os.environ


@pytest.mark.parametrize("options", [(), ("--prefix-offline",)])
def test_each_test_has_its_own_queue(pytester, run, options):
    pytester.makepyfile(
        ASK
        + """
def test_first(prefix_provider):
    prefix_provider.reply("first")
    prefix_provider.reply("left over")
    assert ask().content[0].text == "first"

def test_second(prefix_provider):
    prefix_provider.reply("second")
    assert ask().content[0].text == "second"
"""
    )

    run(*options).assert_outcomes(passed=2)


def test_the_fixture_leaves_the_next_test_alone(pytester, run):
    pytester.makepyfile(
        """
        import os

        def test_with(prefix_provider):
            assert os.environ["OPENAI_API_KEY"]

        def test_without():
            assert "OPENAI_API_KEY" not in os.environ
        """
    )

    run().assert_outcomes(passed=2)


@pytest.mark.parametrize(("options", "fixture"), [((), "prefix_provider"), (("--prefix-offline",), "")])
def test_a_refusal_fails_the_test_although_the_application_swallows_it(pytester, run, options, fixture):
    pytester.makepyfile(
        ASK
        + f"""
def test_search({fixture}):
    try:
        openai.OpenAI().embeddings.create(model="text-embedding-3-small", input="Hello")
    except openai.OpenAIError:
        pass
"""
    )

    result = run(*options)

    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*cannot answer POST https://api.openai.com/v1/embeddings*"])


@pytest.mark.parametrize("options", [(), ("--prefix-snapshot-update",)], ids=["off", "on"])
def test_a_400_that_the_application_swallows_is_reported_and_fails_nothing(pytester, run, options):
    pytester.makepyfile(
        "import anthropic, contextlib\ndef test_falls_back():\n"
        "    with contextlib.suppress(anthropic.BadRequestError):\n"
        "        anthropic.Anthropic().messages.create(model='claude-sonnet-4-6', max_tokens=9, messages=[])"
    )
    result = run("--prefix-offline", "-W", "error::pytest.PytestWarning", *options)

    assert result.ret == 0
    result.stdout.fnmatch_lines(["*the offline stand-in answered 400: messages: a value is required*"])
