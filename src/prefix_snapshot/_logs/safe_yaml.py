"""Loads YAML from an untrusted file, within limits of size and depth."""

from typing import Any

import yaml

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._providers.decoding import NESTING_LIMIT

_NODE_SIZE = 16


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """vcrpy tags some values with Python types. They are read as plain data, and never constructed."""

    def untagged(self, node: yaml.Node) -> Any:
        if isinstance(node, yaml.ScalarNode):
            return self.construct_scalar(node)
        if not isinstance(node, yaml.SequenceNode):
            return self.construct_mapping(node, deep=True)
        items = self.construct_sequence(node, deep=True)
        # A subclass of `str`, such as aiohttp's header names, is kept as a call with its text.
        is_call = "/apply:" in node.tag or "/new:" in node.tag
        return items[0] if is_call and len(items) == 1 and isinstance(items[0], str) else items


_Loader.add_constructor(None, _Loader.untagged)
# Ruby's spelling.
_Loader.add_constructor("!binary", _Loader.construct_yaml_binary)
# An unquoted date in a parsed body was a string on the wire.
_Loader.add_constructor("tag:yaml.org,2002:timestamp", _Loader.untagged)


def load_all(content: bytes, path: str, size_limit: int) -> list[Any]:
    try:
        _check_limits(content, path, size_limit)
        return [*yaml.load_all(content, _Loader)]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}:{line}: not valid YAML: {error.problem}") from None
    except yaml.YAMLError:
        raise InputError(f"{path}: the file is not UTF-8 text, or holds a control character") from None
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(f"{path}: not valid YAML: a value does not fit its tag ({type(error).__name__})") from None


def _check_limits(content: bytes, path: str, size_limit: int) -> None:
    """libyaml builds a document by recursion, and a few aliases can stand for gigabytes."""
    size = 0
    anchored: dict[str | None, int] = {}
    open_collections: list[tuple[str | None, int]] = []
    for event in yaml.parse(content, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, size))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_collections.pop()
            size += _NODE_SIZE
            anchored[anchor] = size - start
        elif isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = _NODE_SIZE + len(event.value)
            size += anchored[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            size += anchored.get(event.anchor, 0)
        if len(open_collections) > NESTING_LIMIT:
            problem = f"nested deeper than the limit of {NESTING_LIMIT} levels"
        elif size > size_limit:
            problem = f"with its aliases the cassette is over the limit of {size_limit >> 20} MiB"
        else:
            continue
        raise InputError(f"{path}:{event.start_mark.line + 1 if event.start_mark else 1}: {problem}")
