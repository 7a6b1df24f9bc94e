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

    file_extension = _file_extension = "prefix"  # syrupy 4 reads the second name
    _write_mode = WriteMode.TEXT

    def serialize(self, data: Any, **options: Any) -> str:
        if isinstance(data, Mapping):
            self._exchange = exchange_from_arguments(data)
        elif hasattr(data, "url") and hasattr(data, "content"):
            self._exchange = Exchange(public_url(str(data.url)), data.content)
        else:
            self._exchange = Exchange("", {})
        if not (text := self._rendered()):
            raise ValueError(f"PrefixExtension takes an LLM request, and this {type(data).__name__} is not one")
        return text

    def _rendered(self) -> str:
        engine = Engine()
        engine.add(self._exchange)
        if not engine.requests:
            return ""
        prefixes = Observation(engine.requests, engine.context.recipe, whole=True).prefixes.values()
        files = [render_prefix(prefix) for prefix in prefixes]
        return (b"\n".join(files) or render([{"kind": "uncached"}])).decode()
