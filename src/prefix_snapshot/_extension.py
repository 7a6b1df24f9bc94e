"""The explicit form: `assert request == snapshot(extension_class=PrefixExtension)`."""

import re
from collections.abc import Mapping
from typing import Any

from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from prefix_snapshot._analysis.engine import AnalysisContext, Engine
from prefix_snapshot._capture import exchange_from_arguments
from prefix_snapshot._core.exchange import Exchange, public_url
from prefix_snapshot._prefix.observation import Observation
from prefix_snapshot._prefix.prefix import Prefix
from prefix_snapshot._prefix.recipe import Recipe
from prefix_snapshot._store.formats import parse_prefix, parse_text, render_with_texts
from prefix_snapshot._store.migration import NewerFormat, migrate_prefix, parse_file
from prefix_snapshot._store.syntax import DamagedFile, render
from prefix_snapshot._suite import active_projects
from prefix_snapshot._text import to_utf8

_UNCACHED = {"kind": "uncached"}
_START_OF_PREFIX = re.compile(r"^(?=# pytest-prefix-snapshot )", re.MULTILINE)


class PrefixExtension(SingleFileSnapshotExtension):
    """Snapshots the static prefix and the lead-in of one request, as an ordinary syrupy snapshot.

    The request is a body, an SDK method's keyword arguments, or an httpx request.
    """

    file_extension = _file_extension = "prefix"  # syrupy 4 reads the second name
    _write_mode = WriteMode.TEXT

    def serialize(self, data: Any, **options: Any) -> str:
        context = active_projects[-1]().context if active_projects else AnalysisContext()
        self._engine = Engine(context=context)
        if isinstance(data, Mapping):
            self._engine.add(exchange_from_arguments(data))
        elif hasattr(data, "url") and hasattr(data, "content"):
            self._engine.add(Exchange(public_url(str(data.url)), data.content))
        if not self._engine.requests:
            raise ValueError(f"PrefixExtension takes an LLM request, and this {type(data).__name__} is not one")
        prefixes = self._observe(context.recipe)
        if not context.config.store_text:
            prefixes = [prefix.without_text() for prefix in prefixes]
        return (b"\n".join(render(render_with_texts(prefix)) for prefix in prefixes) or render([_UNCACHED])).decode()

    def matches(self, *, serialized_data: Any, snapshot_data: Any) -> bool:
        """A snapshot also matches in an older format, and with a local value written out or a placeholder for it."""
        if serialized_data == snapshot_data or not isinstance(snapshot_data, str):
            return bool(serialized_data == snapshot_data)
        try:
            stored, is_older = _parse_snapshot(snapshot_data)
        except (DamagedFile, NewerFormat):
            return False
        digests = {entry.digest for prefix in stored for entry in prefix.entries}
        return stored == self._observe(self._engine.context.recipe.adapt_to(digests, is_older=is_older))

    def _observe(self, recipe: Recipe) -> list[Prefix]:
        return [*Observation(self._engine.requests, recipe, with_messages=True).prefixes.values()]


def _parse_snapshot(text: str) -> tuple[list[Prefix], bool]:
    """Return a snapshot's prefixes, and whether an earlier release wrote it."""
    files = [parse_file(to_utf8(part)) for part in _START_OF_PREFIX.split(text) if part.strip("\ufeff \r\n")]
    if not files:
        raise DamagedFile("it is empty")
    prefixes = [
        migrate_prefix(items)[1] if is_older else parse_prefix(items, lambda part: parse_text([part]))
        for items, is_older in files
        if [item.members for item in items] != [_UNCACHED]
    ]
    return prefixes, files[0].is_older
