"""`prefix_require`: prompt files that a whole run must guard."""

from collections.abc import Iterator
from glob import glob
from pathlib import Path

from prefix_snapshot._core.finding import Finding, Location
from prefix_snapshot._rules.catalog import make_finding
from prefix_snapshot._store.records import hashes_of
from prefix_snapshot._suite.coverage.literal_text import GuardedText, list_texts
from prefix_snapshot._suite.project import Project
from prefix_snapshot._suite.run_checks import FinishedRun


def required_files(project: Project, pattern: str) -> dict[str, bytes]:
    """Return the content of each file that a pattern matches. A folder stands for all that it holds."""
    root, files = project.settings.root, {}
    pattern = pattern.replace("\\", "/")
    for name in sorted(glob(pattern + "/**" * (root / pattern).is_dir(), root_dir=root, recursive=True)):  # noqa: PTH207
        if "__pycache__" not in name and (content := _read(root / name)) is not None:
            files[project.sources.relative(root / name) or name] = content
    return files


def unguarded_prompts(project: Project, finished: FinishedRun) -> Iterator[Finding]:
    if not finished.is_whole:
        return
    run = finished.run
    # A prompt that drifted is guarded, and has failed the run already.
    drifted = [result.record for result in run.results.values() if _has_drifted(result.drift, project)]
    hashes = finished.verified.union(*map(hashes_of, drifted))
    guarded = GuardedText(
        list_texts(run.prefixes[digest] for digest in hashes & run.prefixes.keys()), project.context.recipe.masked
    )
    matches = {pattern: required_files(project, pattern) for pattern in project.settings.config.require}
    for pattern, files in matches.items():
        if not files:
            yield make_finding("prompt-unguarded", f"prefix_require: {pattern!r} matches no file", group=pattern)
    for name, content in {name: content for files in matches.values() for name, content in files.items()}.items():
        if guarded.share_of(name, content) == 0:
            message = f"no verified prefix holds any text of {name}, which prefix_require names"
            yield make_finding("prompt-unguarded", message, group=name, location=Location(name, 1, holds_text=True))


def _has_drifted(drift: list[Finding], project: Project) -> bool:
    is_failing = any(finding.rule == "snapshot-drift" and finding.severity == "error" for finding in drift)
    return is_failing and not project.settings.update


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes() if path.is_file() else None
    except OSError:
        return None
