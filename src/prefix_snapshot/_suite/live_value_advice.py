"""What only a test run can say about a prefix's live values: where a test has pinned one, and where to cut it off."""

import re
from collections.abc import Iterator
from dataclasses import replace

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._prefix.observation import Observation
from prefix_snapshot._prefix.prefix import Prefix, text_digest
from prefix_snapshot._prefix.surroundings import PYTEST_FOLDER
from prefix_snapshot._report.ini_advice import format_ini_setting
from prefix_snapshot._rules.catalog import make_finding
from prefix_snapshot._rules.clock import list_clock_values
from prefix_snapshot._suite.project import Project
from prefix_snapshot._text.difference import describe_value

_DATE_WITH_TIME = re.compile(r"(?=.*\d{4}).*\d:\d\d")
_LABEL = re.compile(r"[^\d/\\<]{0,40}")
_PINNED = "If production puts the real time here, move it behind the last marker."
_TMP_PATH_NOTE = "a static prefix holds pytest's temporary folder, which is stored as a placeholder"


class LiveValueAdvisor:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._pinned_times: dict[str, Finding | None] = {}

    def find_pinned_times(self, observation: Observation) -> Iterator[Finding]:
        """A fixture that pins the clock hides a timestamp that production puts into the prefix."""
        for digest, prefix in observation.prefixes.items():
            if digest not in self._pinned_times:
                self._pinned_times[digest] = self._find_pinned_time(prefix) if prefix.kind == "static" else None
            if finding := self._pinned_times[digest]:
                yield replace(finding, request=observation.places[digest].request.number)

    def list_notes(self, observation: Observation) -> set[str]:
        entries = (
            entry for prefix in observation.prefixes.values() if prefix.kind == "static" for entry in prefix.entries
        )
        has_tmp_path = any(value.kind == PYTEST_FOLDER for entry in entries for value in entry.local_values)
        return ({_TMP_PATH_NOTE} if has_tmp_path else set()) | {self._project.sources.note} - {""}

    def advise_boundary(self, finding: Finding, observation: Observation) -> Finding:
        """An approximate prefix holds all the system text, though production may cache only the start of it."""
        if (finding.rule, finding.severity) != ("volatile-prefix", "error") or not finding.line:
            return finding
        for digest, prefix in observation.prefixes.items():
            if prefix.approximate and observation.places[digest].request.number == finding.request:
                for entry in prefix.blocks:
                    if entry.path == finding.path and entry.label != "tool":
                        return replace(
                            finding, fix=self._word_advice(finding, entry.literal.split("\n")[: finding.line])
                        )
        return finding

    def _word_advice(self, finding: Finding, lines: list[str]) -> str:
        settings = self._project.settings
        labels = (start[0].strip() for line in reversed(lines) if (start := _LABEL.match(line.lstrip())))
        label = next((label for label in labels if len(label) > 3 and settings.config.store_text), "THE LINE'S START")
        pattern = r"^\s*" + re.sub(r"[][\\.^$*+?{}|()]", r"\\\g<0>", label)
        setting = format_ini_setting(settings.config_file, "prefix_boundary", [pattern])
        advice = f"If production caches only the text ahead of this line, add to {settings.config_file}:"
        return "\n".join([finding.fix, advice, *setting])

    def _find_pinned_time(self, prefix: Prefix) -> Finding | None:
        sources = self._project.sources
        for entry in prefix.entries:
            text = entry.literal
            for value, start in list_clock_values(text):
                if not _DATE_WITH_TIME.match(value) or sources.list_roles(value) - {"doc", "record"} != {"test"}:
                    continue
                # A test that also has the words around the value has typed the whole line.
                before = text[max(start - 12, 0) : start].rpartition("\n")[2]
                after = text[start + len(value) :][:12].partition("\n")[0]
                if not (before + after).strip() or "product" in sources.list_roles(before.strip() or after.strip()):
                    return make_finding(
                        "volatile-prefix",
                        "the static prefix holds a time that only a test spells out: it may have pinned the clock",
                        severity="warning",
                        fix=_PINNED,
                        path=entry.path,
                        cause="clock",
                        model=prefix.model or None,
                        group=text_digest(value),
                        **describe_value(text, start, start + len(value)),
                    )
        return None
