"""Where a run's rows come from: the caller, a vendor's listing, or the ledger."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from dataclasses import replace
from datetime import datetime

from semio_runtime.execution.admission import BEGUN
from semio_runtime.execution.context import Context
from semio_runtime.execution.cursors import Cursor
from semio_runtime.execution.invoking import invoke_listing
from semio_runtime.execution.judging import bound
from semio_runtime.execution.state import Row
from semio_runtime.model.base import Record
from semio_runtime.model.errors import Forbidden, InputError
from semio_runtime.model.goals import reference
from semio_runtime.model.guards import Guard
from semio_runtime.model.jobs import ROW, Each
from semio_runtime.model.plans import Step

SMALLEST_CHUNK, LARGEST_CHUNK, CHUNKS = 500, 2000, 50
IDS_A_FILTER = 50


def chunk_size(rows: int) -> int:
    """Large jobs get larger chunks, so that their graph in the UI stays small."""
    return min(max(rows // CHUNKS, SMALLEST_CHUNK), LARGEST_CHUNK)


class Source:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._parameters = context.order.rows[0].inputs if context.order.lists else {}
        self.cursor: Cursor | None = None
        self.exhausted = False
        self.partial = False

    async def batches(self) -> AsyncIterator[list[Row]]:
        given = self._context.order.rows
        if not self._context.order.lists:
            size = chunk_size(len(given))
            for start in range(0, len(given), size):
                yield [Row(row.numbers, row.inputs) for row in given[start : start + size]]
        else:
            batch: list[Row] = []
            count = 0
            async for record in self._records():
                count += 1
                batch.append(Row((count,), {**self._parameters, ROW: record}))
                if "@error" in record:
                    batch[-1].settle("failed", record.pop("@error"))
                if len(batch) >= chunk_size(count * CHUNKS // 10):
                    yield batch
                    batch = []
            if batch:
                yield batch
        self.exhausted = True

    async def _records(self) -> AsyncIterator[Record]:
        context = self._context
        each, listing = context.job.each, context.layout.plan.listing
        assert each is not None
        if listing is None:
            for record in await self._created(each):
                yield record
            return
        if each.changed:
            parameters = context.identity.all_inputs(Row((), self._parameters))
            place = [context.identity.environment(listing), await context.target(listing.connection)]
            name = context.keyring.hash("cursor", context.job.name, each.changed, parameters, *place)
            self.cursor = await asyncio.to_thread(Cursor, context.store, name, each)
        met: set[str] = set()
        # A write can move a record within the listing, or out of it, and the next page would then pass over another.
        disturbed = any(step.connection == listing.connection for step in context.layout.writes)
        waiting = []
        async for record in self._listed(listing):
            record_id = str(record.get("id", len(met)))
            if record_id not in met and (self.cursor is None or self.cursor.is_news(record)):
                if disturbed:
                    waiting.append(record)
                else:
                    yield record
            met.add(record_id)
        for record in waiting:
            yield record

    async def _listed(self, listing: Step) -> AsyncIterator[Record]:
        layout = self._context.layout
        # A row that its own first write takes out of the listing could never be finished.
        spoiled = {guard for step in layout.writes[:-1] for guard in layout.spoils[step.id]}
        guards = [bound(g, self._parameters) for g in layout.guards.get(ROW, ()) if (ROW, g.field) not in spoiled]
        async for record in self._pages(listing, self.cursor.since if self.cursor else None, guards):
            yield record
        pending = self.cursor.pending if self.cursor else {}
        ids = sorted(pending)
        size = IDS_A_FILTER if "id" in self._context.catalog.tools[listing.tool].filters else max(len(ids), 1)
        for start in range(0, len(ids), size):
            some = ids[start : start + size]
            since = min(datetime.fromisoformat(pending[record_id]) for record_id in some)
            async for record in self._pages(listing, since, [Guard(on=ROW, field="id", operator="in", value=some)]):
                if str(record.get("id")) in pending:
                    yield record

    async def _pages(self, listing: Step, since: datetime | None, guards: Iterable[Guard]) -> AsyncIterator[Record]:
        context = self._context
        call, tally = context.call(listing), context.books.tallies[listing.id]
        pushed = tuple(guard for guard in guards if guard.field in call.tool.filters and None not in guard.values)
        pages = invoke_listing(replace(call, filters=pushed), {"since": since.isoformat()} if since else {})
        tally.expected = max(tally.expected, 1)
        while context.halted is None:
            if not await context.purse.reserve(tally.price, 1):
                raise Forbidden("the budget ran out before the listing ended")
            with context.redactor.watching(tuple):
                page = await anext(pages, None)
            if page is None:
                await context.purse.release(tally.price)
                return
            tally.charged += 1
            tally.rows += len(page)
            for record in page:
                yield record
        raise Forbidden(f"the listing was not read to its end: {context.halted}")

    async def _created(self, each: Each) -> list[Record]:
        """Records that the run created, never those that it only found."""
        context, used = self._context, reference(each.run)
        name = str(self._parameters[used.name] if used else each.run)
        receipt = (await asyncio.to_thread(context.store.receipts.get, name)).receipt
        target = await context.target(each.at)
        found = await asyncio.to_thread(
            lambda: context.store.ledger.find(type=each.created, receipts=[receipt.id, *receipt.parts], states=BEGUN)
        )
        made = [entry for entry in found if entry.created and entry.record_id]
        if unnamed := sum(e.state in ("open", "unknown") or (e.created and not e.record_id) for e in found if e.goal):
            self.partial = True
            context.notes.append(
                f"That run left {unnamed} {each.created} half done or with no known id, which this job cannot list."
            )
        if made and all(entry.target != target for entry in made):
            raise InputError(f"That run created its {each.created} records at another account than {each.at}.")
        return [{"id": entry.record_id} for entry in sorted(made, key=lambda e: e.updated) if entry.target == target]
