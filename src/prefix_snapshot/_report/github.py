"""Annotations and the job summary on GitHub Actions. Both go through the runner, so neither needs a token."""

import errno
import os
from collections.abc import Callable
from pathlib import Path, PurePath

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._report import markdown, text
from prefix_snapshot._report.log_escaping import escape_for_log
from prefix_snapshot._report.model import Report
from prefix_snapshot._report.ranking import shares

# The runner drops a step's whole summary if it is any larger.
_SUMMARY_BYTES = 1024 * 1024
_DATA_ESCAPES = {ord(character): f"%{ord(character):02X}" for character in "%\r\n"}
_PROPERTY_ESCAPES = {ord(character): f"%{ord(character):02X}" for character in "%\r\n:,"}


def publish(report: Report, write_line: Callable[[str], None], root: Path) -> None:
    """Does nothing outside GitHub Actions. `root` is the folder that the findings' locations are relative to."""
    if os.environ.get("GITHUB_ACTIONS") != "true":
        return
    workspace = Path(os.environ.get("GITHUB_WORKSPACE", root))
    for command in annotations(report, os.path.relpath(root.resolve(), workspace.resolve())):
        write_line(command)
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            _append_summary(report, Path(summary))
        except OSError as error:
            write_line(escape_for_log(f"prefix-snapshot could not add to the job summary {summary}: {error.strerror}"))


def annotations(report: Report, root: str = ".") -> list[str]:
    """`root` leads from the workspace to where locations start. GitHub shows ten of each severity, in this order."""
    rules = [*shares(report.findings)]
    causes = [cause for share in rules for cause in share.in_full] + [
        cause for share in rules for cause in share.in_brief
    ]
    return [_annotation(cause, root) for cause in sorted(causes, key=lambda cause: cause[0].severity)]


def _annotation(cause: list[Finding], root: str) -> str:
    finding = cause[0]
    properties = {"title": f"prefix-snapshot: {finding.rule}"}
    if finding.location:
        file = PurePath(os.path.normpath(PurePath(root, finding.location.file)))
        if ".." not in file.parts:
            properties |= {"file": file.as_posix(), "line": str(finding.location.line)}
    listed = ",".join(
        f"{name}={escape_for_log(value).translate(_PROPERTY_ESCAPES)}" for name, value in properties.items()
    )
    message = "\n".join(map(escape_for_log, [text.description(cause), *text.body(cause)]))
    return f"::{finding.severity} {listed}::{message.translate(_DATA_ESCAPES)}"


def _append_summary(report: Report, path: Path) -> None:
    with path.open("ab") as summary:
        # The blank lines end whatever block an earlier command of the step left open.
        content = f"\n\n{markdown.render(report)}\n".encode()
        if summary.tell() + len(content) > _SUMMARY_BYTES:
            raise OSError(errno.EFBIG, "it would pass GitHub's limit of 1 MiB")
        summary.write(content)
