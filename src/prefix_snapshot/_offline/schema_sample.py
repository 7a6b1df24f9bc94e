"""A small value that satisfies a JSON Schema, always the same one."""

import json
import math
import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any
from urllib.parse import unquote

from prefix_snapshot._core.exchange import Json
from prefix_snapshot._offline.pattern_sample import matching_text

_WORD = "example"
_FORMATS = {
    "date": "2026-01-01",
    "date-time": "2026-01-01T00:00:00Z",
    "duration": "P1D",
    "email": "name@example.com",
    "hostname": "example.com",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "time": "00:00:00Z",
    "uri": "https://example.com/",
    "uuid": "00000000-0000-4000-8000-000000000000",
    "uuid4": "00000000-0000-4000-8000-000000000000",
}
# The Anthropic SDK moves what the API does not enforce to the end of the description, as `{minimum: 1, maximum: 5}`.
# Its `parse` still validates the reply against those constraints.
_MOVED = re.compile(r"(?:^|\n\n)\{(\w+: .*)\}\Z")
_MOVED_ENTRY = re.compile(r"(\w+): (.*?)(?=, \w+: |\Z)")
_NUMERIC_KEYWORD = re.compile(r"(?:min|max|exclusive|multipleOf)\w*")


class NoSample(Exception):
    """The schema has no finite value, or none that is found here."""


def sample(schema: Any) -> Any:
    return _Sampler(schema).value(schema, (), 0)


class _Sampler:
    def __init__(self, root: Any) -> None:
        self._root = root

    def value(self, schema: Any, inside: tuple[str, ...], nth: int) -> Any:
        """`inside` holds the references being expanded. Values differ by `nth` where they can, for `uniqueItems`."""
        if schema is False:
            raise NoSample("the schema allows no value")
        schema = {} if schema is True else dict(schema)
        while "$ref" in schema or schema.get("allOf"):
            if reference := schema.pop("$ref", None):
                if reference in inside:
                    raise NoSample(f"{reference} always contains itself")
                inside, part = (*inside, reference), self._resolve(reference)
            else:
                part, *schema["allOf"] = schema["allOf"]
            schema = _merged(part, schema)
        schema = _moved_constraints(schema) | schema
        if "const" in schema:
            return schema["const"]
        if schema.get("enum"):
            return schema["enum"][nth % len(schema["enum"])]
        if options := schema.pop("anyOf", None) or schema.pop("oneOf", None):
            return self._first_possible([_merged(option, schema) for option in options], inside, nth)

        match schema.get("type", "object" if "properties" in schema else "array" if "items" in schema else "string"):
            case list(kinds):
                return self._first_possible([schema | {"type": kind} for kind in kinds], inside, nth)
            case "object":
                return self._object(schema, inside, nth)
            case "array":
                return self._array(schema, inside)
            case "integer" | "number":
                return _number(schema, nth)
            case "boolean":
                return nth % 2 == 0
            case "null":
                return None
        return _string(schema, nth)

    def _resolve(self, reference: str) -> Any:
        target = self._root
        try:
            for step in unquote(reference).split("/")[1:]:
                target = target[int(step) if isinstance(target, list) else step.replace("~1", "/").replace("~0", "~")]
        except LookupError:
            raise NoSample(f"{reference} is not in the schema") from None
        return target

    def _first_possible(self, options: list[Json], inside: tuple[str, ...], nth: int) -> Any:
        # A value exercises more of the application than null does.
        *preferred, last = sorted(options, key=lambda option: option.get("type") == "null")
        for option in preferred:
            try:
                return self.value(option, inside, nth)
            except NoSample:
                continue
        return self.value(last, inside, nth)

    def _object(self, schema: Json, inside: tuple[str, ...], nth: int) -> Json:
        properties = schema.get("properties", {})
        names = dict.fromkeys(schema.get("required", ()))
        spare = iter([*properties, *(f"{_WORD}{number}" for number in range(schema.get("minProperties", 0)))])
        while len(names) < schema.get("minProperties", 0):
            names[next(spare)] = None
        others = schema.get("additionalProperties", True)
        return {name: self.value(properties.get(name, others), inside, nth) for name in names}

    def _array(self, schema: Json, inside: tuple[str, ...]) -> list[Any]:
        leading = schema.get("prefixItems", [])
        fewest = schema.get("minItems", 0)
        length = min(max(fewest, len(leading), 1), schema.get("maxItems", math.inf))
        items = [*leading, *[schema.get("items", True)] * length][:length]
        try:
            return [self.value(item, inside, nth) for nth, item in enumerate(items)]
        except NoSample:
            if fewest:
                raise
            return []


def _moved_constraints(schema: Json) -> Json:
    moved = _MOVED.search(str(schema.get("description", "")))
    constraints: Json = {}
    for keyword, value in _MOVED_ENTRY.findall(moved[1] if moved else ""):
        if keyword in ("pattern", "format"):
            constraints[keyword] = value
        elif _NUMERIC_KEYWORD.fullmatch(keyword) and re.fullmatch(r"-?\d+(\.\d+)?(e[-+]\d+)?", value):
            constraints[keyword] = json.loads(value)
    return constraints


def _merged(first: Json, second: Json) -> Json:
    merged = first | second
    if "properties" in first and "properties" in second:
        merged["properties"] = first["properties"] | second["properties"]
    for keyword in {"required", "allOf"} & first.keys() & second.keys():
        merged[keyword] = [*first[keyword], *second[keyword]]
    return merged


def _string(schema: Json, nth: int) -> str:
    shortest, longest = schema.get("minLength", 0), schema.get("maxLength")
    if schema.get("format") in _FORMATS:
        return _FORMATS[schema["format"]]
    if "pattern" in schema:
        text = matching_text(schema["pattern"], shortest, longest)
        if text is None:
            raise NoSample(f"found no text for the pattern {schema['pattern']}")
        return text
    return f"{nth or ''}{_WORD}".ljust(shortest, "x")[:longest]


def _number(schema: Json, nth: int) -> int | float:
    """The smallest positive value in whole steps if the bounds allow it, else the nearest that they do."""
    if "multipleOf" in schema:
        step = Fraction(str(schema["multipleOf"]))
        steps = [step * step.denominator if schema["type"] == "integer" else step]
    else:
        steps = [Fraction(1, 10**digits) for digits in range(1 if schema["type"] == "integer" else 16)]
    for step in steps:
        lowest = _limits(schema, step, minimum=math.ceil, exclusiveMinimum=lambda bound: math.floor(bound) + 1)
        highest = _limits(schema, step, maximum=math.floor, exclusiveMaximum=lambda bound: math.ceil(bound) - 1)
        multiple = min([max([1, *lowest]) + nth, *highest])
        if all(multiple >= limit for limit in lowest):
            number = multiple * step
            return int(number) if number.denominator == 1 else float(number)
    raise NoSample("no number lies within the bounds")


def _limits(schema: Json, step: Fraction, **rounding: Callable[[Fraction], int]) -> list[int]:
    """The schema's bounds, counted in steps."""
    return [inward(Fraction(str(schema[name])) / step) for name, inward in rounding.items() if name in schema]
