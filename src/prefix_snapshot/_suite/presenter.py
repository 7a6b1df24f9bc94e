"""Makes findings ready to show: adds source lines and advice that fits, and takes out text that may not be shown."""

import re
from dataclasses import replace
from functools import cache

from prefix_snapshot._core.finding import Edit, Finding, Location
from prefix_snapshot._suite.project_files import ProjectFiles
from prefix_snapshot._text.difference import LIVE_CAUSES
from prefix_snapshot._text.time_words import find_current_time_words

# Each search reads all of the project's source.
_MAX_SEARCHES = 200
_STORE_RULES = ("snapshot-drift", "snapshot-missing")
_MOVE = "Move the value behind the last marker: see prefix_snapshot.layout.with_dynamic_context."
_CLOCK = (
    f"That value is in no source file, so it seems to come from the clock: a new record would go stale too.\n{_MOVE}"
)
_MAYBE_A_SET = "If the order comes from a set, it differs in each process: sort it. --prefix-probe finds out."
_MAYBE_LIVE = "If that value differs between runs, move it behind the last marker."
_LIBRARY = "No file of the project explains this change to a tool. The likely cause is another version of a library."
# Libraries add and drop these members as they turn a function or a class into a schema.
_GENERATED_MEMBERS = frozenset(
    {"$defs", "$ref", "$schema", "additionalProperties", "allOf", "anyOf", "const", "nullable", "strict", "title"}
)
_LOOKS_THE_SAME = {
    "line-ends": "Only the line ends differ: CRLF against LF. After an update, other machines would fail instead.\n"
    "Read the file as text, or pin its line ends in .gitattributes:\n  * text=auto eol=lf",
    "unicode": "The text looks the same, and is in another Unicode normal form (NFC against NFD). Save it as it was.",
}


class FindingPresenter:
    def __init__(self, sources: ProjectFiles, *, shows_text: bool) -> None:
        self._sources = sources
        self._shows_text = shows_text
        self._searches = 0
        self._locate = cache(self._search)

    def present(self, finding: Finding, *, volatile: bool = False) -> Finding:
        """Return a finding as reports show it.

        `volatile` says that its test has a prefix which an update would refuse.
        """
        edits = tuple(map(self._present_edit, finding.edits))
        places = (edit.location for edit in edits if edit.location)
        return replace(
            self.add_advice(finding, volatile) if finding.rule in _STORE_RULES else finding,
            location=next(places, None) or self._locate(finding.needles) or finding.location,
            needles=(),
            excerpt=finding.excerpt if self._shows_text else None,
            edits=edits,
        )

    def present_as_declared(self, finding: Finding) -> Finding:
        """Return the description of a change that was declared, and so is no fault."""
        return replace(self.present(finding), severity="warning", source="", request=None, fix="")

    def _present_edit(self, edit: Edit) -> Edit:
        edit = edit._replace(location=self._locate(edit.needles), needles=(), inserted="", members=())
        return edit if self._shows_text else edit._replace(names="", diff=())

    def add_advice(self, finding: Finding, volatile: bool = False) -> Finding:
        """Say what to do in place of an update, where an update would only put the failure off."""
        if volatile:
            # The finding about the live value has the price.
            return replace(finding, kept=(), lost=(), estimated_tokens_kept=0, estimated_tokens_lost=0)
        changed = (edit for edit in finding.edits if edit.cause in LIVE_CAUSES)
        live = {edit.cause for edit in changed if not self._sources.contains(edit.inserted.strip(".,;:()[]\"' "))}
        if finding.cause in _LOOKS_THE_SAME:
            return replace(finding, fix=f"{_LOOKS_THE_SAME[finding.cause]}\n{finding.fix}".strip())
        readings = (reading for edit in finding.edits for reading in find_current_time_words(edit.inserted))
        if "clock" in live or not all(map(self._sources.contains, readings)):
            return replace(finding, fix=_CLOCK, recurring=True, period="new value")
        if finding.edits and not live and all(map(self._comes_from_library, finding.edits)):
            return replace(finding, fix=f"{_LIBRARY}\n{finding.fix}".strip())
        if finding.cause == "order" and finding.fix:
            return replace(finding, fix=f"{_MAYBE_A_SET}\n{finding.fix}")
        return replace(finding, fix=f"{_MAYBE_LIVE}\n{finding.fix}".strip()) if live else finding

    def _comes_from_library(self, edit: Edit) -> bool:
        def is_absent(text: str) -> bool:
            return "product" not in self._sources.list_roles(text) and "test" not in self._sources.list_roles(text)

        if not edit.members:
            return edit.what.endswith("edited") and not edit.diff
        if _GENERATED_MEMBERS.issuperset(edit.members):
            return all(is_absent(f'"{member}"') and is_absent(f"{member}=") for member in edit.members)
        words = re.findall(r"\w{4,}", edit.inserted)
        return edit.members[0] == "description" and bool(words) and all(map(is_absent, words))

    def _search(self, needles: tuple[str, ...]) -> Location | None:
        self._searches += 1
        return self._sources.locate(needles) if self._searches <= _MAX_SEARCHES else None
