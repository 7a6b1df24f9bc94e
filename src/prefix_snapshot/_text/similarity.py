"""How alike two prompts are."""

from difflib import SequenceMatcher

_SAMPLES = 32
_SAMPLE_LENGTH = 24
_SHORT_TEXT = 300


def estimate_similarity(first: str, second: str) -> float:
    """Roughly how much of each text is in the other. Samples, since prompts can be megabytes long."""
    if max(len(first), len(second)) < _SHORT_TEXT:
        return SequenceMatcher(None, first, second, autojunk=False).ratio()
    return min(_found_in(first, second), _found_in(second, first))


def _found_in(text: str, other: str) -> float:
    stride = max(len(text) - _SAMPLE_LENGTH, 0) / _SAMPLES
    starts = (round(stride * (sample + 0.5)) for sample in range(_SAMPLES))
    return sum(text[start : start + _SAMPLE_LENGTH] in other for start in starts) / _SAMPLES


def are_unrelated(first: str, second: str) -> bool:
    """Whether two system texts belong to different agents, and are not two states of one prompt."""
    if not first or not second:
        return False
    shorter, longer = sorted((first, second), key=len)
    half = len(longer) // 2 + 1
    if shorter.startswith(longer[:half]) or shorter.endswith(longer[-half:]) or shorter.strip() in longer:
        return False
    if len(longer) >= _SHORT_TEXT and _found_in(shorter, longer) >= 0.45:
        return False
    openings = [text[:4000].split()[:200] for text in (first, second)]
    if SequenceMatcher(None, openings[0], openings[1], autojunk=False).ratio() >= 0.5:
        return False
    # A few words, or a script without spaces, are too coarse to compare by words.
    few_words = min(map(len, openings)) < 8
    return not (few_words and estimate_similarity(first[: _SHORT_TEXT - 1], second[: _SHORT_TEXT - 1]) >= 0.7)
