"""Markers that the API would refuse with a 400, which a mock accepts."""

from prefix_snapshot._cache.breakpoints import MARKER_LIMIT, automatic_position, takes_marker
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._providers.models import Scheme
from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._rules.catalog import finding

_Markers = list[tuple[int, str]]
"""The block and the TTL of each."""


def rejections(prompt: Prompt) -> list[Finding]:
    if prompt.limits.scheme is Scheme.MARKERS:
        markers = _markers(prompt)
        return [*_too_many(prompt, markers), *_ttl_order(prompt, markers), *_misplaced(prompt, markers)]
    return _before_openai_markers(prompt)


def _markers(prompt: Prompt) -> _Markers:
    return [(end - 1, ttl) for end in prompt.marked for ttl in prompt.blocks[end - 1].markers]


def _too_many(prompt: Prompt, markers: _Markers) -> list[Finding]:
    if len(markers) + bool(prompt.automatic) <= MARKER_LIMIT:
        return []
    automatic = " and a top-level cache_control" if prompt.automatic else ""
    message = f"{len(markers)} markers{automatic}, but the limit is {MARKER_LIMIT} in all"
    return [finding("too-many-breakpoints", message, path=prompt.path(markers[-1][0]))]


def _ttl_order(prompt: Prompt, markers: _Markers) -> list[Finding]:
    if prompt.automatic:
        markers = [*markers, (automatic_position(prompt) - 1, prompt.automatic)]
    short = None
    for index, ttl in markers:
        if short is None and ttl == "5m":
            short = index
        elif short is not None and ttl == "1h":
            message = f"a 1h marker comes after the 5m marker on {prompt.path(short)}"
            return [finding("ttl-order", message, path=prompt.path(index))]
    return []


def _misplaced(prompt: Prompt, markers: _Markers) -> list[Finding]:
    problems = list(prompt.rejected_markers)
    for index, ttl in markers:
        block = prompt.blocks[index]
        if not takes_marker(block):
            what = "thinking" if block.kind == "thinking" else "empty text"
            problems.append((prompt.path(index), f"{what} takes no marker"))
        elif ttl not in ("5m", "1h", "30m", "12h"):  # gateways convert OpenAI's two
            problems.append((prompt.path(index), "the marker's ttl is neither 5m nor 1h"))
        elif prompt.automatic not in (None, ttl) and index + 1 == automatic_position(prompt):
            problems.append((prompt.path(index), "the last block's marker and the top-level one differ in ttl"))
    return [finding("invalid-breakpoint", reason, path=path) for path, reason in problems]


def _before_openai_markers(prompt: Prompt) -> list[Finding]:
    if prompt.limits.provider != "openai" or prompt.limits.scheme is Scheme.MESSAGE_ENDS:
        return []
    # A warning, since users report this refusal but OpenAI does not document it.
    message = "models before GPT-5.6 are reported to refuse prompt_cache_breakpoint"
    paths = [prompt.path(index) for index, ttl in _markers(prompt) if ttl in ("30m", "12h")]
    return [finding("invalid-breakpoint", message, path=path, severity="warning") for path in paths[:1]]
