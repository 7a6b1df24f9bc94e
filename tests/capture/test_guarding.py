"""`prefix_watch`, `--prefix-coverage`, `prefix_require` and `capture-failed`, through pytest."""

from textwrap import dedent

import pytest

from tests.plugin.conftest import suite  # noqa: F401
from tests.plugin.suite import EDITED, ONE_TEST, UPDATE

AGENT = """
from pathlib import Path

def build_system_prompt():
    return Path(__file__).with_name("prompt.md").read_text()

def complete(messages):
    import openai
    return openai.OpenAI().chat.completions.create(model="gpt-5.4", messages=messages)

def answer(question, llm=None):
    history = [{"role": "system", "content": build_system_prompt()}, {"role": "user", "content": question}]
    return llm.query(history) if llm else complete(history)
"""
FAKES = "class FakeModel:\n    def query(self, messages):\n        return 'Soon.'\n"
WITH_FAKE = "import agent\nfrom fakes import FakeModel\ndef test_one():\n    agent.answer('When?', FakeModel())"
MONKEYPATCHED = """
import agent
def test_one(monkeypatch):
    monkeypatch.setattr(agent, "complete", lambda *args: "Soon.")
    assert agent.answer("When?") == "Soon."
"""
BUILDER, FAKE = "agent:build_system_prompt -> return", "fakes:FakeModel.query"


@pytest.fixture
def project(suite):  # noqa: F811
    (suite.path / "agent.py").write_text(AGENT)
    suite.write(WITH_FAKE, "checks/test_agent.py")
    (suite.path / "checks/fakes.py").write_text(FAKES)
    return suite


@pytest.mark.parametrize(
    ("line", "source"),
    [(FAKE, WITH_FAKE), (f"checks.{FAKE}", WITH_FAKE), (BUILDER, WITH_FAKE), ("agent:complete", MONKEYPATCHED)],
    ids=["fake", "fake by its path", "builder", "monkeypatch"],
)
def test_a_watch_line_guards_the_prompt(project, line, source):
    project.write(source, "checks/test_agent.py")
    project.configure(f"prefix_watch = {line}")
    project.record()
    assert len(project.passes().report["requests"]) == 1
    project.prompt(EDITED)
    assert "double-check" in project.fails("snapshot-drift").output


def test_a_bad_line_is_a_usage_error(project):
    project.configure("prefix_watch = fakes:FakeModel.qeury")
    result = project.run()
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert "'fakes:FakeModel.qeury' names nothing" in result.output


@pytest.mark.parametrize(("marked", "requests"), [(True, 1), (False, 2)])
def test_a_watched_call_that_reaches_the_wire_counts_once_if_it_is_guarded_there(project, marked, requests):
    project.write("def relay(system, messages):\n    send(messages, system)", "gateway.py")
    source = "from gateway import relay\ndef test_one():\n    relay(PROMPT, [{'role': 'user', 'content': 'Hi'}])"
    project.write(source, "checks/test_agent.py")
    project.configure("prefix_watch = gateway:relay")
    project.knobs(mark_system=marked, mark_messages=marked)
    assert len(project.record().report["requests"]) == requests
    project.prompt(EDITED)
    project.fails("snapshot-drift")


def test_a_prompt_that_is_built_on_import_is_guarded(project):
    project.write(f"import agent\nagent.build_system_prompt()\n{ONE_TEST}")
    project.configure(f"prefix_watch = {BUILDER}")
    project.record()
    assert b"test_app.py::<fixture (import)>" in b"".join(project.files().values())
    project.prompt(EDITED)
    project.fails("snapshot-drift")


def test_coverage_leads_to_the_line_that_guards_the_rest(project):
    before = project.fails("nothing-recorded", "--prefix-coverage").report["coverage"]
    assert before["suggestions"] == [FAKE, BUILDER]
    assert {"file": "agent.py", "line": 9, "requests": 0} in before["call_sites"]
    assert before["prompts"] == [{"file": "prompt.md", "guarded": 0}]

    project.configure(f"prefix_watch = {before['suggestions'][0]}")
    after = project.record(None, "--prefix-coverage").report["coverage"]
    assert after["suggestions"] == []
    assert {"file": "agent.py", "line": 13, "requests": 1} in after["call_sites"]
    assert after["prompts"] == [{"file": "prompt.md", "guarded": 1}]


def test_many_fakes_are_suggested_as_their_base_class(project):
    fakes = "".join(f"class Fake{n}(FakeModel):\n    def query(self, messages): ...\n" for n in range(3))
    test = "def test_two():\n    for fake in Fake0, Fake1, Fake2:\n        agent.answer('When?', fake())"
    project.write(f"{WITH_FAKE}\n{fakes}{test}", "checks/test_agent.py")
    assert project.run("--prefix-coverage").report["coverage"]["suggestions"] == [FAKE, BUILDER]


def test_the_share_of_a_file_is_that_of_its_literal_text(project):
    static, dynamic = (
        "Quote the returns policy to {{ name }} in full.",
        "Mention the weather of the day at the very end.",
    )
    files = {
        "prompts/halves.j2": f"\ufeff{static}\r\n{{% if x %}}\r\n{dynamic}\r\n",
        "prompts/folded.yaml": "# A comment that no model sees\nsystem: >\n  Quote the returns\n  policy to {name}\n",
        "texts.py": f"'''No model sees this docstring.'''\nTEXT = {static!r}",
        "notes.md": dynamic,
    }
    (project.path / "prompts").mkdir()
    for name, text in files.items():
        (project.path / name).write_bytes(text.encode())
    project.prompt(f"Quote the returns policy to Ann in full.\n<dynamic_context>\n{dynamic}")
    project.configure(f"prefix_watch = {FAKE}", "prefix_store_text = false")
    prompts = project.record(None, "--prefix-coverage").report["coverage"]["prompts"]
    shares = {prompt["file"]: round(prompt["guarded"], 1) for prompt in prompts}
    assert shares == {
        "prompt.md": 0.4,
        "prompts/folded.yaml": 1,
        "prompts/halves.j2": 0.4,
        "texts.py": 1,
        "notes.md": 0,
    }


def test_a_required_prompt_must_be_guarded_by_a_whole_run(project):
    project.write(ONE_TEST)
    (project.path / "second.md").write_text("Rule 1:\nNever promise a date for a delivery.")
    project.configure("prefix_require = prompt.md")
    project.record()
    project.configure("prefix_require =", "  *.md", "  absent/*.md")
    project.passes("-k", "test_app")
    messages = [finding["message"] for finding in project.fails("prompt-unguarded").report["findings"]]
    assert sorted(messages) == [
        "no verified prefix holds any text of second.md, which prefix_require names",
        "prefix_require: 'absent/*.md' matches no file",
    ]
    project.configure("prefix_require = prompt.md")
    project.prompt(EDITED)
    assert project.run().findings == {("snapshot-drift", "error")}


def test_coverage_and_required_prompts_under_xdist(project):
    project.write("import agent\ndef test_two():\n    agent.build_system_prompt()\n    assert ask(prompt='Be brief.')")
    project.configure("prefix_require = prompt.md")
    result = project.fails("prompt-unguarded", UPDATE, "--prefix-coverage", "-n2", plugins=["xdist"])
    assert result.report["coverage"]["suggestions"] == [FAKE, BUILDER]
    assert sum(site["requests"] for site in result.report["coverage"]["call_sites"]) == 2


def test_a_request_that_cannot_be_read_is_a_warning_at_its_call(project):
    source = """
        from unittest.mock import Mock
        def test_one():
            ask()
            Mock(name="llm")(model="gpt-5.4", messages=iter([]))
        """
    [finding] = project.record(source).report["findings"]
    assert (finding["rule"], finding["source"]) == ("capture-failed", "test_app.py::test_one")
    assert "test_app.py:7" in project.fails("capture-failed", "--prefix-strict").output


def test_capture_needs_no_file_system(project):
    source = """
        import os
        def test_one(monkeypatch):
            ask(prompt="The SDK loads what it needs.")
            code = compile("run()", __file__ + ".py", "exec")
            exec(code, {"run": int})  # coverage.py looks a new file up
            with monkeypatch.context() as patch:
                for name in "stat", "lstat", "getcwd":
                    patch.setattr(os, name, pytest.fail)
                exec(code, {"run": ask})
        """
    assert len(project.record(dedent(source)).report["requests"]) == 4


def test_a_worker_that_an_earlier_test_started_works_for_the_next(project):
    source = """
        import queue, threading, time
        jobs = queue.Queue()

        def work():
            while prompt := jobs.get():
                ask(prompt=prompt)
                jobs.task_done()

        def test_first():
            threading.Thread(target=work).start()
            while not jobs.not_empty._waiters:
                time.sleep(0.001)

        def test_second():
            jobs.put(PROMPT)
            jobs.join()
            jobs.put(None)
        """
    project.record(source)
    project.prompt(EDITED)
    assert "FAILED test_app.py::test_second" in project.fails("snapshot-drift").output
