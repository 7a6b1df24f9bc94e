"""Turns the stand-in on and off."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack

from prefix_snapshot._capture.imports import when_imported
from prefix_snapshot._offline import routes
from prefix_snapshot._offline.cassettes import protect_cassettes
from prefix_snapshot._offline.stand_in import StandIn, provider_of
from prefix_snapshot._offline.transports import patch_transports
from prefix_snapshot._offline.wire import HttpCall, HttpReply
from prefix_snapshot._text.secrets import note_secrets

_KEY_VARIABLES = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY")
# These are replaced, but never added: applications pick a provider, and tests skip themselves, by which keys are set.
_OTHER_KEY_VARIABLES = (
    *("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_FOUNDRY_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "AWS_BEARER_TOKEN_BEDROCK"),
    *("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN", "AZURE_API_KEY", "CODEX_API_KEY", "GEMINI_API_KEY"),
    *("GOOGLE_API_KEY", "OPENROUTER_API_KEY", "DEEPSEEK_API_KEY", "MISTRAL_API_KEY", "XAI_API_KEY", "GROQ_API_KEY"),
    *("FIREWORKS_API_KEY", "TOGETHER_API_KEY", "MOONSHOT_API_KEY", "DASHSCOPE_API_KEY", "COHERE_API_KEY"),
)


class Offline:
    """While started, calls to LLM providers go to `current()`. Of several that are started, the last one answers."""

    def __init__(self, current: Callable[[], StandIn]) -> None:
        self._current = current
        self._starts: list[ExitStack] = []

    def start(self) -> None:
        undo = ExitStack()
        _SWITCHBOARD.connect(self._current)
        undo.callback(_SWITCHBOARD.disconnect, self._current)
        note_secrets()
        # A child process bypasses the stand-in, and would spend a real key.
        for name in choose_dummy_keys(os.environ):
            undo.callback(_withdraw_key, name, os.environ.get(name))
            os.environ[name] = routes.DUMMY_KEY
        self._starts.append(undo)

    def stop(self) -> None:
        self._starts.pop().close()


def choose_dummy_keys(environment: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that an offline run sets in an environment."""
    return dict.fromkeys([*_KEY_VARIABLES, *filter(environment.get, _OTHER_KEY_VARIABLES)], routes.DUMMY_KEY)


def _withdraw_key(name: str, previous: str | None) -> None:
    if os.environ.get(name) == routes.DUMMY_KEY:
        del os.environ[name]
        if previous is not None:
            os.environ[name] = previous


class _Switchboard:
    """One set of patches serves every `Offline`, so that an inner one cannot get ahead of a mock made in between."""

    def __init__(self) -> None:
        self._lines: list[Callable[[], StandIn]] = []
        self._patches = ExitStack()

    def connect(self, current: Callable[[], StandIn]) -> None:
        if not self._lines:
            for undo in *patch_transports(self), when_imported("vcr.cassette", protect_cassettes):
                self._patches.callback(undo)
        self._lines.insert(0, current)

    def disconnect(self, current: Callable[[], StandIn]) -> None:
        self._lines.remove(current)
        if not self._lines:
            self._patches.close()

    def concerns(self, call: HttpCall) -> bool:
        # A mocking library that saved our patch can put it back after the last stop.
        return bool(self._lines) and routes.concerns(call)

    def answer(self, call: HttpCall, body: bytes) -> HttpReply | None:
        return provider_of(self._lines[0]()).answer(call, body)


_SWITCHBOARD = _Switchboard()


def answer_if_offline(call: HttpCall, body: bytes) -> HttpReply | None:
    """Answer as the patches would, for a call that reaches this process in another way."""
    return _SWITCHBOARD.answer(call, body) if _SWITCHBOARD.concerns(call) else None
