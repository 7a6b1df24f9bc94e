"""Puts the coverage of a finished run into its report."""

import re
from collections.abc import Iterable, Iterator
from functools import partial

from prefix_snapshot._capture.prompt_candidates import PromptCandidate
from prefix_snapshot._capture.shapes.request import approximate_exchange
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._report.model import Coverage, PromptFile
from prefix_snapshot._store.records import hashes_of
from prefix_snapshot._suite.coverage.call_sites import CallStack, call_sites
from prefix_snapshot._suite.coverage.files import project_files
from prefix_snapshot._suite.coverage.literal_text import GuardedText, list_texts
from prefix_snapshot._suite.coverage.required import required_files
from prefix_snapshot._suite.coverage.suggestions import suggest_watch_lines
from prefix_snapshot._suite.project import Project
from prefix_snapshot._suite.request_log import static_entries
from prefix_snapshot._suite.run_checks import FinishedRun

CALL_STACKS, CANDIDATES = "call stacks", "prompt candidates"
"""The names under which each process gathers its data."""


def add_coverage(project: Project, finished: FinishedRun) -> Iterable[Finding]:
    run, files, masked = finished.run, project_files(project), project.context.recipe.masked
    # A store may hold no text, so the run's own copy of a prefix comes first.
    stored = list_texts(run.prefixes.get(digest, prefix) for digest, prefix in finished.store.prefixes.items())
    sent_hashes = {digest for result in run.results.values() for digest in hashes_of(result.record)}
    sent = list_texts(run.prefixes[digest] for digest in sent_hashes & run.prefixes.keys())
    calls = {PromptCandidate(*fields) for gathered in run.gathered[CANDIDATES] for fields in gathered}

    is_real = project.product_text.holds
    static = partial(_cut_at_boundary, project)
    suggested, fewest = suggest_watch_lines(calls, files, GuardedText([*stored, *sent], masked), static, is_real)
    watched = {"".join(line.split()) for line in project.settings.config.watch}
    seen = GuardedText([*stored, *sent, *{call.text for call in calls if _looks_like_prompt(call)}], masked)
    finished.report.coverage = Coverage(
        call_sites(files, (CallStack(*fields) for gathered in run.gathered[CALL_STACKS] for fields in gathered)),
        sorted(_list_prompt_files(project, GuardedText(stored, masked), seen)),
        [line for line in dict.fromkeys([*fewest, *suggested]) if "".join(line.split()) not in watched],
        project.settings.config_file,
        [line for line in fewest if "".join(line.split()) not in watched],
    )
    return ()


def _looks_like_prompt(call: PromptCandidate) -> bool:
    return not call.is_result or bool(re.search("prompt|instruction|system", f"{call.module} {call.name}".lower()))


def _list_prompt_files(project: Project, guarded: GuardedText, seen: GuardedText) -> Iterator[PromptFile]:
    """A prompt file is required, or quoted in a prompt that the run saw, or is a text with "prompt" in its path."""
    prompts: dict[str, bytes] = {}
    for pattern in project.settings.config.require:
        prompts |= required_files(project, pattern)
    for name, content, role in project.sources.files:
        is_named_so = "prompt" in name.lower() and (not name.endswith(".py") or b"You are" in content)
        if role == "product" and (is_named_so or (seen.may_quote(content) and seen.is_quoted_at_length(name, content))):
            prompts[name] = content
    for name, content in prompts.items():
        if (share := guarded.share_of(name, content)) is not None:
            yield PromptFile(name, round(share, 4))


def _cut_at_boundary(project: Project, text: str) -> str:
    entries = static_entries([approximate_exchange([{"role": "system", "content": text}], [])], project)
    return "".join(entry.text or "" for entry in entries)
