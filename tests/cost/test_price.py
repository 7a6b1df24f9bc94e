"""What pytest, the gate and the log say that a change costs."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from prefix_snapshot._cli import main
from prefix_snapshot._cost import pricing
from prefix_snapshot._replay.prices import why_no_prices
from tests.cost import agent
from tests.plugin.suite import EDITED, REASON, UPDATE
from tests.reviewing import POLICY
from tests.store.repository import commit, git, start_repository

needs_prices = pytest.mark.skipif(bool(why_no_prices()), reason="needs the cost extra")
CHANGES = {
    "longer": (POLICY + POLICY.replace("Rule", "Term"), {}),
    "shorter": (POLICY[: len(POLICY) * 2 // 3], {}),
    "clock": (POLICY, {"clock": True}),
    "no markers": (POLICY, {"marks_system": False, "marks_messages": False}),
    "no message markers": (POLICY, {"marks_messages": False}),
    "no system marker": (POLICY, {"marks_system": False}),
    "one hour": (POLICY, {"ttl": "1h"}),
    "under the minimum": (POLICY, {"model": "claude-haiku-4-5"}),
}


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        capsys.readouterr()
        status = main([*map(str, arguments)])
        run.out, run.err = capsys.readouterr()
        return status

    return run


@pytest.fixture
def project(suite, monkeypatch):
    shutil.copy(agent.__file__, suite.path)
    suite.record("import agent\n\ndef test_chat(prefix_cache):\n    agent.chat(prefix_cache)")
    start_repository(suite, monkeypatch)
    return suite


def write_log(folder, prompt=POLICY, **knobs):
    lines = [*agent.traffic(prompt, **knobs)]
    (folder / "log.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return folder / "log.jsonl", max(line["time"] for line in lines) - min(line["time"] for line in lines)


@pytest.fixture
def profiled(project, cli, tmp_path):
    assert cli("audit", write_log(tmp_path)[0], "--snapshots", "snapshots", "--save-traffic") == 0
    land()
    return project


def land():
    commit()
    git("branch", "--force", "main")


def change(project, name):
    prompt, knobs = CHANGES[name]
    project.prompt(prompt)
    project.knobs(**knobs)


def gate_report(cli, *arguments):
    status = cli("gate", "--base", "main", "--format", "json", *arguments)
    return status, json.loads(cli.out)


@needs_prices
@pytest.mark.parametrize("name", CHANGES)
def test_the_monthly_cost_is_that_of_sending_the_traffic_again_and_the_gate_agrees(profiled, cli, tmp_path, name):
    def bill_per_month(prompt, knobs):
        log, seconds = write_log(tmp_path, prompt, **knobs)
        cli("audit", log, "--format", "json")
        return json.loads(cli.out)["dollars"] * 30 * 86400 / seconds

    old_bill = bill_per_month(POLICY, {})
    expected = bill_per_month(*CHANGES[name]) - old_bill
    change(profiled, name)

    cost = profiled.run().report["cost"]
    from_report = gate_report(cli, "report.json")[1]["cost"]
    profiled.run(UPDATE, REASON)
    from_stores = gate_report(cli)[1]["cost"]

    assert cost["per_month"] == pytest.approx(expected, rel=0.1, abs=0.04 * old_bill)
    for other in [from_report] if name == "clock" else [from_report, from_stores]:
        assert other | {"recorded": False} == cost


def test_without_a_profile_and_prices_the_changes_are_still_told_apart(project, monkeypatch):
    monkeypatch.setattr(pricing, "prices_for", lambda query: None)
    costs = {}
    for name in CHANGES:
        change(project, name)
        costs[name] = project.run().report["cost"]

    changes = {name: cost["change"] for name, cost in costs.items()}
    assert changes["shorter"] < 0 < changes["longer"] < changes["one hour"] < changes["no message markers"]
    assert changes["no message markers"] < 3 < changes["no markers"] < changes["clock"]
    assert {name for name, cost in costs.items() if not cost["loses_caching"]} == {"longer", "shorter", "one hour"}
    assert {(cost["once"], cost["per_month"]) for cost in costs.values()} == {(None, None)}


@needs_prices
def test_a_rewording_costs_once_and_nothing_changed_costs_nothing(profiled, cli):
    assert profiled.run().report["cost"] is None
    profiled.prompt(EDITED)

    report = profiled.run().report
    profiled.record(None, REASON)

    assert report["cost"]["change"] == 0
    assert abs(report["cost"]["per_month"]) < 1
    assert report["cost"]["once"] == report["findings"][0]["estimated_dollars_lost"] > 0
    assert cli("gate", "--base", "main", "--report", "gate.md", "--max-monthly-cost", "1", "report.json") == 0
    assert (
        Path("gate.md")
        .read_text()
        .startswith("## prefix-snapshot report: passed, with 1 declared invalidation: a one-off")
    )
    assert "(traffic until 2026-09-21, " in cli.out


@needs_prices
def test_a_declaration_does_not_lift_the_limit_and_the_branch_cannot_swap_the_profile(profiled, cli):
    change(profiled, "no markers")
    profiled.record(None, REASON)
    (profiled.store / "traffic.json").unlink()

    assert cli("gate", "--base", "main", "--report", "gate.md") == 0
    assert "caching is lost, a recurring cost" in Path("gate.md").read_text().partition("\n")[0]
    assert cli("gate", "--base", "main", "--max-monthly-cost", "$50") == 1
    assert "cost-above-limit" in cli.out


@pytest.mark.parametrize(("limit", "message"), [("50", "has no traffic.json"), ("nan", "not a number")])
def test_a_limit_that_cannot_be_checked_is_no_pass(project, cli, limit, message):
    assert cli("gate", "--base", "main", "--max-monthly-cost", limit) == 2
    assert message in cli.err


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-20], "cannot read the traffic profile"),
        (lambda text: text.replace('"scale":', '"scale":-'), "cannot read the traffic profile"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "has format 2"),
    ],
)
def test_a_profile_that_cannot_be_read_is_named(profiled, cli, damage, message):
    path = profiled.store / "traffic.json"
    path.write_text(damage(path.read_text()))

    run = profiled.run()

    assert (run.ret, cli("gate", "--base", "main")) == (1, 2)
    assert all(message in output and "traffic.json" in output for output in (run.output, cli.err))


def test_a_profile_that_matches_no_prefix_gives_a_note_and_no_price(profiled, cli):
    path = profiled.store / "traffic.json"
    path.write_text("\ufeff" + path.read_text().replace('\n"', '\r\n"other-'), encoding="utf-8")
    land()
    change(profiled, "no markers")

    report = profiled.run().report

    assert report["cost"]["per_month"] is None
    assert any("matches no stored prefix" in note for note in report["notes"])
    assert cli("gate", "--base", "main", "--max-monthly-cost", "1") == 2


def test_the_profile_has_no_text_is_the_same_for_any_jobs_and_keeps_to_its_size(profiled, cli, tmp_path, monkeypatch):
    path, options = profiled.store / "traffic.json", ("--snapshots", "snapshots", "--save-traffic")
    whole = path.read_text()

    command = Path(sys.executable).with_name("prefix-snapshot")
    subprocess.run([command, "audit", tmp_path / "log.jsonl", *options, "--jobs", "2"], check=True)
    assert path.read_text() == whole
    assert not any(word in whole for word in ("Rule", "parcel", "Question"))
    monkeypatch.setattr("prefix_snapshot._audit.traffic_shapes.MAX_BYTES", len(whole) - 1)
    assert cli("audit", tmp_path / "log.jsonl", *options) == 0
    assert len(whole) > len(path.read_text()) > 100


def test_a_log_of_other_prefixes_leaves_the_profile_alone(profiled, cli, tmp_path):
    before = (profiled.store / "traffic.json").read_text()

    assert cli("audit", write_log(tmp_path, EDITED)[0], "--snapshots", "snapshots", "--save-traffic") == 2
    assert "no request in the log has a stored prefix" in cli.err
    assert (profiled.store / "traffic.json").read_text() == before


@pytest.mark.parametrize("name", CHANGES)
def test_keep_caching_refuses_exactly_the_changes_that_lose_caching(project, name):
    before = project.files()
    change(project, name)

    run = project.run(UPDATE, REASON, "--prefix-keep-caching")

    is_harmless = name in ("longer", "shorter", "one hour")
    assert (run.ret, project.files() != before) == ((0, True) if is_harmless else (1, False))
    assert is_harmless or any(finding["recurring"] for finding in run.report["findings"])


@needs_prices
def test_an_edit_under_a_one_hour_marker_is_priced_as_a_one_hour_write(project):
    def price_edit(ttl):
        project.knobs(ttl=ttl)
        project.prompt(POLICY)
        project.record(None, REASON)
        project.prompt(EDITED)
        return project.run().report["cost"]["once"]

    assert price_edit("1h") / price_edit("5m") == pytest.approx((2 - 0.1) / (1.25 - 0.1))


def test_a_store_without_text_still_shows_lost_markers(project, cli):
    project.configure("prefix_store_text = false")
    project.record()
    land()
    change(project, "no markers")
    project.record(None, REASON)

    assert gate_report(cli)[1]["cost"]["change"] > 3


@pytest.mark.parametrize("names", [["longer"], ["longer", "shorter"], ["no markers"], ["no message markers"]], ids=str)
@pytest.mark.parametrize("options", [(), (REASON,)], ids=["no reason", "reason"])
def test_undoing_what_is_not_committed_leaves_nothing(project, names, options):
    before = project.files()
    for name in names:
        change(project, name)
        project.record(None, REASON)
    project.prompt(POLICY)
    project.knobs()

    project.record(None, *options)

    assert project.files() == before


@pytest.mark.parametrize("name", ["longer", "no markers", "no message markers"])
def test_committed_declarations_stay_and_the_gate_hides_those_that_changed_nothing(project, cli, name):
    change(project, name)
    project.record(None, REASON)
    commit()
    project.prompt(POLICY)
    project.knobs()

    assert project.run(UPDATE).ret == (name == "longer")
    project.record(None, REASON)

    status, report = gate_report(cli)
    assert project.names("invalidations")
    assert (status, report["invalidations"], report["cost"]) == (0, [], None)


@pytest.mark.parametrize(
    ("name", "shown"), [("longer", "- Term 0:"), ("no markers", "is cached"), ("no message markers", "cached again")]
)
def test_the_gate_shows_and_prices_a_revert(project, cli, name, shown):
    change(project, name)
    project.record(None, REASON)
    land()
    git("revert", "--no-edit", "HEAD")

    assert cli("gate", "--base", "main") == 0
    assert all(text in cli.out for text in (shown, "Reverts: On purpose", "a recurring saving"))


def test_the_log_gives_each_change_newest_first_and_says_where_a_clone_is_cut(project, cli, tmp_path, monkeypatch):
    [name] = project.names()
    project.prompt(EDITED)
    project.record(None, "--prefix-reason=Too vague")
    commit()
    project.knobs(marks_messages=False)
    project.record(None, "--prefix-reason=::error::Cheaper?")
    commit()

    assert cli("log", name) == 0
    order = "test  ", "Cheaper?", "caching is lost", "Too vague", "+ Rule 44: double-check", "one-off", "first recorded"
    assert sorted(order, key=cli.out.index) == list(order)
    assert cli("log", "another") == 2
    assert name in cli.err

    git("clone", "--depth=2", project.path.as_uri(), tmp_path / "shallow")
    monkeypatch.chdir(tmp_path / "shallow")
    assert cli("log") == 0
    assert ["Cheaper?" in cli.out, "first recorded" in cli.out, "history is cut" in cli.out] == [True, False, True]
