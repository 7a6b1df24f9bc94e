"""One request and its response, as capture and traces hand them on."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from prefix_snapshot._core.call_terms import NO_TERMS, CallTerms
from prefix_snapshot._core.usage import LoggedUsage

Json = dict[str, Any]


@dataclass(slots=True)
class Exchange:
    url: str
    """Without credentials or query. Empty when unknown: the body's shape then decides the wire format."""
    body: bytes | Json
    """Empty bytes if the log has only the call's `model` and `usage`."""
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
    conversation: str = ""
    """The conversation or session that a log names. It may hold side calls too."""
    time: float | None = None
    """When the request started, in Unix seconds. Cache entries expire by this time, so pytest never sets it."""
    duration: float | None = None
    """Seconds until the response began."""
    partition: str = ""
    """The account, workspace or region whose cache it used."""
    usage: LoggedUsage | None = None
    reply_id: str | None = None
    terms: CallTerms = NO_TERMS
    """These three are set by a log that keeps them apart from the response. They take precedence."""
    model: str | None = None
    """Set only if the log has no prompt. It is empty if the log names no model either."""
    is_conversation_guessed: bool = False
    """Whether `conversation` is no more than the caller, such as an API key."""
    follows_compaction: bool = False
    is_refused: bool = False
    """Whether the provider refused the call, which then cost nothing."""
    has_affinity_header: bool | None = None
    """Whether a header asks for one replica. None if the headers are not known."""
    span: tuple[str, str] | None = None
    """The ids of the span that the call was read from, and of that span's parent."""
    body_file: str = ""
    """The name of a file beside the log that holds the body."""
    approximate: bool = False
    """Whether the markers or the model are unknown, as in a call to a fake model and in some logs."""
    is_inferred: bool = False
    """Whether the body was pieced together from a fake's arguments, and not taken from an SDK call or the wire."""
    candidate_names: tuple[str, ...] = ()
    """For a watched call with several texts that may each be the prompt: their parameters' names, or empty names.

    The body's first message then has these texts as its parts.
    """
    is_sent: bool = True
    """False for a prompt that a watched function only built."""
    also_seen_as: Sequence["Exchange"] = ()
    """For a watched function's prompt: the same call as an SDK or a fake saw it.

    Those come first if they hold its text.
    """


def public_url(url: str) -> str:
    """Drop the parts of a URL that can hold a credential."""
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="").geturl()


def response_documents(content: bytes) -> list[Json]:
    """Return the JSON objects in a plain or a streamed response. What is cut off or is no JSON is left out."""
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
