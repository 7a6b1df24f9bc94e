"""The hash recipe: turns a request's blocks into the form that is the same in every run, and on every machine."""

import re
from collections.abc import Callable, Iterator, Sequence, Set
from itertools import tee
from typing import Literal, NamedTuple

from xxhash import xxh3_64_digest

from prefix_snapshot._prefix.local_values import LocalValueFinder, list_live_values, put_placeholders
from prefix_snapshot._prefix.prefix import FILLED_IN, MASKED, SETTING, LocalValue, Prefix, PrefixEntry, text_digest
from prefix_snapshot._prefix.stored_forms import list_other_forms
from prefix_snapshot._providers.blocks import Block
from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._text import to_utf8
from prefix_snapshot._text.credentials import to_readable_text
from prefix_snapshot._text.secrets import hide_secrets, hide_stand_ins_too

# A mock that was formatted into a prompt shows its address. Production has no mocks.
_MOCK_ID = re.compile(r"(<\w*Mock (?:\w+='[^']*' ){0,2}id=')\d+")
_MAX_REMEMBERED_PREFIXES = 512

Section = Literal["static", "lead-in", "turn"]
KeepSpelledOut = Callable[[tuple[str, ...]], list[str]]
"""Returns the texts with `FILLED_IN` in place of the words that no file of the product spells out."""
_Forms = Iterator[tuple[str, Sequence[LocalValue]]]


class BlockPart(NamedTuple):
    """What is stored of a block that is not stored whole."""

    label: str
    text: str
    digest: bytes
    markers: tuple[str, ...] = ()
    kind: str = "text"


def make_part(block: Block | BlockPart, text: str, markers: tuple[str, ...] = ()) -> BlockPart:
    return BlockPart(block.label, text, xxh3_64_digest(to_utf8(f"{block.label}\n{text}")), markers)


class _StoredForm(NamedTuple):
    text: str
    digest: str
    literal: str
    local_values: tuple[LocalValue, ...]


class Recipe:
    """Remembers its results, because most tests of a suite send the same few prefixes.

    Without a `finder`, as in a log, a static prefix gets no placeholders.
    """

    def __init__(
        self,
        masks: Sequence[re.Pattern[str]] = (),
        finder: LocalValueFinder | None = None,
        keep_spelled_out: KeepSpelledOut | None = None,
    ) -> None:
        self._masks, self.finder = masks, finder
        self.keep_spelled_out = keep_spelled_out or (lambda texts: [FILLED_IN] * len(texts))
        self._forms: dict[tuple[bytes, Section], _StoredForm] = {}
        self._turns: dict[bytes, str] = {}
        self._prefixes: dict[object, Prefix] = {}
        self._recorded_digests: Set[str] = frozenset()
        self._is_record_older = False
        self._listed_forms: dict[object, _Forms] = {}

    def adapt_to(self, recorded_digests: Set[str], *, is_older: bool) -> "Recipe":
        """Return a recipe that gives each text the form in which a record holds it, if the record holds it at all."""
        adapted = Recipe(self._masks, self.finder, self.keep_spelled_out)
        adapted._recorded_digests, adapted._is_record_older = recorded_digests, is_older
        adapted._listed_forms = self._listed_forms
        return adapted

    def static(self, request: SimulatedRequest) -> Prefix | None:
        """Return the request's static prefix, or None if the request is not cached."""
        prompt, static = request.prompt, request.static
        if not static.key:
            return None
        settings = _list_stored_settings(prompt) if prompt.settings else []
        markers = [(end, prompt.blocks[end - 1].markers) for end in prompt.marker_positions if end <= static.end]
        key = (prompt.model, prompt.approximate, static.key, *settings, *markers)
        if prefix := self._prefixes.get(key):
            return prefix
        entries = self._make_entries(prompt, static.blocks(prompt), "static", 0)
        for name, value in settings:
            text, digest, literal, values = self._choose_form(value, "setting", "static", text_digest)
            entries.append(PrefixEntry(SETTING + name, digest, (), text, name, 0, literal, values))
        return self._remember(key, Prefix("static", self.masked(prompt.model), tuple(entries), prompt.approximate))

    def lead_in(self, prompt: Prompt, blocks: Sequence[Block | BlockPart], start: int) -> Prefix:
        """`start` is the position of the first of the blocks."""
        key = (prompt.approximate, *((block.digest, block.markers) for block in blocks))
        if prefix := self._prefixes.get(key):
            return prefix
        entries = self._make_entries(prompt, blocks, "lead-in", start)
        return self._remember(key, Prefix("lead-in", "", tuple(entries), prompt.approximate))

    def turn(self, block: Block | BlockPart) -> str:
        """Return the digest under which a record lists one of a test's own turns."""
        if block.digest not in self._turns:
            form = self._choose_form(block.text, block.kind, "turn", lambda text: text_digest(f"{block.label}\n{text}"))
            self._turns[block.digest] = form.digest
        return self._turns[block.digest]

    def masked(self, text: str) -> str:
        for mask in self._masks:
            text = mask.sub(MASKED, text)
        return _MOCK_ID.sub(rf"\1{MASKED}", text) if "Mock " in text else text

    def _make_entries(
        self, prompt: Prompt, blocks: Sequence[Block | BlockPart], section: Section, start: int
    ) -> list[PrefixEntry]:
        entries = []
        for index, block in enumerate(blocks, start):
            if (block.digest, section) not in self._forms:
                self._forms[block.digest, section] = self._choose_form(block.text, block.kind, section, text_digest)
            text, digest, literal, values = self._forms[block.digest, section]
            tokens = prompt.tokens_before(index + 1) - prompt.tokens_before(index)
            entries.append(
                PrefixEntry(block.label, digest, block.markers, text, prompt.path(index), tokens, literal, values)
            )
        return entries

    def _choose_form(self, raw: str, kind: str, section: Section, digest_of: Callable[[str], str]) -> _StoredForm:
        listed = self._list_forms(raw, kind, section)
        if self._recorded_digests and section != "turn":
            # An edited prompt differs from the record of every test that sends it, and is searched only once.
            key = raw, kind, section, self._is_record_older
            self._listed_forms[key], listed = tee(self._listed_forms.get(key, listed))
        forms = (
            _StoredForm(text := put_placeholders(literal, values), digest_of(text), literal, tuple(values))
            for literal, values in listed
        )
        usual = next(forms)
        if not self._recorded_digests or usual.digest in self._recorded_digests:
            return usual
        return next((form for form in forms if form.digest in self._recorded_digests), usual)

    def _list_forms(self, raw: str, kind: str, section: Section) -> _Forms:
        """Yield the text with the values that get placeholders: first as it is stored today, then as a record may."""
        seen = set()
        for hide in hide_secrets, hide_stand_ins_too, str:
            if (hidden := hide(raw)) in seen:
                continue
            seen.add(hidden)
            literal = self.masked(to_readable_text(hidden, kind))
            values = [] if kind == "media" else self._find_values(literal, section)
            yield literal, values
            if self.finder and kind != "media":
                older = list_live_values(literal) if section != "static" and self._is_record_older else []
                for others in list_other_forms(literal, values, self.finder.find_lookalikes(literal), older):
                    yield literal, others

    def _find_values(self, text: str, section: Section) -> list[LocalValue]:
        """In a static prefix, an id or a time is the bug, so it stays. In messages it is usual, and is left out."""
        if section == "static":
            return self.finder.find(text) if self.finder else []
        if not self.finder:
            return list_live_values(text)
        values = self.finder.find_in_messages(text)
        spelled_out = set(self.finder.list_spelled_out(text, values) if section == "lead-in" else ())
        return [value for value in values if value not in spelled_out]

    def _remember(self, key: object, prefix: Prefix) -> Prefix:
        if len(self._prefixes) > _MAX_REMEMBERED_PREFIXES:
            self._prefixes.clear()
            self._forms.clear()
        self._prefixes[key] = prefix
        return prefix


def _list_stored_settings(prompt: Prompt) -> list[tuple[str, str]]:
    return sorted((name, setting.value) for name, setting in prompt.settings.items() if setting.in_snapshot)
