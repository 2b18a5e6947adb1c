"""What is sent and what comes back, and how values are spelled on the way."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal
from urllib.parse import quote

from semio_runtime.model.base import Json
from semio_runtime.model.errors import Refused
from semio_runtime.model.http import Reading

_HEADER_TEXT = re.compile(r"([!-~]([ -~]*[!-~])?)?")
_ESCAPES = str.maketrans({"\\": r"\\", "'": r"\'", "\n": r"\n", "\r": r"\r", "\t": r"\t", "\b": r"\b", "\f": r"\f"})


@dataclass(slots=True)
class Meter:
    calls: int = 0
    retries: int = 0
    errors: int = 0
    latency_ms: float = 0


@dataclass(slots=True, repr=False)
class Message:
    method: str
    path: str
    """Percent-encoded already: a value goes in through `segment`. A whole URL must be on the connection's host."""
    query: Mapping[str, Json] = field(default_factory=dict)
    body: Json = None
    encoding: Literal["json", "form", "text"] = "json"
    headers: Mapping[str, str] = field(default_factory=dict)
    write: bool = False
    """A write is sent again only where the vendor surely did nothing."""
    answer: Reading = "json"

    def content(self) -> tuple[bytes, str | None]:
        """The encoded body and its media type."""
        if self.body is None:
            return b"", None
        if self.encoding == "form":
            return urlencoded(self.body).encode(), "application/x-www-form-urlencoded"
        if self.encoding == "text":
            return self.body.encode(), "text/plain"
        return json.dumps(self.body, default=_number, separators=(",", ":")).encode(), "application/json"


@dataclass(slots=True, repr=False)
class Answer:
    status: int
    headers: Mapping[str, str]
    body: Json
    url: str


def text(value: Json) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, list):
        return ",".join(map(text, value))
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def segment(value: Json) -> str:
    """One part of a path. Servers resolve dots even when they are encoded, so such a value cannot be sent."""
    spelled = text(value)
    if spelled in ("", ".", ".."):
        raise Refused("a value for the request's path is empty or only dots, so it would name another resource")
    return quote(spelled, safe="")


def quoted(value: Json) -> str:
    """A string literal of SOQL and the query languages like it; a list gives literals with commas between."""
    if isinstance(value, list):
        return ",".join(map(quoted, value))
    return f"'{text(value).translate(_ESCAPES)}'"


def fits_header(value: str) -> bool:
    return _HEADER_TEXT.fullmatch(value) is not None


def urlencoded(values: Mapping[str, Json], repeat_lists: bool = False) -> str:
    """Nested values take brackets, as in `metadata[order]=7&expand[0]=lines`. Nulls are left out."""
    return "&".join(
        f"{quote(name, safe='')}={quote(spelled, safe='')}"
        for key, value in values.items()
        for name, spelled in _pairs(key, value, repeat_lists)
    )


def _pairs(name: str, value: Json, repeat_lists: bool) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _pairs(f"{name}[{key}]", member, repeat_lists)
    elif isinstance(value, list):
        for index, member in enumerate(value):
            yield from _pairs(name if repeat_lists else f"{name}[{index}]", member, repeat_lists)
    elif value is not None:
        yield name, text(value)


def _number(value: Decimal) -> int | float:
    if value == value.to_integral_value():
        return int(value)
    if Decimal(repr(float(value))) != value:
        raise Refused("a number has more digits than JSON carries safely")
    return float(value)
