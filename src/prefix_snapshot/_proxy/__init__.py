"""A proxy on loopback, through which the LLM calls of another process become exchanges."""

from prefix_snapshot._core.errors import require_extra


def require_proxy_extra(purpose: str) -> None:
    for module in "aiohttp", "cramjam":
        require_extra(module, "proxy", purpose)
