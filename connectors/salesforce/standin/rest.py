"""Salesforce's REST resources."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any, ClassVar

from semio_runtime.connectors.salesforce.standin import soql
from semio_runtime.connectors.salesforce.standin.org import Org, SObject, not_found
from semio_runtime.connectors.salesforce.standin.schema import TYPES, Field, error, long_id
from semio_runtime.sandbox.limits import Limit
from semio_runtime.sandbox.oauth import Authority, Terms
from semio_runtime.sandbox.standin import Clock, StandIn
from semio_runtime.sandbox.wire import Record, Refusal, Request, Response, reply

DAILY_CALLS = 100_000
MAX_URI_BYTES = 16_384
MAX_READ, MAX_WRITE = 2000, 200
CURSOR_SECONDS = 2 * 86_400
OPEN_CURSORS = 200
VERSIONS = range(31, 69)

_BASE = re.compile(r"/services/data/v(\d+)\.0")
_TOKEN_PATH = "/services/oauth2/token"
_FAILURES = {
    401: ("INVALID_SESSION_ID", "Session expired or invalid"),
    403: ("INSUFFICIENT_ACCESS", "You do not have the level of access that this needs."),
    404: ("NOT_FOUND", "The requested resource does not exist"),
    410: ("GONE", "This version of the API is no longer available."),
    503: ("SERVER_UNAVAILABLE", "The server is temporarily unavailable."),
}


@dataclass(frozen=True)
class _Cursor:
    query: soql.Query
    records: list[Record]
    opened: float


class Salesforce(StandIn):
    defaults: ClassVar[Record] = {"page_size": 2000, "token_lifetime": 7200, "rotate_refresh_tokens": True}
    published_limits = (Limit(DAILY_CALLS, 86_400),)

    def __init__(self, clock: Clock) -> None:
        super().__init__(clock)
        self.org = Org(clock)
        self._authority = Authority(clock, ("client_credentials", "refresh_token", "authorization_code"))
        self._cursors: dict[str, _Cursor] = {}
        self._cursor_numbers = count(1)
        self._calls = 0
        base, part = r"/services/data/v\d+\.0", "/([^/]+)"
        self.route("GET", f"{base}/(query|queryAll)", self._query)
        self.route("GET", rf"{base}/query(?:All)?/(\w+)-(\d+)", self._query_more)
        self.route("GET", f"{base}/limits", self._limits)
        self.route("POST", f"{base}/sobjects{part}", self._create)
        self.route("GET", f"{base}/sobjects{part}/describe", self._describe)
        self.route("GET", f"{base}/sobjects{part}(?:{part})?{part}", self._get)
        self.route("PATCH", f"{base}/sobjects{part}{part}", self._update)
        self.route("PATCH", f"{base}/sobjects{part}{part}{part}", self._upsert)
        self.route("DELETE", f"{base}/sobjects{part}(?:{part})?{part}", self._delete)
        self.route("GET", f"{base}/composite/sobjects{part}", self._read_many)
        self.route("POST", f"{base}/composite/sobjects{part}", self._read_many)
        self.route("POST", f"{base}/composite/sobjects", self._write_many)
        self.route("PATCH", f"{base}/composite/sobjects(?:{part}{part})?", self._write_many)

    def handle(self, request: Request) -> Response:
        uri = len(request.path) + 1 + len(request.query)
        if uri + sum(len(name) + len(value) for name, value in request.headers.items()) > MAX_URI_BYTES:
            return Response(414 if uri > MAX_URI_BYTES else 431)
        if (request.method, request.path) == ("POST", _TOKEN_PATH):
            return self._token(request)
        if not self._authority.accepts(request.bearer):
            raise self.failure(401)
        if (match := _BASE.match(request.path)) and int(match[1]) not in VERSIONS:
            raise self.failure(410 if int(match[1]) < VERSIONS.start else 404)
        self._calls += 1
        response = self.dispatch(request)
        response.headers["sforce-limit-info"] = f"api-usage={self._calls}/{DAILY_CALLS}"
        return response

    def failure(self, status: int) -> Refusal:
        if status == 429:
            return error("REQUEST_LIMIT_EXCEEDED", "TotalRequests Limit exceeded.", status=403)
        code, message = _FAILURES.get(status, ("UNKNOWN_EXCEPTION", "An unexpected error occurred."))
        return error(code, message, status=status)

    def seed(self, kind: str, record: Record) -> str:
        return str(self.org.save(self.org.sobject(kind), record, trusted=True)["Id"])

    def records(self, kind: str) -> Iterable[Record]:
        sobject = self.org.sobject(kind)
        empty = dict.fromkeys(field.name for field in sobject.fields.values())
        return (empty | record for record in sobject.table if not record["IsDeleted"])

    def define_field(self, kind: str, name: str, **options: Any) -> None:
        options["values"] = tuple(options.get("values", ()))
        field = Field(name, **options)
        if not (name.endswith("__c") or name == "CurrencyIsoCode") or field.type not in TYPES:
            raise ValueError(f"a custom field's name ends in __c, and its type is one of {', '.join(TYPES)}")
        self.org.sobject(kind).add(field)

    def expire_tokens(self) -> None:
        self._authority.expire()

    def _token(self, request: Request) -> Response:
        form = request.form
        client = (form["client_id"], form.get("client_secret")) if "client_id" in form else request.basic
        rotate_after = 0 if self.settings["rotate_refresh_tokens"] else math.inf
        terms = Terms(float(self.settings["token_lifetime"]), rotate_after, reuse_revokes=True)
        tokens = self._authority.exchange(client, form, terms)
        body = {
            "access_token": tokens.access,
            "instance_url": request.base_url,
            "id": f"{request.base_url}/id/{self.org.id}/{self.org.user_id}",
            "token_type": "Bearer",
            "issued_at": str(int(self.clock.now() * 1000)),
            "signature": "sandbox",
            "scope": "api",
        }
        return reply(body | ({"refresh_token": tokens.refresh} if tokens.refresh_is_new else {}))

    def _limits(self, request: Request) -> Record:
        return {"DailyApiRequests": {"Max": DAILY_CALLS, "Remaining": max(0, DAILY_CALLS - self._calls)}}

    def _describe(self, request: Request, kind: str) -> Record:
        sobject = self.org.sobject(kind)
        fields = [
            {
                "name": field.name,
                "type": field.type,
                "length": field.length,
                "nillable": not field.required,
                "createable": field.writable,
                "updateable": field.writable,
                "unique": field.unique,
                "externalId": field.external_id,
                "custom": field.name.endswith("__c"),
            }
            for field in sobject.fields.values()
        ]
        return {"name": sobject.name, "keyPrefix": sobject.prefix, "fields": fields}

    def _query(self, request: Request, resource: str) -> Record:
        query = soql.parse(self.org, request.params.get("q", ""))
        records = query.run(deleted=resource == "queryAll")
        if not (query.columns or query.children):
            return {"totalSize": len(records), "done": True, "records": []}
        locator = f"01gSb{next(self._cursor_numbers):013}"
        return self._page(request, locator, _Cursor(query, records, self.clock.now()), 0)

    def _query_more(self, request: Request, locator: str, start: str) -> Record:
        cursor = self._cursors.get(locator)
        if cursor is None or self.clock.now() - cursor.opened > CURSOR_SECONDS:
            raise error("INVALID_QUERY_LOCATOR", "invalid query locator")
        return self._page(request, locator, cursor, int(start))

    def _page(self, request: Request, locator: str, cursor: _Cursor, start: int) -> Record:
        base, end = _base(request), start + self.settings["page_size"]
        page: Record = {"totalSize": len(cursor.records), "done": end >= len(cursor.records)}
        if not page["done"]:
            page["nextRecordsUrl"] = f"{base}/query/{locator}-{end}"
            self._cursors[locator] = cursor
            if len(self._cursors) > OPEN_CURSORS:
                del self._cursors[next(iter(self._cursors))]
        return page | {"records": [cursor.query.show(record, base) for record in cursor.records[start:end]]}

    def _get(self, request: Request, kind: str, key: str, value: str) -> Record:
        sobject = self.org.sobject(kind)
        names = request.params.get("fields")
        fields = [sobject.field(name.strip()) for name in names.split(",")] if names else sobject.fields.values()
        if not (record := _match(request, sobject, key or "Id", value)):
            raise not_found()
        return _show(request, sobject, record, fields)

    def _create(self, request: Request, kind: str) -> Response:
        return reply(_saved(self.org.save(self.org.sobject(kind), _body(request))), 201)

    def _update(self, request: Request, kind: str, id: str) -> Response:
        sobject = self.org.sobject(kind)
        self.org.save(sobject, _body(request), _existing(sobject, id))
        return Response(204)

    def _upsert(self, request: Request, kind: str, key: str, value: str) -> Response:
        sobject, values = self.org.sobject(kind), _body(request)
        old = _match(request, sobject, key, value)
        if key.lower() in map(str.lower, values):
            raise error("INVALID_FIELD", f"The {key} field should not be specified in the sobject data.")
        if old is None and (request.params.get("updateOnly") == "true" or key.lower() == "id"):
            raise not_found()
        record = self.org.save(sobject, values if old else values | {key: value}, old)
        return reply(_saved(record) | {"created": old is None}, 200 if old else 201)

    def _delete(self, request: Request, kind: str, key: str, value: str) -> Response:
        sobject = self.org.sobject(kind)
        if not (record := _match(request, sobject, key, value) if key else _existing(sobject, value)):
            raise not_found()
        self.org.delete(sobject, record)
        return Response(204)

    def _read_many(self, request: Request, kind: str) -> list[Record | None]:
        sobject = self.org.sobject(kind)
        given = _body(request) if request.method == "POST" else {k: v.split(",") for k, v in request.params.items()}
        ids, names = _list(given, "ids", str, MAX_READ), _list(given, "fields", str, MAX_READ)
        fields = [sobject.field(name) for name in names]
        return [record and _show(request, sobject, record, fields) for record in map(sobject.get, ids)]

    def _write_many(self, request: Request, kind: str = "", key: str = "") -> list[Record]:
        """Create (POST), update (PATCH) or upsert (PATCH with a key) each record. Failed rows still answer 200."""
        body = _body(request)
        rows = _list(body, "records", dict, MAX_WRITE)
        undo: list[Callable[[], None]] = []
        results = []
        for row in rows:
            try:
                results.append(self._write_row(request, row, key, undo))
            except Refusal as refusal:
                results.append(_unsaved(refusal))
        if not body.get("allOrNone") or all(result["success"] for result in results):
            return results
        for step in reversed(undo):
            step()
        rolled_back = _unsaved(error("ALL_OR_NONE_OPERATION_ROLLED_BACK", "Another record in the request failed."))
        return [rolled_back if result["success"] else result for result in results]

    def _write_row(self, request: Request, row: Record, key: str, undo: list[Callable[[], None]]) -> Record:
        described = row.get("attributes")
        sobject = self.org.objects.get(str(described.get("type")).lower()) if isinstance(described, dict) else None
        if sobject is None:
            raise error("INVALID_TYPE", "Each record needs a valid attributes.type.")
        old = None
        if key:
            if row.get(key) in (None, ""):
                raise error("MISSING_ARGUMENT", f"{key} not specified")
            old = _match(request, sobject, key, str(row[key]))
        elif request.method == "PATCH":
            old = _existing(sobject, str(row.pop("Id", None) or row.pop("id", "")))
        record = self.org.save(sobject, row, old)
        table, id = sobject.table, record["Id"]
        undo.append(partial(table.put, id, old) if old else partial(table.remove, id))
        return _saved(record) | ({"created": old is None} if key else {})


def _base(request: Request) -> str:
    return "/".join(request.path.split("/", 4)[:4])


def _body(request: Request) -> Record:
    if request.media_type != "application/json":
        raise error("UNSUPPORTED_MEDIA_TYPE", "The body must be application/json.", status=415)
    if not isinstance(body := request.json(), dict):
        raise error("JSON_PARSER_ERROR", "The body must be a JSON object.")
    return body


def _list(body: Record, name: str, member: type, most: int) -> list[Any]:
    items = body.get(name)
    if not (isinstance(items, list) and items and all(isinstance(item, member) for item in items)):
        raise error("MISSING_ARGUMENT", f"{name} must be a list that is not empty")
    if len(items) > most:
        raise error("EXCEEDED_ID_LIMIT", f"record limit reached. cannot submit more than {most} records in this call")
    return items


def _existing(sobject: SObject, id: str) -> Record:
    if not (record := sobject.table.get(long_id(id) or "")):
        raise not_found()
    if record["IsDeleted"]:
        raise error("ENTITY_IS_DELETED", "entity is deleted", status=404)
    return record


def _match(request: Request, sobject: SObject, key: str, value: str) -> Record | None:
    field = sobject.fields.get(key.lower())
    if field is None or not field.identifies:
        raise error("NOT_FOUND", f"Provided external ID field does not exist or is not accessible: {key}", status=404)
    if field.type == "id":
        return sobject.get(value)
    matches = sobject.having(field, field.stored(value))
    if len(matches) > 1:
        raise Refusal(300, [f"{_base(request)}/sobjects/{sobject.name}/{match['Id']}" for match in matches])
    return matches[0] if matches else None


def _show(request: Request, sobject: SObject, record: Record, fields: Iterable[Field]) -> Record:
    values = {field.name: record.get(field.name) for field in fields}
    return soql.attributes(sobject, record, _base(request)) | values | {"Id": record["Id"]}


def _saved(record: Record) -> Record:
    return {"id": record["Id"], "success": True, "errors": []}


def _unsaved(refusal: Refusal) -> Record:
    cause: Record = {"errorCode": "DUPLICATE_EXTERNAL_ID", "message": "Several records match."}
    if refusal.status != 300:
        cause = refusal.body[0]
    errors = [{"statusCode": cause["errorCode"], "message": cause["message"], "fields": cause.get("fields", [])}]
    return {"success": False, "errors": errors}
