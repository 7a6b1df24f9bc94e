"""Puts the coverage of a finished run into its report."""

from collections.abc import Iterable, Iterator
from functools import partial

from prefix_snapshot._capture.prompt_candidates import PromptCandidate
from prefix_snapshot._capture.shapes.request import approximate_exchange
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._report.model import Coverage, PromptFile
from prefix_snapshot._store.records import hashes_of
from prefix_snapshot._suite.coverage.call_sites import CallStack, call_sites
from prefix_snapshot._suite.coverage.files import project_files
from prefix_snapshot._suite.coverage.literal_text import GuardedText
from prefix_snapshot._suite.coverage.required import required_files
from prefix_snapshot._suite.coverage.suggestions import suggestions
from prefix_snapshot._suite.project import Project
from prefix_snapshot._suite.request_log import static_entries
from prefix_snapshot._suite.run_checks import FinishedRun
from prefix_snapshot._suite.source_files import is_test_file

CALL_STACKS, CANDIDATES = "call stacks", "prompt candidates"
"""What each process gathers."""


def add_coverage(project: Project, finished: FinishedRun) -> Iterable[Finding]:
    run, files, masked = finished.run, project_files(project), project.context.recipe.masked
    # A store may hold no text, so the run's own copy of a prefix comes first.
    stored = [run.prefixes.get(digest, prefix) for digest, prefix in finished.store.prefixes.items()]
    sent = {digest for result in run.results.values() for digest in hashes_of(result.record)}
    seen = GuardedText([*stored, *(run.prefixes[digest] for digest in sent & run.prefixes.keys())], masked)
    sightings = {PromptCandidate(*each) for gathered in run.gathered[CANDIDATES] for each in gathered}
    watched = {"".join(line.split()) for line in project.settings.config.watch}
    suggested = suggestions(sightings, files, seen, partial(_before_boundary, project))
    finished.report.coverage = Coverage(
        call_sites(files, (CallStack(*each) for gathered in run.gathered[CALL_STACKS] for each in gathered)),
        sorted(_prompt_files(project, files, GuardedText(stored, masked))),
        [line for line in suggested if "".join(line.split()) not in watched],
        project.settings.config_file,
    )
    return ()


def _prompt_files(project: Project, files: dict[str, bytes], guarded: GuardedText) -> Iterator[PromptFile]:
    required: dict[str, bytes] = {}
    for pattern in project.settings.config.require:
        required |= required_files(project, pattern)
    for name, content in (files | required).items():
        is_prompt = name in required or ("prompt" in name.lower() and not (is_test_file(name) and name.endswith(".py")))
        if is_prompt or guarded.may_quote(content):
            share = guarded.share_of(name, content)
            if share is not None and (is_prompt or guarded.is_quoted_at_length(name, content)):
                yield PromptFile(name, round(share, 4))


def _before_boundary(project: Project, text: str) -> str:
    entries = static_entries([approximate_exchange([{"role": "system", "content": text}], [])], project)
    return "".join(entry.text or "" for entry in entries)
