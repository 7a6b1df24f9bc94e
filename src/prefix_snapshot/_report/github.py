"""Writes annotations and the job summary on GitHub Actions. Both go through the runner, so neither needs a token."""

import errno
import os
from collections.abc import Callable
from pathlib import Path, PurePath

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._report import markdown, text
from prefix_snapshot._report.log_escaping import escape_for_log
from prefix_snapshot._report.model import Report
from prefix_snapshot._report.ranking import allot_sections

# The runner drops a step's whole summary if it is any larger.
_MAX_SUMMARY_BYTES = 1024 * 1024
_DATA_ESCAPES = {ord(character): f"%{ord(character):02X}" for character in "%\r\n"}
_PROPERTY_ESCAPES = {ord(character): f"%{ord(character):02X}" for character in "%\r\n:,"}


def publish(report: Report, write_line: Callable[[str], None], root: Path) -> None:
    """Print annotations and add to the job summary, or do nothing outside GitHub Actions.

    `root` is the folder that the findings' locations are relative to.
    """
    if os.environ.get("GITHUB_ACTIONS") != "true":
        return
    workspace = Path(os.environ.get("GITHUB_WORKSPACE", root))
    for command in format_annotations(report, os.path.relpath(root.resolve(), workspace.resolve())):
        write_line(command)
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            _append_summary(report, Path(summary))
        except OSError as error:
            write_line(escape_for_log(f"prefix-snapshot could not add to the job summary {summary}: {error.strerror}"))


def format_annotations(report: Report, root: str = ".") -> list[str]:
    """Return a workflow command for each cause, the most important first, since GitHub shows ten of each severity.

    `root` is the path from the workspace to the folder that the findings' locations are relative to.
    """
    sections = list(allot_sections(report.findings))
    causes = [cause for section in sections for cause in section.in_full]
    causes += [cause for section in sections for cause in section.in_brief]
    return [_format_annotation(cause, root) for cause in sorted(causes, key=lambda cause: cause[0].severity)]


def _format_annotation(cause: list[Finding], root: str) -> str:
    finding = cause[0]
    properties = {"title": f"prefix-snapshot: {finding.rule}"}
    if finding.location:
        file = PurePath(os.path.normpath(PurePath(root, finding.location.file)))
        if ".." not in file.parts:
            properties |= {"file": file.as_posix(), "line": str(finding.location.line)}
    property_list = ",".join(
        f"{name}={escape_for_log(value).translate(_PROPERTY_ESCAPES)}" for name, value in properties.items()
    )
    message = "\n".join(map(escape_for_log, [text.describe(cause), *text.explain_with_sources(cause)]))
    return f"::{finding.severity} {property_list}::{message.translate(_DATA_ESCAPES)}"


def _append_summary(report: Report, path: Path) -> None:
    with path.open("ab") as summary:
        # The blank lines end whatever block an earlier command of the step left open.
        content = f"\n\n{markdown.render(report)}\n".encode()
        if summary.tell() + len(content) > _MAX_SUMMARY_BYTES:
            raise OSError(errno.EFBIG, "it would pass GitHub's limit of 1 MiB")
        summary.write(content)
