"""How each family of models counts tokens.

The vocabularies' weights were fitted to o200k_base and to ctok's reconstruction of Claude's, on prose, code and JSON
that are no LLM traffic. Claude's tool preambles and the image formulas are from the providers' guides.
"""

import re
from dataclasses import replace
from functools import lru_cache

from prefix_snapshot._providers.images import Crops, Flat, Patches, Tiles
from prefix_snapshot._providers.tokens import Tokenizer, Vocabulary, byte_classes

_O200K = Vocabulary(byte_classes(1, 1, 3, 1, 1), 0.237, 0.108)
_CLAUDE_3 = Vocabulary(byte_classes(1, 1, 2, 2, 2), 0.25, 0.109)
_CLAUDE_4_7 = Vocabulary(byte_classes(1, 3, 2, 2, 0), 0.256, 0.18)

_CLAUDE = Tokenizer(
    _CLAUDE_3, 4.4, Patches(28, 1568, 1568), 1600, text=0.91, schema=0.96, tool_turn=30, schema_preamble=148
)
_GPT = Tokenizer(_O200K, 4.8, Tiles(85, 170), 800, text=0.96, schema=0.77, tool_turn=6)
_GEMINI = Tokenizer(_O200K, 4.6, Flat(1120), 560, schema=0.85, tool_turn=16)
OTHER = Tokenizer(_O200K, 4.6, Patches(32, 2048, 1536), 800, tool_turn=8, tool_preamble=73)
OTHER_WITH_MARKERS = replace(OTHER, bytes_per_token=4.0)
DEEPSEEK = replace(OTHER, bytes_per_token=4.2, tool_turn=14, tool_preamble=228)
NOVA = replace(OTHER, tool_turn=14, tool_preamble=357)

# With `tool_choice` auto, and with a forced one. A model that is not listed has those of the nearest earlier one.
_CLAUDE_PREAMBLES = {
    "opus": {3: (530, 281), 4: (346, 313), 4.5: (496, 588), 4.7: (675, 804), 4.8: (290, 410), 5: (286, 406)},
    "sonnet": {3: (159, 235), 3.5: (346, 313), 4.5: (496, 588), 5: (354, 474)},
    "haiku": {3: (264, 340), 4.5: (496, 588), 5: (286, 406)},
}
_GPT_IMAGES: dict[str, Patches | Tiles] = {
    r"gpt-4o-mini": Tiles(2833, 5667),
    r"gpt-4\.1-mini": Patches(32, 2048, 6144, 1.62),
    r"gpt-4\.1-nano": Patches(32, 2048, 1536, 2.46),
    r"o4-mini": Patches(32, 2048, 1536, 1.72),
    r"gpt-5-nano": Patches(32, 2048, 1536, 1.5),
    r"gpt-5-mini": Patches(32, 2048, 1536, 1.2),
    r"gpt-5\.[23]": Patches(32, 2048, 6144, 1.2),
    r"gpt-5\.4": Patches(32, 2048, 2500, 1.2),
    r"gpt-(?:5\.[5-9]|[6-9])": Patches(32, 6000, 10000, 1.2),
    r"gpt-5": Tiles(70, 140),
    r"\bo\d": Tiles(75, 150),
}


@lru_cache
def claude(family: str, version: float) -> Tokenizer:
    preambles = _CLAUDE_PREAMBLES.get(family, _CLAUDE_PREAMBLES["opus"])
    auto, forced = preambles[max((since for since in preambles if since <= version), default=3)]
    tokenizer = replace(_CLAUDE, tool_preamble=auto, forced_tool=forced - auto)
    if version < 4.7:
        return tokenizer
    return replace(tokenizer, vocabulary=_CLAUDE_4_7, bytes_per_token=3.3, images=Patches(28, 2576, 4784))


@lru_cache
def gpt(name: str) -> Tokenizer:
    return replace(
        _GPT, images=next((formula for key, formula in _GPT_IMAGES.items() if re.search(key, name)), _GPT.images)
    )


@lru_cache
def gemini(version: float) -> Tokenizer:
    return _GEMINI if version >= 3 else replace(_GEMINI, images=Crops(258) if version == 2 else Flat(258), page=258)
