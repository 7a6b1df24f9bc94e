"""A watched function is recorded under any name, and behaves as it did."""

import asyncio
import gc
import importlib
import inspect
import json
import sys
from contextlib import contextmanager
from textwrap import dedent
from unittest.mock import call, patch

import pytest

from prefix_snapshot._capture.watching import parse_watch
from prefix_snapshot._core.errors import InputError
from tests.capture.support import QUESTION, capturing

SYSTEM = "You are a weather assistant."
HISTORY = [{"role": "system", "content": SYSTEM}, *QUESTION]
SOURCE = '''
import functools

CONSTANT = "text"

def ask(history, /, system_prompt="You are a weather assistant.", *more, tool_specs=(), **options) -> str:
    """Asks."""
    if options.get("fail"):
        raise KeyError("no reply")
    return "reply"

REGISTRY = {"ask": ask}

class Base:
    def query(self, messages): return "base"
    @classmethod
    def shared(cls, messages): return cls
    @staticmethod
    def alone(messages): return "alone"

class Fake(Base):
    def query(self, messages): return super().query(messages) + "d"

class Heir(Base): ...

async def later(messages): return "reply"

def chunks(messages):
    try:
        yield (yield "first")
    except KeyError:
        yield "caught"

async def events(messages, log):
    try:
        yield (yield "first")
    except KeyError:
        yield "caught"
    finally:
        await __import__("asyncio").sleep(0)
        log.append("closed")

def fixture(reply):
    class Local:
        def query(self, messages): return reply
    return Local()

def build(value): return value
async def build_later(value): return value
def complete(prompt): ...

@functools.cache
def cached(): return "You are a weather assistant."
'''


@pytest.fixture
def app(tmp_path, monkeypatch):
    (tmp_path / "watched_app.py").write_text(dedent(SOURCE))
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("watched_app")
    del sys.modules["watched_app"]


@pytest.fixture
def watching(app, tmp_path):
    @contextmanager
    def watching(*names, failed=pytest.fail):
        watches = [parse_watch(f"watched_app:{name}", tmp_path, tuple) for name in names]
        with capturing(failed=failed, watches=watches) as exchanges:
            yield exchanges

    return watching


def histories(exchanges):
    return [exchange.body["messages"] for exchange in exchanges]


def test_a_function_is_watched_under_every_name_and_stays_as_it_was(app, watching):
    from watched_app import ask as alias

    before = inspect.signature(alias), inspect.getsource(alias), alias.__doc__, alias.__code__
    with watching("ask", "ask") as exchanges:
        assert alias(QUESTION) == app.REGISTRY["ask"](QUESTION, SYSTEM, 1, tool_specs=[], speed=2) == "reply"
        with pytest.raises(KeyError, match="no reply"):
            app.ask(QUESTION, fail=True)
        with pytest.raises(TypeError, match=r"ask\(\) missing 1 required"):
            app.ask()
        assert (inspect.signature(alias), inspect.getsource(alias), alias.__doc__) == before[:3]
    assert histories(exchanges) == [HISTORY] * 3
    assert exchanges[0].caller[0] == __file__
    assert alias.__code__ is before[3]


def test_methods_overrides_and_local_classes(app, watching):
    with watching("Base.query", "Heir.shared", "Base.alone", "fixture.<locals>.Local.query") as exchanges:

        class Late(app.Base):
            def query(self, chat):
                return "late"

        replies = [model.query(HISTORY) for model in (app.Fake(), app.Heir(), Late(), app.fixture("local"))]
        assert replies == ["based", "base", "late", "local"]
        assert (app.Heir.shared(HISTORY), app.Base().alone(HISTORY)) == (app.Heir, "alone")
    assert histories(exchange for exchange in exchanges if not exchange.also_seen_as) == [HISTORY] * 6
    assert "__init_subclass__" not in vars(app.Base)


def test_coroutines_and_generators_keep_their_kind_and_protocol(app, watching):
    async def scenario():
        assert await app.later(HISTORY) == "reply"
        events = app.events(HISTORY, log)
        assert [await anext(events), await events.asend(2), await events.athrow(KeyError())] == ["first", 2, "caught"]
        assert [event async for event in events] == []
        abandoned.append(app.events(HISTORY, log))
        await anext(abandoned[0])
        asyncio.get_running_loop().set_exception_handler(lambda loop, context: log.append(context))

    log, abandoned = [], []
    with watching("later", "chunks", "events") as exchanges:
        assert inspect.iscoroutinefunction(app.later)
        assert (inspect.isgeneratorfunction(app.chunks), inspect.isasyncgenfunction(app.events)) == (True, True)
        chunks = app.chunks(HISTORY)
        assert [next(chunks), chunks.send(2), chunks.throw(KeyError())] == ["first", 2, "caught"]
        asyncio.run(scenario())
        gc.collect(0)
    assert (histories(exchanges), log) == ([HISTORY] * 4, ["closed", "closed"])


def test_a_mock_or_a_fake_in_a_watched_functions_place_is_watched(app, watching):
    with watching("complete") as exchanges:
        with patch.object(app, "complete", return_value="reply") as mock:
            assert app.complete(SYSTEM) == "reply"
        with patch.object(app, "complete", autospec=True):
            app.complete(SYSTEM)
        with patch.object(app, "complete", lambda *args: "fake"):
            assert app.complete(SYSTEM) == "fake"
    assert (histories(exchanges), mock.mock_calls) == ([HISTORY[:1]] * 3, [call(SYSTEM)])


@pytest.mark.parametrize(
    "result",
    [
        SYSTEM,
        [SYSTEM],
        [{"type": "text", "text": SYSTEM}],
        HISTORY,
        HISTORY[0],
        {"model": "gpt-5", "system": SYSTEM, "messages": QUESTION},
        (SYSTEM, QUESTION),
        [{"name": "weather", "description": SYSTEM}],
    ],
    ids=["text", "texts", "blocks", "messages", "message", "body", "pair", "tools"],
)
def test_a_builders_result_is_a_prompt(result, app, watching):
    with watching("build -> return", "build_later->RETURN") as exchanges:
        assert app.build(result) is asyncio.run(app.build_later(result)) is result
        app.build(None)
        app.build("")
    for exchange in exchanges:
        static = [*exchange.body.get("tools", ()), *(e for e in exchange.body["messages"] if e["role"] == "system")]
        assert SYSTEM in json.dumps(static)
    assert [exchange.is_sent for exchange in exchanges] == [False, False]


def test_a_cached_builder_counts_on_every_call(app, watching):
    original = app.cached
    with watching("cached -> return") as exchanges:
        assert [app.cached(), app.cached(), app.cached.cache_info().hits] == [SYSTEM, SYSTEM, 1]
    assert (histories(exchanges), app.cached) == ([HISTORY[:1]] * 2, original)


def test_what_cannot_be_read_is_left_alone_and_reported(app, watching):
    class Hostile:
        def __getattr__(self, name):
            raise RuntimeError

    failures, history = [], iter(HISTORY)
    with watching("ask", "build -> return", "complete", failed=failures.append) as exchanges:
        assert (app.ask(history), app.ask([Hostile()]), app.build(history)) == ("reply", "reply", history)
        app.complete(Hostile())
    assert (exchanges, len(failures), list(history)) == ([], 4, HISTORY)


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("watched_app.ask", "must be module:function"),
        ("watched_app:ask -> result", "must be module:function"),
        ("absent_app:ask", "cannot be imported"),
        ("watched_app:aks", "there is no aks. Did you mean ask?"),
        ("watched_app:Fake.answer", "there is no answer"),
        ("watched_app:fixture.<locals>.Local", "names no function"),
        ("watched_app:Fake", "names a class"),
        ("watched_app:CONSTANT -> return", "names a str"),
    ],
)
def test_a_line_that_names_no_function_is_refused(line, problem, app, tmp_path):
    with pytest.raises(InputError) as refusal:
        parse_watch(line, tmp_path, tuple)
    assert repr(line) in str(refusal.value)
    assert problem in str(refusal.value)
