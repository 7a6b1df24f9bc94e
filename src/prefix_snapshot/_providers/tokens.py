"""Token estimates. A text is measured by its length, and by how often its bytes change class."""

import re
import string
from array import array
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from prefix_snapshot._providers.blocks import Block
from prefix_snapshot._providers.images import Crops, Flat, Patches, Tiles
from prefix_snapshot._providers.media import Media
from prefix_snapshot._providers.settings import Setting
from prefix_snapshot._text import to_utf8

# A letter of two bytes counts as lower case. The first byte of a longer one is in no class, so each is a word.
_LOWER_CASE = string.ascii_lowercase.encode() + bytes(range(0x80, 0xE0))
_CLASSES = (_LOWER_CASE, *map(str.encode, (string.ascii_uppercase, string.digits, string.punctuation, "\n\t")))
_SAMPLES, _SAMPLE_BYTES = 32, 128
# Changes of class for each byte. In a test, filler such as `"x" * 5000` stands for prose.
_FILLER, _PROSE = 0.02, 0.45
_SCHEMA_SETTINGS = ("response_format", "text.format", "output_config.format", "outputConfig.textFormat")
_CHOICE_SETTINGS = ("tool_choice", "toolConfig.toolChoice")
# Anthropic supplies the schemas of these tools, and a system text for the computer.
_BUILT_IN_TOKENS = {"bash": 245, "text_editor": 700, "computer": 735 + 480}
_BUILT_IN = re.compile(f'"type":"({"|".join(_BUILT_IN_TOKENS)})_20')


class Vocabulary(NamedTuple):
    classes: bytes
    """A table that maps each byte to bits that only its class has.

    A class has more bits if a run of it takes more tokens.
    """
    per_change: float
    per_byte: float

    def tokens(self, text: str) -> float:
        sample = data = to_utf8(text)
        if len(data) > 2 * _SAMPLES * _SAMPLE_BYTES:
            starts = range(0, len(data), len(data) // _SAMPLES)
            sample = b"".join([data[start : start + _SAMPLE_BYTES] for start in starts])
        # Against itself shifted by a byte, the text differs wherever a run begins or ends.
        bits = int.from_bytes(sample.translate(self.classes), "little")
        changes = (bits ^ bits >> 8).bit_count() / (len(sample) or 1)
        return len(data) * (self.per_byte + self.per_change * (changes if changes > _FILLER else _PROSE))


def byte_classes(*weights: int) -> bytes:
    """Return a `Vocabulary.classes` table.

    The weights are those of lower case, upper case, digits, punctuation and line ends. They share a byte's eight bits.
    """
    table = bytearray(256)
    for members, weight, shift in zip(_CLASSES, weights, accumulate(weights, initial=0), strict=False):
        for byte in members:
            table[byte] = (2**weight - 1) << shift
    return bytes(table)


@dataclass(frozen=True, eq=False)
class Tokenizer:
    """How a family of models counts a prompt. `benchmarks/accuracy.py` fits the fields from `text` to `tool_turn`."""

    vocabulary: Vocabulary
    bytes_per_token: float
    """Used where only a text's length is known."""
    images: Patches | Tiles | Crops | Flat
    page: int
    """The tokens for one page of a PDF."""
    text: float = 1
    schema: float = 1
    """`text` and `schema` multiply the vocabulary's count. Providers render schemas more or less tersely than JSON."""
    framing: float = 3
    """The tokens around each block."""
    tool_turn: float = 0
    """The further tokens around a tool call or a tool result."""
    tool_preamble: float = 0
    """The provider's own system text, when there are tools."""
    forced_tool: float = 0
    """The tokens that the tool preamble grows by when the model must call a tool."""
    schema_preamble: float = 0

    def totals(self, blocks: list[Block], settings: Mapping[str, Setting]) -> "array[int]":
        """Return the tokens before each position."""
        counts = [block.tokens if block.counted_by is self else self.count(block) for block in blocks]
        totals = array("q", [*accumulate(counts, initial=self.preamble(blocks, settings))])
        totals[0] = 0
        return totals

    def preamble(self, blocks: list[Block], settings: Mapping[str, Setting]) -> int:
        has_tools = bool(blocks) and blocks[0].kind == "tool"
        tokens = self.tool_preamble * has_tools
        for name, setting in settings.items():
            if name in _SCHEMA_SETTINGS and "schema" in setting.value:
                tokens += self.schema_preamble + self.schema * _count_cached(self.vocabulary, setting.value)
            elif name in _CHOICE_SETTINGS and "none" not in setting.value and "auto" not in setting.value:
                tokens += self.forced_tool * has_tools
        return round(tokens)

    def count(self, block: Block) -> int:
        """Return a block's tokens, and remember them in the block."""
        kind = block.kind
        tokens = self.framing + self.tool_turn * (kind == "call" or kind == "result")
        if kind != "media":
            tokens += (self.schema if kind == "tool" else self.text) * self.vocabulary.tokens(block.text)
        if kind == "tool" and (built_in := _BUILT_IN.search(block.text, 0, 200)):
            tokens += _BUILT_IN_TOKENS[built_in[1]]
        if block.media:
            tokens += sum(map(self._count_media, block.media))
        elif kind == "media":
            tokens += self._count_media(Media())
        block.tokens, block.counted_by = round(tokens), self
        return block.tokens

    def _count_media(self, media: Media) -> float:
        if media.kind == "text":
            return self.text * self.vocabulary.tokens(media.text)
        return self.images.tokens(media) if media.kind == "image" else self.page * media.pages


_count_cached = lru_cache(maxsize=64)(Vocabulary.tokens)
