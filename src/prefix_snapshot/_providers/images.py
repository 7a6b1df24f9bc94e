"""What an image costs in tokens, by the formulas in each provider's vision guide."""

from math import ceil
from typing import NamedTuple

from prefix_snapshot._providers.media import Media

_LOW_DETAIL_EDGE = 512
_HIGH_DETAIL_PATCHES = 2500


class Patches(NamedTuple):
    """Claude, and GPT's newer and smaller models: a grid of squares, on an image that is shrunk to fit a budget."""

    side: int
    longest_edge: int
    budget: int
    multiplier: float = 1

    def tokens(self, image: Media) -> float:
        edge = _LOW_DETAIL_EDGE if image.detail == "low" and self.longest_edge > 2048 else self.longest_edge
        budget = min(self.budget, _HIGH_DETAIL_PATCHES) if image.detail == "high" else self.budget
        scale = min(1, edge / max(image.width, image.height)) / self.side
        return min(ceil(image.width * scale) * ceil(image.height * scale), budget) * self.multiplier


class Tiles(NamedTuple):
    """The other GPT models: squares of 512 pixels, on an image that is shrunk to 2,048 by 768."""

    base: int
    tile: int

    def tokens(self, image: Media) -> float:
        short, long = sorted((image.width, image.height))
        scale = min(1, 2048 / long, 768 / short) / 512
        return self.base + (0 if image.detail == "low" else self.tile * ceil(short * scale) * ceil(long * scale))


class Crops(NamedTuple):
    """Gemini 2.0: squares of two thirds of the shorter side, unless the image is small."""

    tokens_each: int

    def tokens(self, image: Media) -> float:
        short, long = sorted((image.width, image.height))
        return self.tokens_each * (1 if long <= 384 else 2 * ceil(1.5 * long / short))


class Flat(NamedTuple):
    """Gemini's other models."""

    tokens_each: int

    def tokens(self, image: Media) -> float:
        return self.tokens_each
