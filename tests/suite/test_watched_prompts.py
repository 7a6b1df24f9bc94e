"""Which text and which tools a watch takes for the prompt."""

import pytest

from tests.plugin.suite import EDITED, UPDATE

CONTRACT = "".join(f"Clause {number}: the tenant keeps the garden in order.\n" for number in range(400))


def watch(suite, source, call, line="app:ask"):
    (suite.path / "app.py").write_text(source, encoding="utf-8")
    suite.configure(f"prefix_watch = {line}")
    suite.write(f"import app\ndef test_one():\n    {call}")


def edit(suite, name, old, new):
    assert old in (suite.path / name).read_text()
    (suite.path / name).write_text((suite.path / name).read_text().replace(old, new))


@pytest.mark.parametrize(
    ("parameters", "arguments"),
    [
        ("prompt, document", "PROMPT, (HERE / 'contract.txt').read_text()"),
        ("one, other", "'Please summarise the garden. ' * 900, PROMPT"),
        ("rules, prompt", "PROMPT, 'Who keeps the garden?'"),
        ("prompt, api_key", "PROMPT, 'the garden ' * 900"),
    ],
)
def test_the_prompt_is_guarded_beside_other_text(suite, parameters, arguments):
    (suite.path / "contract.txt").write_text(CONTRACT)
    watch(suite, f"def ask({parameters}):\n    pass", f"app.ask({arguments})")
    suite.record()

    assert b"garden" not in b"".join(suite.files().values())
    suite.prompt(EDITED)
    suite.fails("snapshot-drift")


def test_a_call_whose_prompt_cannot_be_told_is_reported_and_not_verified(suite):
    watch(suite, "def ask(one, other):\n    pass", "app.ask('Summarise this for me.', 'The tenant pays the rent.')")

    result = suite.run(UPDATE)

    assert ("capture-failed", "warning") in result.findings
    assert result.report["prefixes"] == []


def test_the_question_in_a_builders_pair_is_free(suite):
    source = "from application import PROMPT\ndef build(question):\n    return PROMPT, question"
    watch(suite, source, "app.build('Can I return boots?')", "app:build -> return")
    suite.record()
    edit(suite, "test_app.py", "Can I return boots?", "And where is my tent?")
    suite.passes()
    suite.prompt(EDITED)
    suite.fails("snapshot-drift")


@pytest.mark.parametrize("member", ["template = PROMPT", "__str__ = lambda self: PROMPT"])
def test_a_prompt_object_is_guarded_by_its_text(suite, member):
    source = f"from application import PROMPT\nclass Prompt:\n    {member}\ndef ask(system, question):\n    pass"
    watch(suite, source, "app.ask(app.Prompt(), 'Boots?')")
    suite.record()
    suite.prompt(EDITED)
    suite.fails("snapshot-drift")


def test_a_prompt_object_without_text_is_reported(suite):
    watch(suite, "def ask(system, question):\n    pass", "app.ask(object(), 'Boots?')")

    assert ("capture-failed", "warning") in suite.run(UPDATE).findings


@pytest.mark.parametrize(
    ("tools", "old", "new"),
    [
        ("def find(order: Annotated[str, 'Its number']): pass\nTOOLS = [find]", "Its number", "The invoice"),
        ("def find(kind: Literal['a', 'b'] | None = None): pass\nTOOLS = [find]", "'b'", "'b', 'c'"),
        ("class Size(Enum):\n    S = 's'\ndef find(size: Size): pass\nTOOLS = [find]", "'s'", "'small'"),
        ("def find(limit=5): pass\nTOOLS = [find]", "5", "50"),
        ("class Shop:\n    def find(self, order): pass\nTOOLS = [Shop().find]", "order", "order, customer"),
        ("class Find:\n    name = 'find'\n    description = 'Find it.'\nTOOLS = [Find]", "Find it", "Look it up"),
        ("class Find:\n    order: str\nTOOLS = [Find]", "str", "list[str]"),
        ("TOOLS = {'find': {'description': 'Find it.'}}", "'find'", "'find_order'"),
        ("TOOLS = {'find': lambda order: None}", "'find'", "'find_order'"),
    ],
)
def test_an_edit_of_a_tool_in_any_form_is_drift(suite, tools, old, new):
    source = f"from enum import Enum\nfrom typing import *\ndef ask(system, tools): pass\n{tools}"
    watch(suite, source, "app.ask(PROMPT, app.TOOLS)")
    suite.record()
    suite.passes()
    edit(suite, "app.py", old, new)
    suite.fails("snapshot-drift")


def test_the_products_examples_are_guarded_and_a_tests_history_is_free(suite):
    examples = "EXAMPLES = [('user', 'The zip of my tent broke.'), ('assistant', 'warranty')]"
    history = "[('user', 'Hello, anyone there?'), ('assistant', 'Yes, I am here.'), ('user', 'Boots?')]"
    watch(suite, f"{examples}\ndef ask(system, messages): pass", f"app.ask(PROMPT, app.EXAMPLES + {history})")
    suite.record()
    edit(suite, "test_app.py", "anyone there", "is someone in")
    suite.passes()
    edit(suite, "app.py", "warranty", "repair")
    suite.fails("snapshot-drift")


@pytest.mark.parametrize("decorator", ["property", "cached_property"])
@pytest.mark.parametrize("call", ["Mock().save(chat)", "Mock().llm.generate(chat)", "Mock().show([chat])"])
def test_a_call_of_a_mock_runs_no_property_of_its_argument(suite, decorator, call):
    suite.write(f"""
    from functools import cached_property
    from unittest.mock import Mock

    class Chat:
        def __init__(self):
            self.messages, self.queries = [{{"role": "user", "content": "Hello"}}], []

        history = {decorator}(lambda self: self.queries.append("history"))
        role = {decorator}(lambda self: self.queries.append("role"))

    def test_one():
        chat = Chat()
        {call}
        assert chat.queries == []
        ask()
    """)

    suite.record()
