"""`prefix_require`: prompt files that a whole run must guard."""

from collections.abc import Iterator, Mapping
from glob import glob
from pathlib import Path

from prefix_snapshot._core.finding import Finding, Location
from prefix_snapshot._rules.catalog import make_finding
from prefix_snapshot._store.records import hashes_of
from prefix_snapshot._suite.coverage.literal_text import GuardedText, list_texts
from prefix_snapshot._suite.project import Project
from prefix_snapshot._suite.run_checks import FinishedRun
from prefix_snapshot._text import to_utf8

_NO_FILE = "matches no file"


def required_files(project: Project, pattern: str) -> dict[str, bytes]:
    """Return the content of each file that a pattern matches. A folder stands for all that it holds."""
    root, files = project.settings.root, {}
    pattern = pattern.replace("\\", "/")
    for name in sorted(glob(pattern + "/**" * (root / pattern).is_dir(), root_dir=root, recursive=True)):  # noqa: PTH207
        if "__pycache__" not in name and (content := _read(root / name)) is not None:
            files[project.sources.relative(root / name) or name] = content
    return files


def unguarded_prompts(project: Project, finished: FinishedRun) -> Iterator[Finding]:
    """A shard only puts into its report what it guards. The gate then judges all shards together."""
    finished.report.required = _check_required(project, finished)
    yield from report_unguarded(finished.report.required) if finished.is_whole else ()


def report_unguarded(problems: Mapping[str, str]) -> Iterator[Finding]:
    """Takes why each required file is not guarded, as `Report.required` has it."""
    for name, problem in problems.items():
        if problem:
            location = None if problem.endswith(_NO_FILE) else Location(name, 1, holds_text=True)
            yield make_finding("prompt-unguarded", problem, group=name, location=location)


def _check_required(project: Project, finished: FinishedRun) -> dict[str, str]:
    run = finished.run
    # A prompt that drifted is guarded, and has failed the run already.
    drifted = [result.record for result in run.results.values() if _has_drifted(result.drift, project)]
    hashes = finished.verified.union(*map(hashes_of, drifted))
    guarded = GuardedText(
        list_texts(run.prefixes[digest] for digest in hashes & run.prefixes.keys()), project.context.recipe.masked
    )
    matches = {pattern: required_files(project, pattern) for pattern in project.settings.config.require}
    problems = {pattern: f"prefix_require: {pattern!r} {_NO_FILE}" for pattern, files in matches.items() if not files}
    required = {name: content for files in matches.values() for name, content in files.items()}
    others = {file.path: file.content for file in project.sources.files if file.role == "product"} | required
    for name, content in required.items():
        if guarded.share_of(name, content) == 0:
            message = f"no verified prefix holds any text of {name}, which prefix_require names"
        elif _is_only_quoted_through_others(name, content, guarded, others):
            message = (
                f"verified prefixes hold only text that {name} shares with other files, and prefix_require names it"
            )
        else:
            message = ""
        problems[name] = message
    return problems


def _is_only_quoted_through_others(name: str, content: bytes, guarded: GuardedText, files: dict[str, bytes]) -> bool:
    """Whether some of the file's sentences are in no prefix, and those that are could all come from other files."""
    sentences = guarded.list_sentences(name, content)
    held = [to_utf8(sentence) for sentence in sentences if guarded.holds(sentence)]
    others = [other for other_name, other in files.items() if other_name != name]
    return len(held) < len(sentences) and all(any(sentence in other for other in others) for sentence in held)


def _has_drifted(drift: list[Finding], project: Project) -> bool:
    is_failing = any(finding.rule == "snapshot-drift" and finding.severity == "error" for finding in drift)
    return is_failing and not project.settings.update


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes() if path.is_file() else None
    except OSError:
        return None
