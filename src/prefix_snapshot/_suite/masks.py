"""Live values in a prefix that a test cannot avoid, and the `prefix_mask` lines that leave them out."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import gettempdir

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._prefix.observation import Observation
from prefix_snapshot._prefix.prefix import Prefix, text_digest
from prefix_snapshot._report.ini_advice import format_ini_setting
from prefix_snapshot._rules.catalog import make_finding
from prefix_snapshot._rules.clock import find_live_value
from prefix_snapshot._suite.project import Project
from prefix_snapshot._text.difference import describe_value
from prefix_snapshot._text.live_values import find_value_at

_PATH_REST = r"[\w./\\~:-]*"
_SHAPES = {"path": r"[\w./\\~:-]+", "id": r"[\w-]+"}
_LABEL = re.compile(r"[ -~]{1,16}\Z")
_MOST_MASKS = 5
# One line then serves every test that uses `tmp_path`.
_PYTEST_FOLDER = "pytest-of-"
_PYTEST_PATHS = rf"(?<![\w./\\~:-]){_PATH_REST}{_PYTEST_FOLDER}{_PATH_REST}"


class MaskAdvisor:
    def __init__(self, project: Project) -> None:
        self._project = project
        folders = {"the project's folder": project.settings.root, "the home folder": Path.home()}
        patterns = {what: re.escape(str(path)) for what, path in folders.items() if len(path.parts) > 1}
        patterns["a temporary folder"] = re.escape(str(Path(gettempdir(), "tmp"))) + r"\w{8}"
        self._folders = {what: re.compile(rf"{each}(?![\w-]){_PATH_REST}") for what, each in patterns.items()}
        self._paths: dict[str, list[Finding]] = {}

    def find_machine_paths(self, observation: Observation) -> Iterator[Finding]:
        """A prompt built above the wire often names the working directory, and would drift on the next machine."""
        for digest, prefix in observation.prefixes.items():
            if prefix.kind == "static":
                if digest not in self._paths:
                    self._paths[digest] = [*self._paths_in(prefix)][:1]
                request = observation.places[digest].request
                yield from (replace(found, request=request.number) for found in self._paths[digest])

    def add_mask_advice(self, found: Finding, observation: Observation, above_the_wire: bool) -> Finding:
        """Adds the masks. On the wire only for a path: a clock or an id there is the bug itself."""
        if found.cause not in ("clock", "id", "path") or found.rule not in ("volatile-prefix", "snapshot-drift"):
            return found
        for digest, prefix in observation.prefixes.items():
            request = observation.places[digest].request
            if request.number == found.request and (above_the_wire or found.cause == "path"):
                masks = [*dict.fromkeys([*self._at_finding(found, prefix), *self._all_in(prefix, request.sent_at)])]
                if masks:
                    return replace(found, fix=self._with_masks(found, masks[:_MOST_MASKS]))
        return found

    def _with_masks(self, found: Finding, masks: list[str]) -> str:
        """A mask hides a clock from us and not from the provider, so there the real fix comes first."""
        file = self._project.settings.config_file
        lines = format_ini_setting(file, "prefix_mask", masks)
        if found.cause == "path":
            lines = [f"To leave the value out of the snapshot, add to {file}:", *lines, found.fix]
        else:
            lines = [found.fix, f"If production does not cache this value, add to {file}:", *lines]
        return "\n".join(lines).strip()

    def _paths_in(self, prefix: Prefix) -> Iterator[Finding]:
        for entry in prefix.entries:
            for what, (start, end) in self._folders_in(entry.text or ""):
                yield make_finding(
                    "volatile-prefix",
                    f"the static prefix holds the path of {what}, so its snapshot will drift on another machine",
                    severity="warning",
                    fix="",
                    path=entry.path,
                    cause="path",
                    model=prefix.model or None,
                    group=text_digest(what),
                    **describe_value(entry.text or "", start, end),
                )

    def _folders_in(self, text: str) -> Iterator[tuple[str, tuple[int, int]]]:
        for what, pattern in self._folders.items():
            for match in pattern.finditer(text):
                is_whole = not re.match(r"[\w.]", text[match.start() - 1 : match.start()])
                if is_whole and not self._project.sources.contains(_label(text, match.start()) + match[0]):
                    yield what, match.span()

    def _at_finding(self, found: Finding, prefix: Prefix) -> Iterator[str]:
        for entry in prefix.entries:
            lines = (entry.text or "").split("\n")
            if entry.path == found.path and found.line and found.column and found.line <= len(lines):
                line = lines[found.line - 1]
                if value := find_value_at(line, found.column - 1):
                    yield self._mask(line, *value)

    def _all_in(self, prefix: Prefix, sent_at: float | None) -> Iterator[str]:
        """So that one edit of the configuration is enough."""
        for entry in prefix.entries:
            text = entry.text or ""
            yield from (self._mask(text, "path", *span) for _, span in self._folders_in(text))
            for _ in range(_MOST_MASKS if sent_at else 0):
                if not (
                    live := find_live_value([replace(entry, text=text)], sent_at or 0, self._project.sources.contains)
                ):
                    break
                yield self._mask(entry.text or "", live.cause, live.start, live.end)
                text = text[: live.start] + " " * (live.end - live.start) + text[live.end :]

    def _mask(self, text: str, kind: str, start: int, end: int) -> str:
        if kind == "clock":
            return re.sub(r"\d+|[A-Za-z]+|.", _shape, text[start:end])
        if _PYTEST_FOLDER in text[start:end]:
            return _PYTEST_PATHS
        label = _label(text, start) if self._project.settings.config.store_text else ""
        if label.strip():
            return f"(?<={_escaped(label)}){_SHAPES[kind]}"
        return rf"(?<![\w:/.])(?:~?/|[A-Z]:\\){_SHAPES[kind]}" if kind == "path" else rf"[\w-]{{{end - start}}}\b"


def _label(text: str, start: int) -> str:
    """The words ahead of a value, as far as they are not values themselves."""
    match = _LABEL.search(text, max(start - 16, 0), start)
    return re.split(r"\S*[\d/\\]\w*", match[0])[-1] if match else ""


def _shape(match: re.Match[str]) -> str:
    piece, is_offset = match[0], match.end() >= len(match.string) - 5 and ":" in match.string[: match.start()]
    if piece.isdigit():
        is_fraction = match.string[match.start() - 1 : match.start()] == "." and len(piece) != 4
        return rf"\d{{{len(piece)}}}" if len(piece) > 2 and not is_fraction else r"\d+"
    if piece.isalpha():
        return "[A-Za-z]+"
    return "[+-]" if piece in "+-" and is_offset else _escaped(piece)


def _escaped(text: str) -> str:
    return re.sub(r"[][\\.^$*+?{}|()]", r"\\\g<0>", text)
