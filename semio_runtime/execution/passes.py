"""One pass of all a run's rows through its plan: in earnest, or as a rehearsal that only lists the writes."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from decimal import Decimal

from semio_runtime.execution import snapshots
from semio_runtime.execution.admission import Admission
from semio_runtime.execution.cases import keep_cases
from semio_runtime.execution.context import Context
from semio_runtime.execution.judging import judge_inputs, judge_reads
from semio_runtime.execution.packing import PackedRows
from semio_runtime.execution.people import forget
from semio_runtime.execution.previews import WriteList
from semio_runtime.execution.reporting import results
from semio_runtime.execution.sources import Source
from semio_runtime.execution.state import Chunk, Miss, Row
from semio_runtime.execution.stepping import Steps
from semio_runtime.model.errors import Forbidden, StepError
from semio_runtime.model.jobs import ROW
from semio_runtime.model.receipts import FINISHED, Outcome
from semio_runtime.model.results import RowResult

WOULD_WRITE = "preview: it would be written"
SAMPLE = 200
"""Rows kept masked for showing elsewhere, even when the caller reveals."""


class Pass:
    def __init__(self, context: Context, *, rehearsing: bool, approved: WriteList | None) -> None:
        self._context = context
        self._approved = approved
        context.allowance.begin_pass()
        self.listed = WriteList(context.occasion) if rehearsing else None
        self.steps = Steps(context, self.listed, approved)
        self._source = Source(context)
        self._admission = Admission(context)
        self._price = context.order.quote.row(context.layout, rehearsing=rehearsing)
        self._unfinished: dict[int, Chunk] = {}
        self.rows = PackedRows()
        self.counts: Counter[Outcome] = Counter()
        self.sample: list[RowResult] = []
        self.chunks = self._chunks()
        """The chunks that have work in them. Any other is finished on the way."""

    @property
    def broken(self) -> bool:
        """There may be rows that nobody saw."""
        return self._source.partial

    @property
    def under_way(self) -> int:
        """The writes made so far in unfinished chunks, in rows' worth. Any thread may ask."""
        return sum(chunk.written for chunk in list(self._unfinished.values())) // (
            len(self._context.layout.writes) or 1
        )

    async def _chunks(self) -> AsyncIterator[Chunk]:
        context, number = self._context, 0
        try:
            async for rows in self._source.batches():
                number += 1
                chunk = self._unfinished[number] = Chunk(number, rows)
                await self._admit(chunk)
                if chunk.open_rows:
                    yield chunk
                else:
                    await self.finish(chunk)
        except (StepError, Forbidden) as error:
            self._source.partial = True
            context.notes.append(context.redactor.scrub(f"The rows could not all be listed: {error}"))

    async def finish(self, chunk: Chunk) -> None:
        context = self._context
        if self._unfinished.pop(chunk.number, None) is None:
            return
        for row in chunk.rows:
            self._conclude(row)
            if row.outcome not in FINISHED:
                row.reason = context.scrub(row, row.reason)
            if self._source.cursor is not None:
                self._source.cursor.note(row.inputs[ROW], row.outcome in FINISHED and not row.deferred)
            if self.listed is not None:
                done = (key for step, key in row.entry_keys.items() if step in row.entries and step in row.values)
                self.listed.needless.update(done)
            reported = results(context, row, reveal=context.order.reveal)
            self.rows.extend(reported)
            self.counts.update(each.outcome for each in reported)
            if len(self.sample) < SAMPLE:
                self.sample += results(context, row, reveal=False) if context.order.reveal else reported
        context.allowance.count_failures(chunk)
        await context.purse.keep_only(self._credits_needed)
        if self.listed is None and context.layout.writes:
            await self._tidy([row for row in chunk.rows if row.entry_keys])

    async def end(self) -> None:
        """Account for every row that is left, and move the cursor if the whole listing was read."""
        if self._context.halted and not self._context.order.lists:
            await anext(self.chunks, None)
        for chunk in list(self._unfinished.values()):
            await self.finish(chunk)
        if self.listed is None and self._source.cursor is not None and self._source.exhausted:
            await asyncio.to_thread(self._source.cursor.advance)

    async def _admit(self, chunk: Chunk) -> None:
        context = self._context
        for step in context.layout.steps:
            context.books.tallies[step].expected += len(chunk) * context.order.lists
        await self._admission.admit(chunk.open_rows)
        for row in chunk.open_rows:
            judge_inputs(context.layout, row)
            judge_reads(context.layout, row)
            if context.order.lists and context.layout.writes:
                self._keep_to_the_preview(row)
        rows = chunk.open_rows
        afforded = 0 if context.halted else await context.purse.reserve(self._price, len(rows))
        for row in rows[afforded:]:
            row.settle("failed", f"not started: {context.halted or 'the budget has no credits left for this row'}")

    def _credits_needed(self) -> Decimal:
        books, listing = self._context.books, self._context.layout.plan.listing
        next_page = books.tallies[listing.id].price if listing else 0
        return books.receipt().actual + next_page + self._price * sum(map(len, self._unfinished.values()))

    def _keep_to_the_preview(self, row: Row) -> None:
        name = self._context.keyring.hash("row", self._context.identity.sameness(row))
        if self._approved is not None and name not in self._approved.rows:
            row.settle("skipped", "it came after the preview, and is left for the next run")
            row.deferred = True
        elif self.listed is not None:
            self.listed.rows.add(name)

    def _conclude(self, row: Row) -> None:
        layout = self._context.layout
        judge_reads(layout, row)
        if any(step not in row.values for step in layout.steps):
            row.settle("failed", f"not finished: {self._context.halted}")
        elif not layout.writes:
            down = [v.reason for v in row.values.values() if isinstance(v, Miss) and v.status == "unavailable"]
            row.settle("done", self._context.scrub(row, f"incomplete: {down[0]}") if down else "")
        elif not row.wrote:
            row.settle("already_done", "nothing needed writing")
        elif self.listed is not None:
            row.settle("skipped", WOULD_WRITE)
        else:
            row.settle("done")

    async def _tidy(self, rows: list[Row]) -> None:
        context = self._context
        await keep_cases(context, rows)
        if snapshots.needed(context.layout):
            await asyncio.to_thread(snapshots.discard, context, rows)
        if context.job.erases:
            # Again, since the deletes have left entries of their own.
            await asyncio.to_thread(forget, context, [row for row in rows if row.outcome in ("done", "already_done")])
