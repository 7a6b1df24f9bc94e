"""Credentials that travel in a request's body or path. Headers and query strings are dropped at capture.

Stored hashes are made from what these functions return, so a change to what they match belongs in the changelog.
"""

import json
import re
from base64 import b64decode
from contextlib import suppress
from typing import Any

from xxhash import xxh3_64_hexdigest

from prefix_snapshot._core.exchange import Json, public_url
from prefix_snapshot._text.live_values import UUID

_HIDDEN = "<credential>"
_SECRET_FIELDS = frozenset({"api_key", "authorization", "authorization_token", "fallback_credit_token", "headers"})
_URL_FIELDS = frozenset({"server_url", "url"})


def _start_word(literal: str) -> str:
    """A word also starts after an escape that ends in a letter or a digit: `\\n` in JSON, or `%20` in a URL."""
    return rf"{literal}(?:(?<![\w-]{literal})|(?<=\\[nrt]{literal})|(?<=%[0-9A-F]{{2}}{literal})|(?<=\\u00..{literal}))"


# Each starts with a literal, which `re` finds far faster than one pattern with alternatives.
_KEYS = [
    re.compile(pattern)
    for pattern in (
        rf"{_start_word('sk-')}(?=[\w-]{{0,40}}\d)[\w-]{{20,}}",
        r"AKIA[0-9A-Z]{16}",
        r"AIza[\w-]{35}",
        r"gh[pousr]_[A-Za-z0-9]{36,}",
        r"Bearer (?=[\w.~+/-]{0,40}\d)[\w.~+/-]{24,}",
        r"github_pat_\w{50,}",
        r"glpat-[\w-]{20,}",
        r"xox[abeprs]-[\w-]{20,}",
        r"ASIA(?=[A-Z]{0,15}\d)[0-9A-Z]{16}\b",
        r"sk_(?:live|test)_[A-Za-z0-9]{20,}",
        r"rk_(?:live|test)_[A-Za-z0-9]{20,}",
        rf"{_start_word('hf_')}[A-Za-z0-9]{{34,}}",
        r"gsk_[A-Za-z0-9]{48,}",
        r"xai-[A-Za-z0-9]{48,}",
        r"ya29\.[\w-]{30,}",
        rf"{_start_word('eyJ')}[\w-]{{10,}}\.eyJ[\w-]{{10,}}\.[\w-]{{16,}}",
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:[A-Za-z0-9+/=\s\\]{40,})",
    )
]
_URL_PASSWORD = re.compile(r"(://[^\s/:@\"<]{0,100}:)([^\s/@\"<{$]{1,200})(?=@)")

_QUERY_SECRET = re.compile(
    r"((?:[?&]|&amp;|\\u0026)(?i:[\w-]{0,20}(?:api[_-]?key|signature|token|secret|credential|password)"
    r"|(?:subscription-|access_)?key|sig)=)(?=[\w%.~+/=-]{0,40}(?:\d|[a-z][A-Z]))([\w%.~+/=-]{12,})"
)
_BASIC = re.compile(r"Basic ([A-Za-z0-9+/]{6,}={0,2})")
_CONNECTION_PASSWORD = re.compile(
    r"((?:=[^=;\n]{0,200}; ?|\b(?:host|user|dbname|port)=[\w.-]{1,200} )(?:password|pwd|AccountKey|SharedAccessKey)=)"
    r"[^\s;\"\\<{$%]{4,200}",
    re.IGNORECASE,
)
_SIGNS_OF_PASSWORD = ("assword=", "ASSWORD=", "wd=", "WD=", "Key=")

_SECRET_NAME = re.compile(
    r"(?:api|access|private|secret|subscription)[_-]?key(?:[_-]?string)?$|^key$"
    r"|(?:^|[_-]|auth|access|session|refresh|bearer)token$|secret|passw(?:or)?d|credential|cookie"
    r"|authorization|authentication|^auth(?:[_-]?config)?$|headers$|^env$|connection[_-]?string",
    re.IGNORECASE,
)
_PUBLIC_NAMES = frozenset({"type", "name", "domain"})
"""These say what a secret is for."""
_URL_NAME = re.compile(r"(?:url|uri|endpoint|api_base)$", re.IGNORECASE)
# What the prompt's author or the model wrote: there a field called `key` is content.
_CONTENT_NAME = re.compile(
    r".*schema|properties|arguments|args|input_examples|filters?|(?:top_)?logprobs|(?:image|file)_?ur[il]|source",
    re.IGNORECASE,
)
_CONTENT_TYPE = re.compile(r"object|.*tool_(?:use|result)|.*(?:citation|location)|.*_result")
_CONTENT_PARTS = frozenset({"toolUse", "toolResult", "functionCall", "functionResponse", "function_response"})
# In a long word. The name of a model or a deployment has dashes between its words and numbers.
_SIGN_OF_CHANCE = re.compile(r"\d|(?:[a-z]+[A-Z]+){5}")
_SHORTEST_SECRET = 16


def drop_secret_fields(members: Json) -> Json:
    """A tool or an MCP server entry without the fields that authenticate it, and which the cache does not see."""
    return {
        key: public_url(value) if key in _URL_FIELDS and isinstance(value, str) else value
        for key, value in members.items()
        if key not in _SECRET_FIELDS
    }


def hide_api_keys(text: str) -> str:
    """Replace API keys in prompt text by a short hash, so that a changed key still shows as a change.

    A password gets no hash, because it could be guessed from one.
    """
    for pattern in _KEYS:
        text = pattern.sub(lambda key: _name_by_hash(key[0]), text)
    if "=" in text:
        text = _QUERY_SECRET.sub(lambda match: match[1] + _name_by_hash(match[2]), text) if "?" in text else text
        if any(sign in text for sign in _SIGNS_OF_PASSWORD):
            text = _CONNECTION_PASSWORD.sub(rf"\1{_HIDDEN}", text)
    return _URL_PASSWORD.sub(rf"\1{_HIDDEN}", _BASIC.sub(_hide_login, text))


def _hide_login(match: re.Match[str]) -> str:
    """HTTP's Basic scheme sends `user:password` in base64. After the word "Basic" in prose, that does not happen."""
    with suppress(ValueError):
        if re.fullmatch(r"[!-~]*:[ -~]*", b64decode(match[1], validate=True).decode()):
            return f"Basic {_HIDDEN}"
    return match[0]


def hide_url_secrets(url: str) -> str:
    """Without user, query, and the parts of its path that look like a token. The route stays readable."""
    try:
        scheme, separator, rest = public_url(url).rpartition("://")
    except ValueError:
        return _HIDDEN
    host, *segments = rest.split("/")
    for index, segment in enumerate(segments):
        names_model = index and segments[index - 1] in ("model", "models")
        if not names_model and (hide_api_keys(segment) != segment or _looks_random(segment)):
            segments[index] = _HIDDEN
    return "/".join([scheme + separator + host, *segments])


def hide_credentials(value: Any) -> Any:
    """A body, a response or any part of one, with every credential in it hidden."""
    return _scrubbed(value, is_content=False)


def to_readable_text(text: str, kind: str) -> str:
    """A block's text, or a setting's, as diffs and snapshots show it."""
    if kind in ("tool", "other", "setting") and text.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            given = json.loads(text)
            scrubbed = hide_credentials(given)
            if kind == "tool":
                return json.dumps(scrubbed, ensure_ascii=False, indent=2)
            if scrubbed != given:
                return json.dumps(scrubbed, ensure_ascii=False, separators=(",", ":"))
    return hide_api_keys(text)


def _name_by_hash(key: str) -> str:
    return f"<credential {xxh3_64_hexdigest(key.encode())[:8]}>"


def _scrubbed(value: Any, *, is_content: bool) -> Any:
    if isinstance(value, str):
        return hide_api_keys(value)
    if isinstance(value, list):
        return [_scrubbed(item, is_content=is_content) for item in value]
    if not isinstance(value, dict):
        return value
    is_content = is_content or bool(_CONTENT_TYPE.fullmatch(str(value.get("type"))))
    members = {}
    for name, member in value.items():
        if is_content or name in _CONTENT_PARTS or _CONTENT_NAME.fullmatch(name):
            members[name] = _scrubbed(member, is_content=True)
        elif _SECRET_NAME.search(name):
            members[name] = _hidden(member)
        elif isinstance(member, str) and "://" in member[:12] and _URL_NAME.search(name):
            members[name] = hide_url_secrets(member)
        else:
            members[name] = _scrubbed(member, is_content=False)
    return members


def _hidden(value: Any) -> Any:
    """No hash takes its place, since a laptop and CI hold different secrets."""
    if isinstance(value, dict):
        return {
            name: hide_api_keys(member) if name in _PUBLIC_NAMES and isinstance(member, str) else _hidden(member)
            for name, member in value.items()
        }
    if isinstance(value, list):
        return [*map(_hidden, value)]
    return _HIDDEN if isinstance(value, str) else value


def _looks_random(segment: str) -> bool:
    words = re.findall(rf"[A-Za-z0-9]{{{_SHORTEST_SECRET},200}}", segment)
    mixed = len(segment) >= 2 * _SHORTEST_SECRET and all(re.search(kind, segment) for kind in ("[a-z]", "[A-Z]", r"\d"))
    return mixed or bool(UUID.search(segment)) or any(map(_SIGN_OF_CHANCE.search, words))
