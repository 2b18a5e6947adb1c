"""What all models share."""

import difflib
from collections.abc import Iterable
from typing import Any, TypeAlias

from pydantic import BaseModel, ConfigDict

Json: TypeAlias = Any
"""JSON data. A number with a fraction may be a Decimal."""

Record: TypeAlias = dict[str, Any]
"""The fields of one value of an object type. Money is decimal text in major units; dates are ISO 8601 text."""


class Model(BaseModel):
    """Frozen, refuses unknown keys, and round-trips through JSON under the spelling that users write."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        defer_build=True,
        validate_by_name=True,
        serialize_by_alias=True,
        hide_input_in_errors=True,
        allow_inf_nan=False,
    )


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return a sentence, with a leading space, that offers the known names nearest to `name`; or nothing."""
    near = difflib.get_close_matches(name, list(known), n=3)
    return f" Did you mean {' or '.join(near)}?" if near else ""
