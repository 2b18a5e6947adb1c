"""Brings a value into its type's own JSON form: ids and amounts as declared, and no nulls."""

from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import TypeAlias

from semio_runtime.catalog.conversions import decimal, to_decimal
from semio_runtime.catalog.keywords import plain
from semio_runtime.model.base import Json, suggestion
from semio_runtime.model.types import SemanticType, item_of

Coerce: TypeAlias = Callable[[Json], Json]
"""Never given None. It returns what it cannot convert unchanged, for validation to refuse."""

VENDOR_TYPE = "@type"


class Coercers:
    """A field that a record's type does not declare is dropped; with `strict`, it is a ValueError."""

    def __init__(self, types: Mapping[str, SemanticType], strict: bool = False) -> None:
        self._types = types
        self._strict = strict
        self._made: dict[str, Coerce] = {}

    def of_type(self, type_id: str) -> Coerce:
        if type_id not in self._made:
            item = item_of(type_id)
            schema = {"type": "array", "items": {"$ref": item}} if item else self._types[type_id].definition
            self._made[type_id] = self.of_schema(schema)
        return self._made[type_id]

    def of_schema(self, schema: Json) -> Coerce:
        schema = plain(schema)
        if type_id := schema.get("$ref"):
            named = self._types.get(type_id)
            if named and plain(named.definition).get("type") in tuple(_SCALARS):
                return self.of_type(type_id)
            # Made on first use, since records may contain each other.
            return lambda value: self.of_type(type_id)(value)
        if schema.get("properties"):
            return self._record(schema)
        if "items" in schema:
            item = self.of_schema(schema["items"])
            return lambda value: [item(each) for each in value if each is not None] if type(value) is list else value
        return _SCALARS.get(str(schema.get("type")), _unchanged)

    def _record(self, schema: Mapping[str, Json]) -> Coerce:
        fields = {name: self.of_schema(field) for name, field in schema["properties"].items()}
        required = set(schema.get("required", ()))
        is_open = bool(schema.get("additionalProperties") or schema.get("patternProperties"))

        def coerce(value: Json) -> Json:
            if not isinstance(value, dict):
                return value
            record = {}
            for name, item in value.items():
                if name in fields:
                    if item is not None and (item != "" or name in required):
                        record[name] = fields[name](item)
                elif is_open or name == VENDOR_TYPE:
                    record[name] = _unchanged(item)
                elif self._strict:
                    raise ValueError(f"`{name}` is not one of its fields.{suggestion(name, fields)}")
            return record

        return coerce


def _unchanged(value: Json) -> Json:
    if isinstance(value, list):
        return [_unchanged(each) for each in value]
    if isinstance(value, dict):
        return {key: _unchanged(each) for key, each in value.items()}
    return float(value) if isinstance(value, float) else value


def _text(value: Json) -> Json:
    if type(value) is str or isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        return value
    try:
        return decimal(value)
    except ValueError:
        return value


def _number(value: Json) -> Json:
    if not isinstance(value, str):
        return _unchanged(value)
    try:
        number = to_decimal(value)
    except ValueError:
        return value
    return int(number) if number.as_tuple().exponent == 0 else number


def _integer(value: Json) -> Json:
    number = _number(value)
    return (
        int(number)
        if isinstance(number, float | Decimal) and Decimal(number) == Decimal(number).to_integral()
        else number
    )


def _boolean(value: Json) -> Json:
    return {"true": True, "false": False}.get(value.lower(), value) if isinstance(value, str) else value


_SCALARS: dict[str, Coerce] = {"string": _text, "integer": _integer, "number": _number, "boolean": _boolean}
