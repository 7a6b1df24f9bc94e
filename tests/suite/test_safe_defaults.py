"""With no option set, no secret is written, and no edit of the product's cached text passes."""

import json
import subprocess

import pytest

from tests.plugin.suite import EDITED, ONE_TEST, PRUNE, REASON, UPDATE
from tests.reviewing import POLICY

ON_THE_LAPTOP, IN_CI = "Tr0ub4dor-horse-91", "c0rrect/Staple-5527"
SENDS_PASSWORD = "import os\ndef test_one():\n    ask(prompt=f'{PROMPT}mysql -p{os.environ[\"DB_PASSWORD\"]} orders')"
HANDBOOK = "".join(f"Clause {number}: goods may be returned within thirty days.\n" for number in range(40))
TONE = "Answer in plain English, and never promise a refund."
SENDS_HANDBOOK = """
import datetime

def test_one():
    handbook = {"role": "user", "content": [text((HERE / "handbook.md").read_text(), True), text("Boots?")]}
    tone = (HERE / "tone.md").read_text().format(customer="C-17", now=datetime.datetime.now())
    send([handbook], system=[text(PROMPT, True), text(tone)])
"""


def write(suite, **files):
    for name, content in files.items():
        (suite.path / name.replace("_", ".")).write_text(content, encoding="utf-8")


def stored(suite):
    return b"".join(suite.files().values()).decode()


def commit(suite):
    subprocess.run("git init --quiet && git add --all", shell=True, cwd=suite.path, check=True)


def test_a_secret_of_the_environment_is_in_no_file_and_no_diff(suite, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", ON_THE_LAPTOP)
    suite.record(SENDS_PASSWORD)
    commit(suite)
    assert "mysql -p<secret> orders" in stored(suite)

    monkeypatch.setenv("DB_PASSWORD", IN_CI)
    suite.passes()
    suite.write(SENDS_PASSWORD.replace("orders", "parcels"))
    edited = suite.fails("snapshot-drift", "--prefix-trace=trace.jsonl")

    assert "<secret> parcels" in edited.output
    assert IN_CI not in edited.output + json.dumps(edited.report) + (suite.path / "trace.jsonl").read_text()


@pytest.mark.parametrize("in_ci", ["test", "postgres"])
def test_a_store_passes_where_the_secret_is_a_short_or_committed_one(suite, monkeypatch, in_ci):
    monkeypatch.setenv("DB_PASSWORD", ON_THE_LAPTOP)
    suite.record(SENDS_PASSWORD)
    write(suite, compose_yml="image: postgres")
    commit(suite)

    monkeypatch.setenv("DB_PASSWORD", in_ci)

    suite.passes()


def test_a_committed_word_is_no_secret_and_matches_without_git(suite, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "postgres")
    suite.prompt(f"{POLICY}Write queries for postgres.")
    commit(suite)
    suite.record(ONE_TEST)
    assert "for postgres." in stored(suite)

    (suite.path / ".git").rename(suite.path / ".no-git")

    suite.passes()


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("handbook.md", "17:00", "18:30"),
        ("handbook.md", "17:00", "{now}"),
        ("tone.md", "plain", "simple"),
        ("tone.md", "The customer is", "The client is"),
        ("tone.md", "refund.", "refund. It is now {now}."),
    ],
)
def test_an_edit_within_the_entry_of_a_cached_document_is_drift(suite, name, old, new):
    write(
        suite, handbook_md=f"The desk closes at 17:00.\n{HANDBOOK}", tone_md=f"{TONE}\nThe customer is now {{customer}}"
    )
    suite.record(SENDS_HANDBOOK)
    suite.write(SENDS_HANDBOOK.replace("C-17", "D-4"))
    assert suite.run().ret == 0

    (suite.path / name).write_text((suite.path / name).read_text().replace(old, new))

    suite.fails("snapshot-drift")


def test_a_dynamic_region_ahead_of_a_tests_own_turns_stays_free(suite):
    suite.knobs(dynamic=TONE)
    suite.record(ONE_TEST)
    suite.knobs(dynamic=TONE.replace("plain", "simple"))
    suite.passes()


def test_a_template_is_guarded_and_the_question_after_it_is_free(suite):
    source = """
    def test_one():
        gpt.chat.completions.create(model="gpt-5.4", messages=[{"role": "user", "content": f"{PROMPT}Q: Any boots?"}])
    """
    suite.record(source)
    suite.write(source.replace("Any boots?", "Where is my parcel?"))
    suite.passes()
    suite.prompt(EDITED)
    suite.fails("snapshot-drift")


@pytest.mark.parametrize(
    ("new", "verdict"),
    [
        (POLICY, ("prefix-unchecked", "warning")),
        (EDITED, ("snapshot-drift", "error")),
        (
            POLICY.replace("Rule 44:", "Never mention the stock in the warehouse.\nRule 44:"),
            ("snapshot-drift", "error"),
        ),
        ("".join(line for line in POLICY.splitlines(True) if "Rule 44:" not in line), ("snapshot-drift", "error")),
    ],
    ids=["same", "edited", "added", "removed"],
)
def test_a_skipped_prefix_is_compared_with_its_source_file(suite, new, verdict):
    suite.record(ONE_TEST)
    suite.write(f"@pytest.mark.skip\n{ONE_TEST}")
    suite.prompt(new)

    assert suite.run().findings == {verdict}
    assert suite.run("-k", "one").findings == set()


@pytest.mark.parametrize("hole", ["{shop}", "__SHOP__", "[SHOP]"])
def test_a_value_that_was_filled_into_a_skipped_prefix_is_no_edit(suite, hole):
    suite.prompt(f"{POLICY}You answer the customers of {hole} in the chat on the order page.\n{TONE}")
    source = f"def test_one():\n    ask(prompt=PROMPT.replace({hole!r}, 'Fjell'))"
    suite.record(source)
    suite.write(f"@pytest.mark.skip\n{source}")

    assert suite.run().findings == {("prefix-unchecked", "warning")}


def test_a_required_file_is_not_guarded_by_a_sentence_that_it_shares(suite):
    suite.prompt(f"{POLICY}{TONE}")
    write(suite, claims_md=f"{TONE}\nYou decide the claims that customers make for damaged goods.")
    suite.configure("prefix_require = prompt.md")
    suite.record(ONE_TEST)

    suite.configure("prefix_require = *.md")

    assert "that claims.md shares" in suite.fails("prompt-unguarded").output


@pytest.mark.parametrize("options", [(), ("-n2",)], ids=["one process", "xdist"])
def test_a_request_on_import_is_guarded(suite, options):
    how = {"process": True, "plugins": ["xdist"]} if options else {}
    suite.record("ask()\ndef test_nothing():\n    pass\ndef test_nothing_else():\n    pass")
    suite.passes(*options, **how)
    suite.prompt(EDITED)
    suite.fails("snapshot-drift", *options, **how)


@pytest.mark.parametrize("fresh", ["str(uuid.uuid4())", "uuid.uuid4().hex"])
def test_a_cache_key_that_turns_into_a_fresh_id_is_drift(suite, fresh):
    source = """
    def test_one():
        messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": "Boots?"}]
        gpt.chat.completions.create(model="gpt-5.6", messages=messages, prompt_cache_key=KEY_OF_CACHE)
    """
    suite.record(source.replace("KEY_OF_CACHE", "'support-v1'"))
    suite.write(source.replace("KEY_OF_CACHE", "'support-v2'"))
    assert suite.run().ret == 0

    suite.write(source.replace("KEY_OF_CACHE", fresh))
    assert "prompt_cache_key" in suite.fails("snapshot-drift").output

    suite.record(None, REASON)
    assert suite.run().ret == 0


def test_prune_keeps_the_records_of_an_empty_parameter_set(suite):
    source = "@pytest.mark.parametrize('question', {})\ndef test_one(question):\n    ask(question)"
    suite.record(source.format(["Boots?", "Tents?"]))
    before = suite.files()
    suite.write(source.format([]))

    assert suite.run(UPDATE, PRUNE, REASON).ret == 0
    assert suite.files() == before


def test_an_explicit_snapshot_follows_the_masks_and_keeps_text_out(suite):
    source = """
    from prefix_snapshot import PrefixExtension

    def test_one(snapshot):
        request = {"model": "claude-sonnet-4-6", "system": [text(PROMPT + "tenant-17", True)], "messages": []}
        assert request == snapshot(extension_class=PrefixExtension)
    """
    suite.configure(r"prefix_mask = tenant-\d+", "prefix_store_text = false")
    suite.write(source)
    suite.run("--snapshot-update")
    [file] = (path for path in (suite.path / "__snapshots__").rglob("*") if path.is_file())
    assert "Rule 44" not in file.read_text()

    suite.write(source.replace("tenant-17", "tenant-204"))
    assert suite.run("--no-prefix-snapshot").ret == 0
    suite.prompt(EDITED)
    assert suite.run("--no-prefix-snapshot").ret == 1
