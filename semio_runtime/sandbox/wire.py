"""Requests and answers as a stand-in sees them."""

import base64
import json
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl

Record = dict[str, Any]

# Vendors print decimals as JSON numbers. Up to 15 digits, a float prints the digits it was given.
_encode = json.JSONEncoder(separators=(",", ":"), default=float).encode
_decode = json.JSONDecoder(parse_float=Decimal).decode


@dataclass
class Request:
    """`path` is the vendor's own, still percent-encoded; `base_url` is where that vendor is mounted."""

    method: str
    path: str
    query: str
    headers: dict[str, str]
    text: str
    base_url: str

    @cached_property
    def pairs(self) -> list[tuple[str, str]]:
        return parse_qsl(self.query, keep_blank_values=True)

    @cached_property
    def params(self) -> dict[str, str]:
        return dict(self.pairs)

    @property
    def form(self) -> dict[str, str]:
        return dict(parse_qsl(self.text, keep_blank_values=True))

    @property
    def media_type(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()

    @property
    def bearer(self) -> str | None:
        return self._credentials("bearer")

    @property
    def basic(self) -> tuple[str, str]:
        """The user name and password, empty when there are none."""
        try:
            user, _, password = base64.b64decode(self._credentials("basic") or "").decode().partition(":")
        except ValueError:
            return "", ""
        return user, password

    def json(self) -> object:
        """The body, or None if it is not JSON."""
        try:
            return _decode(self.text)
        except (ValueError, RecursionError):
            return None

    def _credentials(self, scheme: str) -> str | None:
        given, _, value = self.headers.get("authorization", "").partition(" ")
        return value if given.lower() == scheme else None


@dataclass(slots=True)
class Response:
    """The body is encoded at once, so a replayed answer shows a record as it was."""

    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


def reply(body: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(status, _encode(body).encode(), {"content-type": "application/json", **(headers or {})})


class Refusal(Exception):
    """Ends a request with an error in the vendor's shape."""

    def __init__(self, status: int, body: Any, headers: dict[str, str] | None = None) -> None:
        super().__init__(body)
        self.status, self.body, self.headers = status, body, headers

    @property
    def response(self) -> Response:
        return reply(self.body, self.status, self.headers)
