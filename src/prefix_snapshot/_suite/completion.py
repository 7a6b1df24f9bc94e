"""Makes findings ready to show: adds source lines and advice that fits, and takes out text that may not be shown."""

from dataclasses import replace
from functools import cache

from prefix_snapshot._core.finding import Edit, Finding, Location
from prefix_snapshot._suite.sources import Sources
from prefix_snapshot._text.difference import LIVE_CAUSES

# Each search reads all of the project's source.
_SEARCHES = 200
_MOVE = "Move the value behind the last marker: see prefix_snapshot.layout.with_dynamic_context."
_CLOCK = f"That value is in no source file, so it comes from the clock, and a new record would go stale too.\n{_MOVE}"
_MAYBE_LIVE = "If that value differs between runs, move it behind the last marker, or match it with prefix_mask."
_VOLATILE = "Fix volatile-prefix first: a prefix with a live value in it cannot be recorded."


class Completion:
    def __init__(self, sources: Sources, *, shows_text: bool) -> None:
        self._sources = sources
        self._shows_text = shows_text
        self._searches = 0
        self._locate = cache(self._search)

    def completed(self, finding: Finding, *, volatile: bool = False) -> Finding:
        """`volatile` says that its test has a prefix which an update would refuse."""
        edits = tuple(map(self._edit, finding.edits))
        places = (edit.location for edit in edits if edit.location)
        finding = replace(
            finding,
            location=next(places, None) or self._locate(finding.needles) or finding.location,
            needles=(),
            excerpt=finding.excerpt if self._shows_text else None,
            edits=edits,
            fix=self._advice(finding),
        )
        if finding.rule not in ("snapshot-drift", "snapshot-missing") or not (volatile or finding.fix == _CLOCK):
            return finding
        if volatile:
            # The price is that of the other finding.
            unpriced = replace(finding, kept=(), lost=(), estimated_tokens_kept=0, estimated_tokens_lost=0)
            return replace(unpriced, fix=_VOLATILE)
        return replace(finding, period="change of the value")

    def as_declared(self, finding: Finding) -> Finding:
        """The account alone, of a change that is no fault."""
        return replace(self.completed(finding), severity="warning", source="", request=None, fix="")

    def _edit(self, edit: Edit) -> Edit:
        edit = edit._replace(location=self._locate(edit.needles), needles=(), inserted="")
        return edit if self._shows_text else edit._replace(names="", diff=())

    def _advice(self, finding: Finding) -> str:
        changed = (edit for edit in finding.edits if edit.cause in LIVE_CAUSES and finding.rule == "snapshot-drift")
        live = {edit.cause for edit in changed if not self._sources.hold(edit.inserted.strip(".,;:()[]\"' "))}
        return _CLOCK if "clock" in live else f"{_MAYBE_LIVE}\n{finding.fix}" if live else finding.fix

    def _search(self, needles: tuple[str, ...]) -> Location | None:
        self._searches += 1
        return self._sources.locate(needles) if self._searches <= _SEARCHES else None
