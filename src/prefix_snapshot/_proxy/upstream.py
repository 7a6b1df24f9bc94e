"""The server behind a base URL, and the URL that a call through the proxy would have had without the proxy."""

import re
from base64 import b64encode
from collections.abc import Mapping
from typing import NamedTuple
from urllib import request as urllib_request
from urllib.parse import unquote, urlsplit

from prefix_snapshot._core.exchange import public_url
from prefix_snapshot._offline.routes import is_local

_ENDING = re.compile(r"(?:/v\d\w*)?/?$")
_DOUBLED_VERSION = re.compile(r"\A(/v\d\w*)/+v\d\w*(?=/)")
_HAS_OWN_ROOT = re.compile(r"/*(?:v\d|api/|upload/|download/|\?|$)")
_VERSIONS_BY_PROVIDER = {
    "https://api.anthropic.com": "/v1",
    "https://api.openai.com": "/v1",
    "https://generativelanguage.googleapis.com": "/v1beta",
}


class Upstream(NamedTuple):
    root: str
    """The base URL without its credentials, its query and its `ending`."""
    ending: str
    """A version such as "/v1", and a last slash. The proxy's URL ends alike, since some clients look for it."""
    query: str
    authorization: str | None
    """The header for a user and a password in the base URL."""
    http_proxy: str | None
    """The proxy of the user's network, if the way to the upstream leads through one."""

    def restore_url(self, target: str) -> str:
        """Return the URL for a path and a query below the root. Clients disagree on who supplies the version."""
        target = _DOUBLED_VERSION.sub(r"\1", target)
        version = "" if _HAS_OWN_ROOT.match(target) else _VERSIONS_BY_PROVIDER.get(self.root, "")
        query = self.query and ("&" if "?" in target else "?") + self.query
        return self.root + version + target + query


def parse_upstream(url: str, environment: Mapping[str, str]) -> Upstream | None:
    """Return None unless `url` is an HTTP or HTTPS URL."""
    try:
        parts = urlsplit(url := url.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            return None
    except ValueError:
        return None
    base = public_url(url)
    ending = next(_ENDING.finditer(parts.path))[0]
    login = b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode()).decode()
    authorization = f"Basic {login}" if parts.username else None
    http_proxy = _find_http_proxy(parts.scheme, parts.hostname, environment)
    return Upstream(base.removesuffix(ending), ending, parts.query, authorization, http_proxy)


def _find_http_proxy(scheme: str, host: str, environment: Mapping[str, str]) -> str | None:
    def read(kind: str) -> str:
        return environment.get(f"{kind}_proxy") or environment.get(f"{kind}_proxy".upper(), "")

    proxy = read(scheme) or read("all")
    is_exempt = urllib_request.proxy_bypass_environment(host, {"no": read("no")})  # type: ignore[attr-defined]
    if not proxy or is_exempt or is_local(host):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
