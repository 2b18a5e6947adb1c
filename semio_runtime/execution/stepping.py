"""What a step does to a chunk of rows."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import cast

from semio_runtime.execution.binding import argument_sets, arguments, only, passed
from semio_runtime.execution.call import Outputs
from semio_runtime.execution.context import Context
from semio_runtime.execution.gate import Checked, open_gate
from semio_runtime.execution.judging import judge_miss, judge_reads
from semio_runtime.execution.previews import WriteList
from semio_runtime.execution.reading import Reader
from semio_runtime.execution.rehearsing import Rehearser
from semio_runtime.execution.state import Chunk, Miss, Row
from semio_runtime.execution.surveying import Survey
from semio_runtime.execution.writing import Writer
from semio_runtime.model.errors import BadOutput, Forbidden, Held, Lost, SemioError, SetupError, StepError
from semio_runtime.model.plans import Step

WRITERS_A_CALL = 2
"""Rows under way for each call that a connection allows at once: some of them are waiting for the ledger."""


class Steps:
    """With `listing`, writes are added to it instead of made. With `approved`, no others are made."""

    def __init__(self, context: Context, listing: WriteList | None, approved: WriteList | None) -> None:
        self._context = context
        self._layout = context.layout
        self._rehearsing = listing is not None
        self._checked: Checked = {}
        self._readers = {
            step.id: Reader(
                context.call(step), context.tasks, context.concurrency(step), step.id not in self._layout.late
            )
            for step in self._layout.plan.steps
            if step.kind == "tool" and not step.writes
        }
        self._writers: dict[str, Writer | Rehearser] = {
            step.id: Writer(context, step, approved) if listing is None else Rehearser(context, step, listing)
            for step in self._layout.writes
        }
        lasting = [step for step in self._layout.writes if step.effect == "create" and context.job.key_names]
        self._surveys = {step.id: Survey(context, step) for step in lasting if listing is None}
        self._slots = {s.id: asyncio.Semaphore(context.concurrency(s) * WRITERS_A_CALL) for s in self._layout.writes}

    async def run(self, step: Step, chunk: Chunk) -> None:
        context = self._context
        if step.writes:
            async with chunk.gate:
                if not chunk.gated:
                    await open_gate(context, chunk.open_rows, self._checked, rehearsing=self._rehearsing)
                    for step_id, survey in self._surveys.items():
                        await survey.mark([row for row in chunk.open_rows if step_id not in row.values])
                    chunk.gated = True
            context.allowance.count_failures(chunk)
        rows = [row for row in chunk.open_rows if step.id not in row.values]
        context.books.tallies[step.id].rows += len(rows)
        if step.kind == "tool":
            work = self._write if step.writes else self._read
            with context.redactor.watching(lambda: context.known(rows)):
                tasks = [asyncio.create_task(self._guarded(work, step, row, chunk)) for row in rows]
                context.tasks.update(tasks)
                await asyncio.gather(*tasks, return_exceptions=True)
                context.tasks.difference_update(tasks)
        for row in rows:
            if step.kind != "tool":
                row.values[step.id] = self._adapt(step, row) if step.kind == "adapter" else self._first(step, row)
            elif step.id not in row.values:
                row.settle("failed", f"not finished: {context.halted}")
            judge_reads(self._layout, row)

    async def _guarded(self, work: Callable[[Step, Row], Awaitable[None]], step: Step, row: Row, chunk: Chunk) -> None:
        """One row's trouble, whatever it is, becomes that row's outcome."""
        context, name = self._context, step.goal or step.id
        try:
            await work(step, row)
        except asyncio.CancelledError:
            row.settle("unknown" if row.in_doubt else "failed", f"{name}: {context.halted}")
        except Exception as error:
            self._note_drift(step, row, error)
            reason = str(error) if isinstance(error, SemioError) else f"{type(error).__name__}: {error}"
            if isinstance(error, SetupError):
                context.halt(reason)
            if isinstance(error, Held):
                row.settle("held", f"{name}: {reason}")
            elif isinstance(error, Forbidden):
                row.settle("failed", f"not written: {reason}")
            else:
                row.settle("unknown" if row.in_doubt or isinstance(error, Lost) else "failed", f"{name}: {reason}")
        finally:
            chunk.written += len(row.numbers) * step.writes
            if step.writes and row.outcome is not None:
                context.allowance.release_row(row)

    async def _read(self, step: Step, row: Row) -> None:
        if self._context.halted:
            return
        given = arguments(self._layout, row, step)
        if isinstance(given, Miss):
            row.values[step.id] = given
            return
        reader = self._readers[step.id]
        self._context.books.tallies[step.id].charged += not reader.has(given)
        try:
            outputs = await reader.read(given)
        except StepError as error:
            self._note_drift(step, row, error)
            row.values[step.id] = Miss.of(error)
            return
        if enriched := self._layout.catalog.tools[step.tool].enriches:
            record = cast(dict[str, object], only(self._layout, row, step.inputs[enriched]))
            added = set(step.gives[0].fields) - record.keys()
            outputs = ([record | {k: v for k, v in match.items() if k in added} for match in outputs[0]], *outputs[1:])
        row.values[step.id] = outputs

    async def _write(self, step: Step, row: Row) -> None:
        context = self._context
        async with self._slots[step.id]:
            if failing := context.allowance.too_many_failures(step):
                context.halt(failing)
            if context.halted:
                raise Forbidden(context.halted)
            sets = argument_sets(self._layout, row, step)
            if isinstance(sets, Miss) and sets.status == "pending":
                sets = argument_sets(self._layout, row, step, early=True)
            if isinstance(sets, Miss):
                judge_miss(row, str(step.goal), context.job.goals[str(step.goal)], sets)
            if row.outcome is not None:
                return
            try:
                written = await self._writers[step.id].write(row, [] if isinstance(sets, Miss) else sets)
            except StepError as error:
                context.allowance.note(step, failed=not isinstance(error, Held))
                raise
            context.allowance.note(step, failed=False)
            row.values[step.id] = sets if isinstance(sets, Miss) else written

    def _adapt(self, step: Step, row: Row) -> Outputs | Miss:
        binding, adapter = step.inputs["source"], self._layout.catalog.adapters[step.tool]
        source = only(self._layout, row, binding)
        if isinstance(source, Miss):
            return source
        self._context.books.tallies[step.id].charged += 1
        try:
            return ([self._context.order.workspace.records.adapt(adapter, passed(self._layout, binding, source))],)
        except StepError as error:
            return Miss.of(error)

    def _first(self, step: Step, row: Row) -> Outputs | Miss:
        """Only a definite absence moves on: a source that is down might have had the record."""
        for binding in step.inputs.values():
            found = only(self._layout, row, binding)
            if not isinstance(found, Miss):
                return ([found if binding.field is None else found.get(binding.field)],)
            if found.status != "absent":
                return found
        return Miss("absent", f"none of {', '.join(step.inputs)} has a match")

    def _note_drift(self, step: Step, row: Row, error: Exception) -> None:
        if isinstance(error, BadOutput):
            self._context.books.note_drift(f"{step.id}: {self._context.scrub(row, str(error))}")
