"""An agent is the requests that share one template: its tools and system text, but for order and parts that vary."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._text import to_utf8

_SENTENCE_END = re.compile(r"\n|(?<=[.!?。]) ")
_WITHOUT_DIGITS = str.maketrans("", "", "0123456789")
_REMEMBERED = 256


class AgentTemplate(NamedTuple):
    model: str
    wire_format: str
    tools: frozenset[str]
    sentences: dict[int, int]
    """The length of each sentence of the system text, by its hash. Digits are left out, since most values have some."""

    def measure_likeness(self, other: "AgentTemplate") -> float:
        """Return a share up to 1, or 0 for another agent."""
        if (self.model, self.wire_format) != (other.model, other.wire_format):
            return 0
        all_tools = len(self.tools | other.tools)
        tools = len(self.tools & other.tools) / all_tools if all_tools else 1
        shorter, longer = sorted(sum(template.sentences.values()) for template in (self, other))
        shared = sum(map(self.sentences.__getitem__, self.sentences.keys() & other.sentences.keys()))
        # Documents or a memory may make up much of one request's text, and little of the next one's.
        is_alike = tools >= 0.5 and 2 * shared >= shorter and 5 * shared >= longer
        return (tools + (shared / longer if longer else 1)) / 2 if is_alike else 0


class AgentFinder:
    def __init__(self, templates: Sequence[AgentTemplate] = ()) -> None:
        self.templates = list(templates)
        self._by_prefix: dict[tuple[str, bytes], int | None] = {}

    def find(self, prompt: Prompt) -> int | None:
        """Return the number of the request's agent, or None if it is of none that is known."""
        key = prompt.model, prompt.digests_between(0, prompt.messages_start)
        if key not in self._by_prefix:
            if len(self._by_prefix) > 16 * _REMEMBERED:
                self._by_prefix.clear()
            own = _read_template(prompt)
            likeness = [template.measure_likeness(own) for template in self.templates]
            self._by_prefix[key] = likeness.index(max(likeness)) if any(likeness) else None
        return self._by_prefix[key]

    def add(self, prompt: Prompt) -> int:
        self.templates.append(_read_template(prompt))
        self._by_prefix.clear()
        return len(self.templates) - 1


def _read_template(prompt: Prompt) -> AgentTemplate:
    sentences: dict[int, int] = {}
    for block in prompt.blocks[prompt.system_start : prompt.messages_start]:
        sentences |= _hash_sentences(block.text.translate(_WITHOUT_DIGITS))
    tools = frozenset(_name_tool(block.text) for block in prompt.blocks[: prompt.system_start])
    return AgentTemplate(prompt.model, prompt.wire_format, tools, sentences)


@lru_cache(maxsize=_REMEMBERED)
def _hash_sentences(text: str) -> dict[int, int]:
    return {xxh3_64_intdigest(to_utf8(sentence)): len(sentence) for sentence in _SENTENCE_END.split(text)}


@lru_cache(maxsize=4 * _REMEMBERED)
def _name_tool(definition: str) -> str:
    """A hosted tool has only a type."""
    names = re.findall(r'"name":"([^"]*)"', definition) or re.findall(r'"type":"([^"]*)"', definition)
    return str(names[-1]) if names else ""
