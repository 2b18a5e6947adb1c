"""A run, as its orchestrator sees it: blocking calls that any thread may make, over one event loop."""

import asyncio
import contextlib
import threading
import time
from collections import Counter
from collections.abc import Callable, Coroutine, Iterable, Iterator
from concurrent.futures import wait
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import TracebackType
from typing import Any, Self, TypeVar

from semio_runtime.execution.context import Context
from semio_runtime.execution.order import Order
from semio_runtime.execution.packing import PackedRows
from semio_runtime.execution.passes import WOULD_WRITE, Pass
from semio_runtime.execution.previews import EXPIRES_HOURS, WriteList, save_preview
from semio_runtime.execution.state import Chunk
from semio_runtime.model.errors import SetupError
from semio_runtime.model.receipts import FINISHED, Outcome, Status
from semio_runtime.model.results import Preview, Progress, Result, RowResult, StepReport

T = TypeVar("T")

BEAT_S = 2
PROGRESS_S = 0.25
GRACE_S = 1
"""After a cancellation, writes that are under way get this long to end."""
CANCELLED = "the run was cancelled"


class Run:
    """Entering opens the receipt. Leaving closes it, however the block ends, and sets `result`."""

    result: Result

    def __init__(self, order: Order, run_id: str, on_progress: Callable[[Progress], None] | None = None) -> None:
        self._order = order
        self._on_progress = on_progress or (lambda _: None)
        self._context = context = Context(order, run_id)
        self._pass = Pass(context, rehearsing=bool(order.quote.rehearsals), approved=order.approved)
        self._approvals = [p.approval for p in (order.workspace.settings.policy, context.job.policy) if p.approval]
        self._counted = 0
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="semio-run", daemon=True)
        self._heart = threading.Thread(target=self._beat, name="semio-lease", daemon=True)
        self._ended = threading.Event()
        self._working: set[asyncio.Task[Any]] = set()
        for step in context.layout.steps if order.total is not None else ():
            context.books.tallies[step].expected = len(order.rows) * order.quote.runs(context.layout, step)

    def __enter__(self) -> Self:
        self._order.store.runs.open(self._context.books.receipt(), self._order.certificate)
        self._thread.start()
        self._heart.start()
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        if error is not None:
            self._stop("the run ended early" if isinstance(error, Exception) else CANCELLED)
        try:
            self._wait(self._wind_down())
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()
            self._ended.set()
            self._heart.join()
            self._close(broken=error is not None)

    def chunks(self) -> Iterator[Chunk]:
        if (
            self._pass.listed is not None
            and not self._order.preview
            and not self._wait(self._rehearse(self._pass.listed))
        ):
            return
        while (chunk := self._wait(self._next())) is not None:
            self._report()
            yield chunk

    def step(self, step_id: str, chunk: Chunk) -> StepReport:
        began, rows = time.perf_counter(), chunk.open_rows
        self._wait(self._pass.steps.run(self._context.layout.steps[step_id], chunk), len(chunk) > 1)
        stopped = [row.outcome for row in rows if row.outcome is not None]
        failed = sum(outcome not in FINISHED for outcome in stopped)
        report = StepReport(step_id, len(rows), len(stopped), failed, time.perf_counter() - began)
        self._report(report)
        return report

    def finish(self, chunk: Chunk) -> None:
        self._wait(self._finish(chunk))
        self._report()

    def cancel(self) -> None:
        """No further write starts, and those under way are cut short after a moment. A later run resumes them."""
        self._stop(CANCELLED)

    def masked_rows(self) -> list[RowResult]:
        """The first rows, masked whatever the caller asked, and without their keys."""
        return [replace(row, key="") for row in self._awaiting_approval(self._pass.sample)]

    async def _rehearse(self, listed: WriteList) -> bool:
        """Go through the rows without writing. Returns whether the writes that this shows may now be made."""
        context = self._context
        async for chunk in self._pass.chunks:
            for step in context.layout.plan.steps:
                await self._pass.steps.run(step, chunk)
            await self._pass.finish(chunk)
        if self._order.approved is not None and not context.halted:
            listed.check_against(self._order.approved)
        elif self._needs_approval() or context.halted:
            context.books.preview = True
            return False
        self._pass = Pass(context, rehearsing=False, approved=self._order.approved or listed)
        return True

    async def _next(self) -> Chunk | None:
        chunk = await anext(self._pass.chunks, None)
        self._count()
        return chunk

    async def _finish(self, chunk: Chunk) -> None:
        await self._pass.finish(chunk)
        self._count()

    def _beat(self) -> None:
        """On a thread of its own, so that a tool which blocks the loop does not cost the run its lease."""
        while not self._ended.wait(BEAT_S):
            # A missed beat only shortens the lease, and the ledger refuses a run that has lost its claims.
            with contextlib.suppress(SetupError):
                self._order.store.runs.beat(self._context.books.receipt())

    async def _wind_down(self) -> None:
        context = self._context
        try:
            await asyncio.gather(*(self._working - {asyncio.current_task()}), return_exceptions=True)
            await self._pass.end()
            await context.claims.drain()
        finally:
            self._cut_short()
            await asyncio.gather(*context.tasks, return_exceptions=True)
            await context.sessions.aclose()
            await self._loop.shutdown_asyncgens()

    def _stop(self, reason: str) -> None:
        self._context.halt(reason)
        with contextlib.suppress(RuntimeError):  # The run has already ended.
            self._loop.call_soon_threadsafe(self._loop.call_later, GRACE_S, self._cut_short)

    def _cut_short(self) -> None:
        for task in list(self._context.tasks):
            task.cancel()

    def _wait(self, work: Coroutine[Any, Any, T], reporting: bool = False) -> T:
        async def tracked() -> T:
            task = asyncio.current_task()
            assert task is not None
            self._working.add(task)
            try:
                return await work
            finally:
                self._working.discard(task)

        future = asyncio.run_coroutine_threadsafe(tracked(), self._loop)
        while reporting and not wait([future], PROGRESS_S).done:
            self._report()
        return future.result()

    def _count(self) -> None:
        self._context.books.counts = self._pass.counts.copy()
        self._counted = len(self._pass.rows)

    def _report(self, step: StepReport | None = None) -> None:
        self._on_progress(Progress(self._counted, self._order.total, step, self._pass.under_way))

    def _needs_approval(self) -> tuple[str, ...]:
        listed = self._pass.listed
        if listed is None or self._order.approved is not None:
            return ()
        return tuple(dict.fromkeys(rule for approval in self._approvals for rule in listed.rules_met(approval)))

    def _awaiting_approval(self, rows: Iterable[RowResult]) -> Iterable[RowResult]:
        if self._order.preview or self._pass.listed is None:
            return rows
        outcome: Outcome = "held" if self._needs_approval() else "failed"
        reason = "waits for approval" if outcome == "held" else "not written"
        return (replace(row, outcome=outcome, reason=reason) if row.reason == WOULD_WRITE else row for row in rows)

    def _close(self, broken: bool) -> None:
        context = self._context
        found = self._pass.rows
        rows = (found if self._pass.listed is None else PackedRows(self._awaiting_approval(found))).in_order()
        context.books.counts = Counter(row.outcome for row in rows)
        complete = not (broken or self._pass.broken or context.halted)
        status: Status = "completed" if complete and context.books.counts.keys() <= FINISHED else "failed"
        if context.halted:
            context.notes.append(f"Stopped: {context.redactor.scrub(context.halted)}.")
        preview = self._preview() if context.books.preview and complete else None
        receipt = context.books.receipt("cancelled" if context.halted == CANCELLED else status)
        self._order.store.runs.close(receipt)
        self.result = Result(receipt.counts, rows, receipt, preview, (*context.notes, *self._not_covered()))

    def _preview(self) -> Preview | None:
        listed, job = self._pass.listed, self._context.job.name
        if listed is None:
            return None
        hours = min((approval.expires_hours for approval in self._approvals), default=EXPIRES_HOURS)
        for passed in listed.limits_passed(self._context.job.limits):
            self._context.notes.append(f"Applying this preview would leave some rows unwritten: {passed}.")
        save_preview(self._order.store, listed, job, hours)
        return Preview(
            id=listed.id,
            job=job,
            expires=datetime.now(UTC) + timedelta(hours=hours),
            writes=tuple(listed.writes),
            totals=listed.totals,
            needs_approval=self._needs_approval(),
        )

    def _not_covered(self) -> Iterator[str]:
        covered = {step.connection for step in self._context.layout.writes}
        for name in self._order.workspace.settings.connections if self._context.job.erases else ():
            if name not in covered:
                yield f"Not covered: {name} has no tool that this job may erase with, so it may still hold the person."
