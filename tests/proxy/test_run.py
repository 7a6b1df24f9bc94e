"""`prefix-snapshot run`, as a process around another."""

import json
import os
import pty
import signal
import subprocess
import sys
from datetime import date, datetime
from pathlib import Path

import anthropic
import httpx2
import openai
import pytest

from prefix_snapshot._cli import main
from prefix_snapshot._cli.command_names import name_after_command
from prefix_snapshot._offline.answers import FIXED_REPLY
from prefix_snapshot._suite import command_check
from tests.capture.provider import REPLY
from tests.capture.support import CHAT, MESSAGES
from tests.plugin.suite import EDITED, ONE_TEST, PRUNE, REASON, UPDATE
from tests.proxy.conftest import CLIENT, KEY, RUN, Project
from tests.reviewing import POLICY

OFFLINE = "--offline", "--", *CLIENT
# It prints its own process id and that of a child which outlives it, and then waits.
LINGERING = "--", "sh", "-c", f"{' '.join(CLIENT)} >/dev/null; sleep 600 >/dev/null 2>&1 & echo $$ $!; wait"


def is_alive(process_id):
    state = subprocess.run(["ps", "-o", "stat=", "-p", process_id], capture_output=True, text=True).stdout
    return bool(state.strip()) and not state.startswith("Z")


def test_a_command_is_recorded_checked_and_declared(project):
    missing = project.run("--snapshot", *OFFLINE)
    assert (missing.status, missing.rules, project.stored()) == (1, ["snapshot-missing"], {})
    assert project.run("--update", *OFFLINE).status == 0
    passed = project.run("--snapshot", *OFFLINE)
    assert (passed.status, passed.output, passed.rules) == (0, f"{FIXED_REPLY}\n" * 2, [])
    assert "verified 1 of 1" in passed.said

    project.prompt(EDITED)
    recorded, edited = project.stored(), project.run("--snapshot", *OFFLINE)
    assert (edited.status, edited.rules) == (1, ["snapshot-drift"])
    assert "prompt.md:45" in edited.said
    assert f'prefix-snapshot run --offline --update --reason "why" -- {" ".join(CLIENT)}' in edited.said
    assert "pytest" not in edited.said.replace(str(project.path), "").replace("pytest-prefix-snapshot", "")
    refused = project.run("--update", *OFFLINE)
    assert (refused.status, project.stored()) == (1, recorded)
    assert "this needs --reason" in refused.said
    assert project.run("--update", "--reason", "Reword", *OFFLINE).status == 0
    assert project.run("--snapshot", *OFFLINE).status == 0


def test_a_record_is_pruned_by_its_name(project):
    project.run("--update", "--name", "Support bot", *OFFLINE)
    assert "Recorded commands: support-bot" in project.run("--prune", "--name", "other").said
    refused = project.run("--prune", "--name", "support-bot")
    assert refused.status == 1
    assert 'run --name support-bot --prune --reason "why"' in refused.said
    assert project.run("--prune", "--name", "support-bot", "--reason", "Retired").status == 0
    assert [path.parent.name for path in project.stored()] == ["invalidations"]


def test_a_failing_command_keeps_its_status_and_writes_nothing(project):
    failed = project.run("--update", *OFFLINE, STATUS="7")
    assert (failed.status, len(failed.report["requests"]), project.stored()) == (7, 2, {})
    assert "nothing was written: the command failed" in failed.said


@pytest.mark.parametrize("options", [(), ("--update",)])
def test_a_command_that_sends_nothing_is_not_green(project, options):
    silent = project.run(*options, "--offline", "--", "true")
    assert (silent.status, project.stored()) == (2, {})
    assert "no LLM request was seen" in silent.said


def test_the_rules_run_without_a_store_and_know_typed_text_in_any_language(project):
    assert project.run(*OFFLINE, EXTRA=f"Now: {datetime.now()}").rules == ["volatile-prefix"]
    line = f"The policy took effect on {date.today()}."
    assert project.run(*OFFLINE, EXTRA=line).status == 1
    (project.path / "policy.ts").write_text(f'export const EXTRA = "{line}";')
    assert (project.run(*OFFLINE, EXTRA=line).rules, project.stored()) == ([], {})


def test_pytest_leaves_a_commands_record_alone_and_the_gate_covers_it(suite):
    project = Project(suite.path)
    (suite.path / "other.md").write_text(POLICY.replace("Rule", "Law"))
    command = *OFFLINE, "other.md"
    suite.record(ONE_TEST)
    assert project.run("--update", *command).status == 0
    recorded = project.stored()

    assert "verified 1 of 1" in suite.passes("--prefix-strict").output
    suite.passes(UPDATE, PRUNE, REASON)
    assert (project.stored(), project.run("--snapshot", *command).rules) == (recorded, [])

    git = "git -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false"
    subprocess.run(f"git init -q && git add -A && {git} commit -qm Start", shell=True, check=True)
    (suite.path / "other.md").write_text(EDITED.replace("Rule", "Law"))
    project.run("--update", "--reason=Reword", *command)
    assert main(["gate", "--base", "HEAD"]) == 0
    [declaration] = suite.store.glob("invalidations/*")
    declaration.unlink()
    assert main(["gate", "--base", "HEAD"]) == 1


def test_the_trace_has_times_and_usage_and_no_key(project, server):
    done = project.run("--trace=trace.jsonl", "--", *CLIENT, ANTHROPIC_BASE_URL=server.url, EXTRA=f"Use {KEY}.")
    assert (done.status, done.output) == (0, f"{REPLY}\n" * 2)
    assert all(KEY.encode() in body for body in server.bodies)
    assert [(line["url"], line["response"]["usage"]["input_tokens"]) for line in project.trace()] == [
        (f"{server.url}/v1/messages", 10)
    ] * 2
    assert all(line["time"] and line["duration"] for line in project.trace())
    assert KEY not in json.dumps([project.trace(), done.report])
    assert (project.path / "trace.jsonl").stat().st_mode & 0o077 == 0


def test_offline_nothing_goes_out_and_the_command_has_dummy_keys(project, server):
    shown = project.run("--offline", "--", "sh", "-c", "env; $0 $1 $2", *CLIENT, ANTHROPIC_BASE_URL=server.url)
    assert (shown.status, server.bodies) == (0, [])
    assert FIXED_REPLY in shown.output
    assert KEY not in shown.output


def test_without_a_command_it_serves_real_sdks_until_it_is_interrupted(project):
    process, urls = project.serve("--offline", "--trace=trace.jsonl")
    with httpx2.Client(verify=False, trust_env=False) as http:
        claude = anthropic.Anthropic(api_key=KEY, base_url=urls["ANTHROPIC_BASE_URL"], http_client=http)
        with claude.messages.stream(**MESSAGES) as stream:
            assert stream.get_final_text() == FIXED_REPLY
        gpt = openai.OpenAI(api_key=KEY, base_url=urls["OPENAI_BASE_URL"], http_client=http)
        assert gpt.chat.completions.create(**CHAT).choices[0].message.content == FIXED_REPLY
        gemini = f"{urls['GOOGLE_GEMINI_BASE_URL']}/v1beta/models/gemini-3-pro:generateContent?key={KEY}"
        assert FIXED_REPLY in http.post(gemini, json={"contents": [{"parts": [{"text": "Hi"}]}]}).text
        assert http.head(urls["ANTHROPIC_BASE_URL"]).status_code == 200

    done = project.finish(process, signal.SIGINT)
    assert (done.status, len(done.report["requests"])) == (0, 3)
    assert [line["url"] for line in project.trace()] == [
        "https://api.anthropic.com/v1/messages",
        "https://api.openai.com/v1/chat/completions",
        "https://generativelanguage.googleapis.com/v1beta/models/gemini-3-pro:generateContent",
    ]


def test_an_unreadable_body_is_passed_on_and_reported_and_a_retry_counts_once(project, server):
    server.failures += [400, 529]
    process, urls = project.serve(ANTHROPIC_BASE_URL=server.url)
    with httpx2.Client(verify=False, trust_env=False) as http:
        assert http.post(f"{urls['ANTHROPIC_BASE_URL']}/v1/messages", content=b"\xff{").status_code == 400
        anthropic.Anthropic(api_key=KEY, base_url=urls["ANTHROPIC_BASE_URL"], http_client=http).messages.create(
            **MESSAGES
        )
    done = project.finish(process, signal.SIGTERM)
    assert (server.bodies[0], len(server.bodies)) == (b"\xff{", 3)
    assert (done.status, done.rules, len(done.report["requests"])) == (0, ["unreadable-request"], 1)


def test_a_call_that_the_stand_in_refuses_is_not_passed_in_silence(project):
    process, urls = project.serve("--offline", "--update", "--name=bot")
    with httpx2.Client(verify=False, trust_env=False) as http:
        http.post(f"{urls['OPENAI_BASE_URL']}/chat/completions", json=CHAT)
        assert http.post(f"{urls['OPENAI_BASE_URL']}/embeddings", json={"input": "a"}).status_code == 400
    done = project.finish(process, signal.SIGINT)
    assert (done.status, project.stored()) == (2, {})
    assert "cannot answer POST https://api.openai.com/v1/embeddings" in done.said


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_a_signal_ends_every_process_and_loses_no_line(project, number):
    process = project.start("--offline", "--update", "--trace=trace.jsonl", *LINGERING)
    process_ids = process.stdout.readline().split()
    assert [*map(is_alive, process_ids)] == [True, True]
    assert project.finish(process, number).status == 128 + number
    assert [*map(is_alive, process_ids)] == [False, False]
    assert (len(project.trace()), project.stored()) == (2, {})


@pytest.mark.parametrize("is_ctrl_c", [True, False])
def test_on_a_terminal_the_command_reads_the_keys_and_gets_each_signal_once(project, is_ctrl_c):
    script = (
        "import signal, sys; signal.pthread_sigmask(0, {2, 15}); print('got', input(), flush=True);"
        "first = signal.sigwait({2, 15}); sys.exit(first + 50 * bool(signal.sigtimedwait({2, 15}, 0.3)))"
    )
    keyboard, terminal = pty.openpty()
    take_terminal = "import fcntl, os, sys, termios; fcntl.ioctl(0, termios.TIOCSCTTY, 0);"
    take_terminal += "os.execv(sys.argv[1], sys.argv[1:])"
    command = [sys.executable, "-c", take_terminal, *RUN, "--offline", "--", sys.executable, "-c", script]
    with subprocess.Popen(
        command, cwd=project.path, stdin=terminal, stdout=subprocess.PIPE, start_new_session=True
    ) as process:
        os.write(keyboard, b"hello\n")
        assert process.stdout.readline() == b"got hello\n"
        os.write(keyboard, b"\x03") if is_ctrl_c else process.terminate()
        assert process.wait(60) == (signal.SIGINT if is_ctrl_c else signal.SIGTERM)
    os.close(keyboard)
    os.close(terminal)


@pytest.mark.parametrize(
    ("arguments", "variables", "complaint"),
    [
        (["--", "no-such-program"], {}, "cannot run no-such-program: No such file"),
        (["--reason=x", "--", "true"], {}, "--reason needs --update"),
        (["--update"], {}, "needs a --name"),
        (["--name=!", "--", "true"], {}, "--name needs a letter"),
        (["--trace=client.py", "--", "true"], {}, "client.py, which is no trace"),
        (["--trace=client.py/trace", "--", "true"], {}, "cannot write client.py/trace"),
        (["--", "true"], {"OPENAI_BASE_URL": f"{KEY}@localhost:80"}, "OPENAI_BASE_URL must be a URL"),
    ],
)
def test_bad_input_is_named(project, arguments, variables, complaint):
    refused = project.run(*arguments, **variables)
    assert refused.status == 2
    assert complaint in refused.said


def test_a_missing_extra_is_named(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "cramjam", None)
    assert main(["run", "--", "true"]) == 2
    assert 'needs the "proxy" extra' in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (["/usr/bin/python3.12", "-m", "app.agent"], "python-m-app-agent"),
        (["node", "{root}/bots/index.mjs", "--stream"], "node-bots-index-mjs-stream"),
        (["sh", "-c", "TOKEN=hunter2 node bots/index.mjs"], "sh-c"),
        (["npm", "run", "test:agent"], "npm-run-test-agent"),
        (["./agent", "--token", "hunter2", "--key=hunter2", KEY, "Where is my parcel?"], "agent-token"),
    ],
)
def test_the_default_name_travels_and_holds_no_secret(command, name):
    root = Path.cwd()
    assert name_after_command([word.format(root=root) for word in command], root) == name


def test_advice_does_not_repeat_a_command_that_may_hold_a_secret(project):
    said = project.run("--offline", "--snapshot", "--", "sh", "-c", f"PASS=hunter2 {' '.join(CLIENT)}").said
    assert "prefix-snapshot run --offline --update -- COMMAND" in said
    assert "hunter2" not in said


def test_long_traffic_is_checked_in_parts_and_no_request_or_finding_is_lost(project, monkeypatch, capfd):
    monkeypatch.chdir(project.path)
    monkeypatch.setenv("EXTRA", f"Now: {datetime.now()}")
    monkeypatch.setattr(command_check, "_PART_BYTES", 10_000)
    monkeypatch.setattr(sys, "setswitchinterval", lambda seconds: None)
    assert main(["run", "--report=report.json", "--offline", "--", "sh", "-c", "$0 $1 $2; $0 $1 $2", *CLIENT]) == 1

    report = json.loads(Path("report.json").read_text())
    sources = [request["source"] for request in report["requests"]]
    assert sources == ["<run sh-c-s-client-py>"] * 2 + ["<run sh-c-s-client-py> from request 3"] * 2
    assert [finding["source"] for finding in report["findings"]] == sources[::2]
    assert "checked in 2 parts" in capfd.readouterr().err
