"""`examples/fakes` guards each of its prompts. The one that needs LangChain is run by the integration tests."""

import shutil
from pathlib import Path

import pytest

FAKES = Path(__file__).parents[2] / "examples" / "fakes"


@pytest.mark.parametrize(
    ("prompt", "test"),
    [("summary", "test_mock.py"), ("sizes", "test_hand_written_fake.py"), ("review", "test_prompt_builder.py")],
)
def test_an_edit_of_one_word_fails_the_test_that_sends_it(suite, prompt, test):
    shutil.copytree(FAKES, suite.path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("snapshots", "__pycache__"))
    suite.record(None, "--prefix-strict")
    suite.passes("--prefix-strict")

    file = suite.path / "prompts" / f"{prompt}.md"
    file.write_text(file.read_text().replace("You ", "You briefly ", 1))
    edited = suite.fails("snapshot-drift")

    assert edited.parseoutcomes()["failed"] == 1
    edited.stdout.fnmatch_lines([f"*prompts/{prompt}.md:1*", "*+ You briefly *", f"FAILED {test}*"])
