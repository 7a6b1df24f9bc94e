"""Wire formats. Each module reads its requests into a `Prompt` and its responses into a `Reply`."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple, Protocol

from prefix_snapshot._core.exchange import Exchange, Json
from prefix_snapshot._core.store_format import STORE_FORMAT
from prefix_snapshot._providers import anthropic, chat, converse, gemini, responses
from prefix_snapshot._providers.decoding import SharingDecoder
from prefix_snapshot._providers.policy import approximated
from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._providers.reply import Reply


class WireFormat(Protocol):
    __name__: str
    ROUTE: re.Pattern[str]

    def recognises(self, body: Json) -> bool:
        """Whether a body that came without a URL is of this format."""

    def read(self, body: Json, url: str, betas: str) -> list[Prompt]:
        """No prompt if the body is not an LLM request, and several for a batch."""

    def read_reply(self, documents: Sequence[Json]) -> Reply: ...


# For a body without a URL, the first that recognises it reads it.
_FORMATS: tuple[WireFormat, ...] = (gemini, converse, anthropic, chat, responses)


class UnreadableRequest(Exception):
    """A request went to an LLM route, but its body cannot be read."""


class Reading(NamedTuple):
    prompts: list[Prompt]
    read_reply: Callable[[Sequence[Json]], Reply]


@lru_cache(maxsize=256)
def _format_at(path: str) -> WireFormat | None:
    return next((wire_format for wire_format in _FORMATS if wire_format.ROUTE.search(path.rstrip("/"))), None)


def is_llm_route(path: str) -> bool:
    return _format_at(path) is not None


class Reader:
    """Reads requests as the release that wrote `store_format` did. Remembers their recent tools and messages."""

    def __init__(self, store_format: int = STORE_FORMAT) -> None:
        self.store_format = store_format
        self._decoder = SharingDecoder()

    def read(self, exchange: Exchange) -> Reading:
        url = exchange.url.rstrip("/")
        wire_format = _format_at(url)
        try:
            body = exchange.body if isinstance(exchange.body, dict) else self._decoder.decode(exchange.body)
            if not isinstance(body, dict):
                raise ValueError
            if exchange.approximate and "messages" in body and "model" not in body and "/model/" not in url:
                body = {**body, "model": ""}
            if not url:
                wire_format = next((candidate for candidate in _FORMATS if candidate.recognises(body)), None)
            if wire_format:
                prompts = wire_format.read(body, url, exchange.betas)
                for prompt in prompts:
                    prompt.wire_format = wire_format.__name__
                    if exchange.approximate:
                        prompt.approximate, prompt.policy = True, approximated(prompt.policy)
                return Reading(prompts, wire_format.read_reply)
        except RecursionError:
            raise UnreadableRequest("its body is nested too deeply") from None
        except ValueError:
            # Chat and mail services have a /messages route too, and take forms there.
            names_model = isinstance(exchange.body, dict) or b'"model"' in bytes(exchange.body)
            if wire_format and (names_model or _is_distinct(url)):
                raise UnreadableRequest("its body is not a JSON object in UTF-8") from None
        return Reading([], chat.read_reply)


def _is_distinct(url: str) -> bool:
    return url.endswith("/v1/messages") or not url.endswith(("/messages", "/responses", "/invoke"))


def read_prompts(exchange: Exchange) -> list[Prompt]:
    return Reader().read(exchange).prompts
