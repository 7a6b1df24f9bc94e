import datetime
import enum
import ipaddress
import json
import uuid
from typing import Annotated, Any, Literal

import anthropic
import pytest
from pydantic import AnyUrl, BaseModel, Field, create_model

from prefix_snapshot._offline.schema_sample import NoSample, sample


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Tree(BaseModel):
    children: list["Tree"]
    parent: "Tree | None"


TYPES = [
    *(bool, None, Colour, Tree, Literal["only"], int | None, dict[str, int], AnyUrl, uuid.UUID),
    *(datetime.date, datetime.datetime, datetime.time, datetime.timedelta, ipaddress.IPv4Address),
    Annotated[int, Field(gt=10, multiple_of=7)],
    Annotated[int, Field(lt=-3)],
    Annotated[float, Field(gt=0.001, lt=0.002)],
    Annotated[float, Field(ge=-2.5, le=-2.25, multiple_of=0.25)],
    Annotated[str, Field(min_length=20)],
    Annotated[str, Field(max_length=2)],
    Annotated[str, Field(pattern=r"^(ORD|INV)-[0-9a-f]{4}\.[xy][^a-z][^a].\d+?$", min_length=20)],
    Annotated[set[str], Field(min_length=3)],
    Annotated[set[Colour], Field(min_length=2)],
    Annotated[list[int], Field(max_length=0)],
]


@pytest.mark.parametrize("annotation", [*TYPES, Any, tuple[int, str], Annotated[dict[str, int], Field(min_length=2)]])
def test_pydantic_accepts_the_sample_of_its_schema(annotation):
    model = create_model("Answer", value=(annotation, ...))

    text = json.dumps(sample(model.model_json_schema()))

    assert model.model_validate_json(text, strict=True).model_fields_set == {"value"}


def test_pydantic_accepts_the_sample_of_a_schema_that_the_anthropic_sdk_reduced():
    model = create_model("Everything", **{f"field{number}": (each, ...) for number, each in enumerate(TYPES)})

    value = sample(anthropic.transform_schema(model))

    assert model.model_validate_json(json.dumps(value)).model_fields_set == set(model.model_fields)


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"type": ["null", "integer"]}, 1),
        ({"oneOf": [{"const": 3}, {"const": 4}]}, 3),
        ({"type": "integer", "multipleOf": 2.5}, 5),
        ({"properties": {"optional": {}}}, {}),
        ({"$ref": "#/a~1b/0", "a/b": [{"const": "found"}]}, "found"),
        (
            {"properties": {"next": {"anyOf": [{"$ref": "#"}, {"type": "null"}]}}, "required": ["next"]},
            {"next": {"next": None}},
        ),
        (
            {"allOf": [{"properties": {name: {"const": name}}, "required": [name]} for name in "ab"]},
            {"b": "b", "a": "a"},
        ),
    ],
)
def test_schemas_written_by_hand(schema, value):
    assert sample(schema) == value


@pytest.mark.parametrize(
    ("schema", "reason"),
    [
        ({"type": "array", "items": {"$ref": "#"}, "minItems": 1}, "contains itself"),
        ({"$ref": "#/$defs/Missing"}, "not in the schema"),
        ({"type": "integer", "minimum": 1.2, "maximum": 1.8}, "no number"),
        ({"pattern": r"^(?=.*\d)[a-z0-9]+$"}, "no text"),
        ({"pattern": r"\p{L}"}, "no text"),
    ],
)
def test_a_schema_without_a_sample_says_why(schema, reason):
    with pytest.raises(NoSample, match=reason):
        sample(schema)
