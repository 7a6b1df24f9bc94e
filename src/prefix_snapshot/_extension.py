"""The explicit form: `assert request == snapshot(extension_class=PrefixExtension)`."""

from collections.abc import Mapping
from typing import Any

from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from prefix_snapshot._analysis.engine import Criteria, Engine
from prefix_snapshot._capture import exchange_from_arguments
from prefix_snapshot._core.exchange import Exchange, public_url
from prefix_snapshot._core.store_format import STORE_FORMAT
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
        if not (text := self._rendered(STORE_FORMAT)):
            raise ValueError(f"PrefixExtension takes an LLM request, and this {type(data).__name__} is not one")
        return text

    def matches(self, *, serialized_data: Any, snapshot_data: Any) -> bool:
        """A snapshot that an earlier release wrote is checked by that release's recipe, on its hashes."""
        if str(snapshot_data).startswith(render([], store_format=1).decode()):
            return _without_text(self._rendered(1)) == _without_text(snapshot_data)
        return bool(serialized_data == snapshot_data)

    def _rendered(self, store_format: int) -> str:
        engine = Engine(criteria=Criteria(store_format=store_format))
        engine.add(self._exchange)
        if not engine.steps:
            return ""
        prefixes = Observation(engine.steps, engine.criteria.recipe, whole=True).prefixes.values()
        files = [render_prefix(prefix, store_format) for prefix in prefixes]
        return (b"\n".join(files) or render([{"kind": "uncached"}], store_format)).decode()


def _without_text(snapshot: str) -> list[str]:
    return [line for line in snapshot.split("\n") if not line.startswith("|")]
