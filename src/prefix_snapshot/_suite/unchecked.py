"""Stored prefixes that a whole run did not send, because their tests were skipped.

Their text can still be compared with the files that it came from.
"""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import pairwise

from prefix_snapshot._core.finding import Finding, Location
from prefix_snapshot._prefix.prefix import Prefix
from prefix_snapshot._rules.catalog import make_finding
from prefix_snapshot._store.records import Store, hashes_of
from prefix_snapshot._suite.coverage.literal_text import GuardedText
from prefix_snapshot._suite.project import Project
from prefix_snapshot._suite.run import Run
from prefix_snapshot._suite.source_files import SourceFile
from prefix_snapshot._text.difference import describe_difference

_MIN_SIMILARITY = 0.7
_MAX_COMPARED_SENTENCES = 50
# What code may replace in a file's text: a variable, a tag, `[NAME]`, `__NAME__` or `USER_NAME`.
_HOLE = re.compile(r"[{<$%@]|\[[A-Z]|__|[A-Z]{2}_[A-Z]{2}")
_FIX = 'Update it where its tests can run:\n  pytest --prefix-snapshot-update --prefix-reason "why"'


def check_skipped_prefixes(store: Store, run: Run, gone: set[str], project: Project) -> Iterator[Finding]:
    ran = {owner for owner, result in run.results.items() if result.passed or result.requests}
    records = run.list_own_records(store)
    skipped = {owner: hashes_of(records[owner]) for owner in records.keys() - ran - gone}
    checked = set().union(*(hashes_of(store.tests.get(owner, ())) for owner in ran))
    owners = {digest: owner for owner in sorted(skipped, reverse=True) for digest in skipped[owner] - checked}
    for digest in sorted(owners.keys() & store.prefixes.keys(), key=store.names.__getitem__):
        name, source = store.names[digest], owners[digest]
        if edit := next(_list_edits(store.prefixes[digest], project), None):
            file, before, after = edit
            yield make_finding(
                "snapshot-drift",
                f"{name}: its text was edited in {file.path}, and no test of it ran",
                severity="warning" if project.settings.update else "error",
                source=source,
                prefix=name,
                fix=_FIX,
                location=Location(file.path, _find_line(file, after), holds_text=True),
                excerpt=describe_difference(before, after).get("excerpt"),
            )
        elif not run.has_failed_tests:
            yield make_finding("prefix-unchecked", f"no test of {name} ran", source=source, prefix=name, group=name)


def _list_edits(prefix: Prefix, project: Project) -> Iterator[tuple[SourceFile, str | None, str | None]]:
    """Yield a file, the sentence that the prefix has, and the one that the file has in its place."""
    text = "\n".join(entry.text or "" for entry in prefix.blocks)
    stored = GuardedText([text], project.context.recipe.masked)
    suppliers = project.product_text.list_suppliers(text)
    sentences = stored.list_sentences("prefix.json" if '\\"' in text else "prefix.md", text.encode(errors="replace"))
    sentences_by_file = {file: stored.list_sentences(file.path, file.content) for file in suppliers}
    known = {sentence for in_file in sentences_by_file.values() for sentence in in_file}
    # A sentence with a value in it holds one of the template's own pieces.
    fragments = {piece for file in suppliers for piece in stored.list_pieces(file.path, file.content) if len(piece) > 7}
    missing = [each for each in sentences if each not in known and not any(piece in each for piece in fragments)]
    missing = [
        each for each in missing[:_MAX_COMPARED_SENTENCES] if not project.sources.list_roles(each) - {"doc", "record"}
    ]
    for file, in_file in sentences_by_file.items():
        unsent = [sentence for sentence in in_file if not (stored.holds(sentence) or _HOLE.search(sentence))]
        for sentence in missing:
            yield from ((file, sentence, new) for new in get_close_matches(sentence, unsent, 1, _MIN_SIMILARITY))
        if not file.path.endswith(".py") and not _HOLE.search(whole := file.content.decode(errors="replace")):
            # Plain text is sent as it is, so a sentence that came or went between two others is an edit.
            source = GuardedText([whole], project.context.recipe.masked)
            yield from ((file, gone, None) for gone in _list_inserted(sentences, set(missing), source))
            yield from ((file, None, new) for new in _list_inserted(in_file, set(unsent), stored))


def _list_inserted(sentences: list[str], extra: set[str], other: GuardedText) -> Iterator[str]:
    """Yield the first of each run of `extra` sentences whose neighbours follow each other in the other text."""
    shared = [index for index, sentence in enumerate(sentences) if sentence not in extra]
    for before, after in pairwise(shared):
        if after > before + 1 and other.holds(f"{sentences[before]} {sentences[after]}"):
            yield sentences[before + 1]


def _find_line(file: SourceFile, sentence: str | None) -> int:
    start = file.content.find((sentence or "")[:40].encode(errors="replace"))
    return file.content.count(b"\n", 0, max(start, 0)) + 1
