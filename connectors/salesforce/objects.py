"""Salesforce's sObjects, read by SOQL, which sees a write at once."""

import re
from collections.abc import AsyncIterator, Iterator
from datetime import date, datetime
from decimal import Decimal
from urllib.parse import quote

from semio_runtime.connectors.shared.collection import Collection, dig, grouped
from semio_runtime.connectors.shared.domains import bare, spellings
from semio_runtime.connectors.shared.filters import SIGNS, Filter, Value
from semio_runtime.connectors.shared.stamps import marked, stamp_in, unmarked
from semio_runtime.model.base import Record
from semio_runtime.model.contracts import Repeat
from semio_runtime.model.http import Paging
from semio_runtime.transport import Message, pages, quoted, segment

MAX_LIST_BYTES = 12_000
"""Of the 16,384 bytes that a URI and its headers may have, this many go to the values in an IN list."""
CURRENCY = "CurrencyIsoCode"

_ID = re.compile(r"[A-Za-z0-9]{15}([A-Za-z0-9]{3})?")
_PAGING = Paging(kind="url", next="nextRecordsUrl", more="!done", total="totalSize")


class SObjects(Collection):
    """A connection may set the options `stamp_field`, `currency` and `billing_contact`."""

    id_name = "Id"

    async def matching(self, field: str, values: list[str]) -> list[list[Record]]:
        name = self.source(field)
        asked = spellings(values, ("", "http://", "https://"), ("", "/")) if field == "domain" else values
        matches = await self._having(self.kind, await self._columns(field), name, asked)
        if field == "domain":
            pairs = ((bare(record[name]), record) for found in matches for record in found)
            matches = grouped([str(bare(value)) for value in values], pairs)
        return [list(map(self._tidy, found)) for found in matches]

    async def linked(self, through: Record, ids: list[str]) -> list[list[str]]:
        tests = [f"Role = {quoted(through['label'])}"] if "label" in through else []
        tests += [f"{through['flag']} = true"] if "flag" in through else []
        links = await self._having(through["kind"], [through["from"], through["to"]], through["from"], ids, *tests)
        return [[link[through["to"]] for link in found if link[through["to"]]] for found in links]

    async def listing(self, filters: list[Filter], since: Filter | None) -> AsyncIterator[list[Record]]:
        tests = [_test(each) for each in (*filters, since) if each]
        async for records in self._query(self.kind, await self._columns("id"), tests):
            yield list(map(self._tidy, records))

    async def insert(self, values: Record, key: str) -> Record:
        stamp = self.journal.stamp
        if field := self.setting("stamp_field"):
            message = Message("PATCH", f"/sobjects/{self.kind}/{segment(field)}/{stamp}", body=values, write=True)
        else:
            body = values | {"Description": marked(values.get("Description"), stamp)}
            message = Message("POST", f"/sobjects/{self.kind}", body=body, write=True)
        return {"Id": (await self.send(message))["id"]}

    def stamp_on(self, record: Record) -> str | None:
        return record["stamp"] if self.setting("stamp_field") else stamp_in(record["stamp"])

    @property
    def insert_repeat(self) -> Repeat | None:
        """With a `stamp_field`, a create is an upsert on the stamp."""
        return Repeat(kind="harmless") if self.setting("stamp_field") else None

    async def change(self, record: Record, values: Record, key: str) -> None:
        await self.send(Message("PATCH", f"/sobjects/{self.kind}/{segment(record['Id'])}", body=values, write=True))

    async def remove(self, record: Record, key: str) -> None:
        await self.send(Message("DELETE", f"/sobjects/{self.kind}/{segment(record['Id'])}", write=True))

    async def _columns(self, *also: str) -> list[str]:
        columns = self.wanted(*also)
        if CURRENCY in columns and not await self.session.remember("currencies", self._has_currencies):
            columns.remove(CURRENCY)
        if "key" in self.options and self._stamp_field not in columns:
            columns.append(self._stamp_field)
        return columns

    @property
    def _stamp_field(self) -> str:
        return str(self.setting("stamp_field", "Description"))

    async def _has_currencies(self) -> bool:
        """Only an org with several currencies has the field, and asking any other for it is an error."""
        described = await self.send(Message("GET", f"/sobjects/{self.kind}/describe"))
        return any(field["name"] == CURRENCY for field in described["fields"])

    def _tidy(self, record: Record) -> Record:
        own = {"stamp": record.get(self._stamp_field), "Description": unmarked(record.get("Description"))}
        return {CURRENCY: self.setting("currency")} | record | own | {"Website": bare(record.get("Website"))}

    async def _having(
        self, kind: str, columns: list[str], name: str, values: list[str], *tests: str
    ) -> list[list[Record]]:
        """One malformed id would spoil the whole query. An id's first 15 characters say all, and their case counts."""
        is_id = name.endswith("Id")
        if is_id:
            values = [value[:15] if _ID.fullmatch(value) else "" for value in values]
        records: list[Record] = []
        for literals in _lists([value for value in values if value]):
            async for page in self._query(kind, columns, [f"{name} IN ({literals})", *tests]):
                records += page
        keys = (str(dig(record, name))[: 15 if is_id else None] for record in records)
        return grouped(values, zip(keys, records, strict=True), fold=not is_id)

    async def _query(self, kind: str, columns: list[str], tests: list[str]) -> AsyncIterator[list[Record]]:
        where = f" WHERE {' AND '.join(tests)}" if tests else ""
        message = Message("GET", "/query", {"q": f"SELECT {','.join(columns)} FROM {kind}{where}"})
        async for page in pages(self.session, message, _PAGING, lambda body: body["records"], self.call.meter):
            yield page["records"]


def _lists(values: list[str]) -> Iterator[str]:
    literals: list[str] = []
    size = 0
    for literal in map(quoted, dict.fromkeys(values)):
        length = len(quote(f"{literal},", safe="", errors="replace"))
        if literals and size + length > MAX_LIST_BYTES:
            yield ",".join(literals)
            literals, size = [], 0
        literals.append(literal)
        size += length
    if literals:
        yield ",".join(literals)


def _test(test: Filter) -> str:
    literals = ",".join(map(_literal, test.values))
    return f"{test.name} IN ({literals})" if test.operator == "in" else f"{test.name} {SIGNS[test.operator]} {literals}"


def _literal(value: Value) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%dT%H:%M:%SZ}"
    if isinstance(value, Decimal):
        return f"{value:f}"
    return str(value).lower() if isinstance(value, bool | date) else quoted(value)
