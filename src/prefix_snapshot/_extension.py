"""The explicit form: `assert request == snapshot(extension_class=PrefixExtension)`."""

from collections.abc import Mapping
from typing import Any

from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from prefix_snapshot._analysis.engine import Engine
from prefix_snapshot._capture import exchange_from_arguments
from prefix_snapshot._core.exchange import Exchange, public_url
from prefix_snapshot._prefix.observation import Observation
from prefix_snapshot._store.formats import render_prefix
from prefix_snapshot._store.syntax import render


class PrefixExtension(SingleFileSnapshotExtension):
    """Snapshots the static prefix and the lead-in of one request, as an ordinary syrupy snapshot.

    The request is a body, an SDK method's keyword arguments, or an httpx request.
    """

    file_extension = "prefix"
    _write_mode = WriteMode.TEXT

    def serialize(self, data: Any, **options: Any) -> str:
        engine = Engine()
        if isinstance(data, Mapping):
            engine.add(exchange_from_arguments(data))
        elif hasattr(data, "url") and hasattr(data, "content"):
            engine.add(Exchange(public_url(str(data.url)), data.content))
        if not engine.steps:
            raise ValueError(f"PrefixExtension takes an LLM request, and this {type(data).__name__} is not one")
        prefixes = Observation(engine.steps, engine.criteria.recipe, whole=True).prefixes.values()
        return (b"\n".join(map(render_prefix, prefixes)) or render([{"kind": "uncached"}])).decode()
