"""How a connector talks HTTP, as data: requests, auth, paging, pacing and error rules."""

from typing import Literal

from pydantic import Field

from semio_runtime.model.base import Json, Model


class Paging(Model):
    kind: Literal["cursor", "link", "offset", "page"]
    param: str | None = None
    located: Literal["query", "body"] = Field("query", alias="in")
    next: str | None = None
    size_param: str | None = None
    size: int | None = None


class Request(Model):
    """Text may hold `{input}` or `{input.field}`. A key whose whole value is an absent input is left out."""

    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD"] = "GET"
    path: str
    query: dict[str, Json] = {}
    headers: dict[str, str] = {}
    body: Json = None
    encoding: Literal["json", "form"] = "json"
    paging: Paging | None = None


class Auth(Model):
    kind: Literal["none", "bearer", "basic", "header", "query"] = "bearer"
    name: str | None = None


class Connector(Model):
    """What all the tools of one vendor share."""

    name: str
    base_url: str | None = None
    auth: Auth = Auth(kind="none")
    headers: dict[str, str] = {}
    concurrency: int = Field(32, ge=1)
