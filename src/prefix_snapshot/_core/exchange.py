"""One request and its response, as capture and traces hand them on."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from prefix_snapshot._core.usage import Usage

Json = dict[str, Any]


@dataclass(slots=True)
class Exchange:
    url: str
    """Without credentials or query. Empty when unknown: the body's shape then decides the wire format."""
    body: bytes | Json
    betas: str = ""
    """The `anthropic-beta` header, the only header that is kept."""
    response: Callable[[], Sequence[Json]] = tuple
    """The response as far as the application has read it: one document, or one for each stream event."""
    sent_at: float | None = None
    """`time.time()` as the test saw it."""
    caller: tuple[str, int] | None = None
    """File and line of the innermost application frame."""
    test: str = ""
    """The test that a trace names. No conversation spans two."""
    time: float | None = None
    """When the request started, in Unix seconds. Entries expire by it, so it is never set under pytest."""
    duration: float | None = None
    """Seconds until the response began."""
    partition: str = ""
    """The account, workspace or region whose cache it used."""
    usage: Usage | None = None
    reply_id: str | None = None
    """These two come from a log that keeps them apart from the response, and go before the response's own."""
    approximate: bool = False
    """Whether its markers or its model are unknown, as above the wire and in some logs."""
    is_inferred: bool = False
    """Whether the body was pieced together from a fake's arguments, and not taken from an SDK call or the wire."""
    is_sent: bool = True
    """False for a prompt that a watched function only built."""
    also_seen_as: Sequence["Exchange"] = ()
    """The same call at other levels. This one, of a watched function, counts only if those leave its text unguarded."""


def public_url(url: str) -> str:
    """Drop the parts of a URL that can hold a credential."""
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="").geturl()


def response_documents(content: bytes) -> list[Json]:
    """The JSON objects in a plain or server-sent-events response. What is cut off or not JSON is left out."""
    if content.lstrip()[:1] in (b"{", b"["):
        payloads = [content]
    else:
        payloads = [line[5:] for line in content.splitlines() if line.startswith(b"data:")]
    documents: list[Json] = []
    for payload in payloads:
        try:
            value = json.loads(payload)
        except (ValueError, RecursionError):
            continue
        documents += [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]
    return documents
