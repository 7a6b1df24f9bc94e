"""The environment variables through which the SDKs of all languages take a base URL."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from prefix_snapshot._proxy.upstream import Upstream, parse_upstream

HOST = "127.0.0.1"


class _Variable(NamedTuple):
    name: str
    default: str
    rivals: tuple[str, ...]
    """Variables of other clients. Those would prefer `name` if it were added, and so go to another server."""


_MAIN_VARIABLES = (
    _Variable("ANTHROPIC_BASE_URL", "https://api.anthropic.com", ("ANTHROPIC_API_BASE", "ANTHROPIC_API_URL")),
    _Variable("OPENAI_BASE_URL", "https://api.openai.com/v1", ("OPENAI_API_BASE", "AZURE_OPENAI_ENDPOINT")),
    _Variable("GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com", ()),
)
# These are redirected only if they are set. Bedrock's is not among them, because its signature covers the host.
_OTHER_VARIABLES = (
    *(rival for variable in _MAIN_VARIABLES for rival in variable.rivals),
    *("ANTHROPIC_FOUNDRY_BASE_URL", "ANTHROPIC_VERTEX_BASE_URL", "AZURE_API_BASE", "GEMINI_API_BASE"),
    *("GOOGLE_VERTEX_BASE_URL", "OPENROUTER_API_BASE", "OPENROUTER_BASE_URL", "DEEPSEEK_API_BASE"),
    *("DEEPSEEK_BASE_URL", "GROQ_BASE_URL", "XAI_API_BASE", "XAI_BASE_URL"),
)
_HTTP_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")


def find_upstreams(environment: Mapping[str, str]) -> dict[str, Upstream | None]:
    """Return the upstream of each variable to redirect. It is None if the variable holds no HTTP URL."""
    names = (*(variable.name for variable in _MAIN_VARIABLES), *_OTHER_VARIABLES)
    urls = {name: url for name in names if (url := environment.get(name, "").strip())}
    defaults = {name: default for name, default, rivals in _MAIN_VARIABLES if urls.keys().isdisjoint(rivals)}
    return {name: parse_upstream(url, environment) for name, url in (defaults | urls).items()}


def list_unset_variables(environment: Mapping[str, str]) -> list[str]:
    """Return a note for each provider whose own SDK does not come through the proxy."""
    redirected = find_upstreams(environment)
    return [
        f"{name} was left unset, because {rival} is set. Set it too if the command uses both"
        for name, _, rivals in _MAIN_VARIABLES
        for rival in rivals
        if rival in redirected and name not in redirected
    ]


def point_at_proxy(environment: Mapping[str, str], add_route: Callable[[Upstream], str]) -> dict[str, str]:
    """Return the variables to set. `add_route` gives the proxy's URL for an upstream."""
    variables = {name: add_route(upstream) for name, upstream in find_upstreams(environment).items() if upstream}
    # The proxy of the user's network cannot reach this machine's loopback address.
    exempt = environment.get("no_proxy") or environment.get("NO_PROXY")
    if exempt != "*" and any(name.lower() in _HTTP_PROXY_VARIABLES for name in environment):
        variables |= dict.fromkeys(("no_proxy", "NO_PROXY"), f"{exempt},{HOST}" if exempt else HOST)
    return variables
