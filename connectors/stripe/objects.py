"""Stripe's objects. Lists see a write at once; search does not."""

import asyncio
import time
from collections.abc import AsyncIterator
from datetime import datetime
from typing import Any

from semio_runtime.connectors.shared.collection import Collection, chunks, dig, grouped, nested
from semio_runtime.connectors.shared.filters import Filter
from semio_runtime.connectors.stripe.money import digits
from semio_runtime.model.base import Json, Record
from semio_runtime.model.errors import NotFound, Refused
from semio_runtime.model.http import Paging
from semio_runtime.transport import Message, pages, segment

STAMP = "semio_stamp"
EVENTS_KEPT_S = 30 * 86_400
SEARCH_CLAUSES = 10

_LIST = Paging(kind="cursor", param="starting_after", next="data[-1].id", more="has_more", size_param="limit", size=100)
_SEARCH = _LIST.model_copy(update={"param": "page", "next": "next_page"})
_RANGES = {"gt": "gt", "ge": "gte", "lt": "lt", "le": "lte"}


class Objects(Collection):
    """The option `events` names the events by which a change is known. A connection may set `search: false`."""

    id_name = "id"

    async def matching(self, field: str, values: list[str]) -> list[list[Record]]:
        if field == "id":
            return [[record] if record else [] for record in await asyncio.gather(*map(self._retrieve, values))]
        if field == "email":
            return await self._by_email(values)
        return await asyncio.gather(*(self.all(self.kind, {self.source(field): value}) for value in values))

    async def listing(self, filters: list[Filter], since: Filter | None) -> AsyncIterator[list[Record]]:
        if since is not None:
            async for page in self._changed(since):
                yield page
            return
        query = dict(filter(None, map(_parameter, filters)))
        async for page in self.listed(f"/{self.kind}", query):
            yield list(map(self.tidy, page))

    async def insert(self, values: Record, key: str) -> Record:
        return await self.post(f"/{self.kind}", nested(values | {f"metadata.{STAMP}": self.journal.stamp}), key)

    def stamp_on(self, record: Record) -> str | None:
        return dig(record, f"metadata.{STAMP}") or None

    async def change(self, record: Record, values: Record, key: str) -> Record:
        return await self.post(f"/{self.kind}/{segment(record['id'])}", nested(values), key)

    async def remove(self, record: Record, key: str) -> None:
        await self.send(Message("DELETE", f"/{self.kind}/{segment(record['id'])}", write=True))

    async def post(self, path: str, form: Record, key: str) -> Record:
        return self.tidy(await self.send(post(path, form, key)))

    async def all(self, kind: str, query: Record, paging: Paging = _LIST) -> list[Record]:
        return [self.tidy(record) async for page in self.listed(f"/{kind}", query, paging) for record in page]

    def tidy(self, record: Record) -> Record:
        """Keep what a contract can read, since a write's answer is stored, and add the currency's `digits`."""
        if record.get("currency"):
            record["digits"] = digits(record["currency"])
        if lines := record.pop("lines", None):
            record["first_line"] = next((line.get("description") for line in lines["data"]), None)
        return {name: value for name, value in record.items() if value is not None}

    async def _retrieve(self, id: str) -> Record | None:
        try:
            record = await self.send(Message("GET", f"/{self.kind}/{segment(id)}"))
        except NotFound:
            return None
        return None if record.get("deleted") else self.tidy(record)

    async def _by_email(self, emails: list[str]) -> list[list[Record]]:
        """A list minds case, and search lags and matches loosely. Together, and compared again here, they find all."""
        spellings = dict.fromkeys(spelling for email in emails for spelling in (email, email.lower()))
        asked = [self.all(self.kind, {"email": spelling}) for spelling in spellings]
        if self.tool.effect == "read" and self.setting("search", True):
            queries = (" OR ".join(map(_clause, chunk)) for chunk in chunks(emails, SEARCH_CLAUSES))
            asked += [self.all(f"{self.kind}/search", {"query": query}, _SEARCH) for query in queries]
        # The lists come last, so that their copy of a record is the one kept.
        records = {record["id"]: record for found in reversed(await asyncio.gather(*asked)) for record in found}
        return grouped(emails, ((record.get("email"), record) for record in records.values()))

    async def _changed(self, since: Filter) -> AsyncIterator[list[Record]]:
        """Objects have no time of change, but events do. An event's copy is old and unpinned, so each is read anew."""
        start = _seconds(since.values[0])
        if start < time.time() - EVENTS_KEPT_S:
            raise Refused(f"{self.session.name} keeps changes for 30 days. Start later than that, or use `list`.")
        seen: set[str] = set()
        async for events in self.listed("/events", {"type": self.options["events"], "created[gte]": start}):
            newest = {dig(event, "data.object.id"): event["created"] for event in reversed(events)}
            ids = [id for id in newest if id and id not in seen and id.startswith(self.options["id_prefix"])]
            seen.update(ids)
            records = await asyncio.gather(*map(self._retrieve, ids))
            yield [record | {"updated": newest[record["id"]]} for record in records if record]

    async def listed(self, path: str, query: Record, paging: Paging = _LIST) -> AsyncIterator[list[Record]]:
        message = Message("GET", path, query)
        async for page in pages(self.session, message, paging, lambda body: body["data"], self.call.meter):
            yield page["data"]


def post(path: str, form: Record, key: str) -> Message:
    return Message("POST", path, body=form, encoding="form", headers={"idempotency-key": key}, write=True)


def _clause(email: str) -> str:
    return 'email:"{}"'.format(email.replace("\\", "\\\\").replace('"', '\\"'))


def _parameter(test: Filter) -> tuple[str, Json] | None:
    if isinstance(test.values[0], datetime):
        return (
            (f"{test.name}[{_RANGES[test.operator]}]", _seconds(test.values[0])) if test.operator in _RANGES else None
        )
    return (test.name, test.values[0]) if test.operator == "eq" else None


def _seconds(moment: Any) -> int:
    return int(moment.timestamp())
