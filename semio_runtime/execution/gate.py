"""What must be true of a row before its first write: every read and guard has passed, and nobody is erased."""

import asyncio
from collections.abc import Iterator

from semio_runtime.execution import snapshots
from semio_runtime.execution.binding import argument_sets, matches
from semio_runtime.execution.context import Context
from semio_runtime.execution.identity import person
from semio_runtime.execution.invoking import vet
from semio_runtime.execution.judging import judge_miss, judge_reads
from semio_runtime.execution.state import Miss, Row
from semio_runtime.model.base import Json
from semio_runtime.model.catalog import Catalog
from semio_runtime.model.errors import StepError
from semio_runtime.model.plans import Step
from semio_runtime.model.types import EMAIL


async def open_gate(context: Context, rows: list[Row], *, rehearsing: bool) -> None:
    for row in rows:
        judge_reads(context.layout, row)
        _resolve_every_write(context, row)
        row.people = tuple(dict.fromkeys(person(context.keyring, email) for email in _emails(context, row)))
    for step in context.layout.writes:
        await _vet(context, step, [row for row in rows if row.outcome is None and step.id not in row.values])
    rows = [row for row in rows if row.outcome is None]
    if context.job.erases:
        if not rehearsing:
            # First, so that a sync which is running now cannot bring the person back.
            await asyncio.to_thread(forget, context, rows)
    elif any(step.effect != "delete" for step in context.layout.writes):
        await _keep_erased_people_out(context, rows)
    if snapshots.needed(context.layout) and not rehearsing:
        await asyncio.to_thread(snapshots.save, context, [row for row in rows if row.outcome is None])


def forget(context: Context, rows: list[Row]) -> None:
    if rows:
        context.store.erasure.forget(*(person(context.keyring, row.inputs[str(context.job.erases)]) for row in rows))


def _resolve_every_write(context: Context, row: Row) -> None:
    """A record that a later write needs and cannot have stops the row now, not halfway."""
    absent = 0
    for step in context.layout.writes:
        if row.outcome is None and step.id not in row.values:
            sets = argument_sets(context.layout, row, step, early=True)
            if isinstance(sets, Miss):
                judge_miss(row, str(step.goal), context.job.goals[str(step.goal)], sets)
                absent += context.job.goals[str(step.goal)].on_none is None and step.effect != "delete"
    if absent == len(context.layout.writes):
        row.settle("failed", "no connection has a matching record")


async def _vet(context: Context, step: Step, rows: list[Row]) -> None:
    """A write that its connector is sure to refuse stops the row before the earlier ones are made."""
    if any(context.layout.is_late(step.inputs[name]) for name in context.job.goals[str(step.goal)].set):
        return
    call = context.call(step)

    async def vet_row(row: Row) -> None:
        sets = argument_sets(context.layout, row, step, early=True)
        try:
            for arguments in () if isinstance(sets, Miss) else sets:
                await vet(call, arguments)
        except StepError as error:
            row.settle("failed", f"{step.goal}: {error}")

    await asyncio.gather(*map(vet_row, rows))


async def _keep_erased_people_out(context: Context, rows: list[Row]) -> None:
    people = [each for row in rows for each in row.people]
    erased = await asyncio.to_thread(context.store.erasure.erased, people) if people else set()
    for row in rows:
        if erased.intersection(row.people):
            row.settle(
                "skipped" if context.job.listed else "failed", "this person was erased, and is not written again"
            )


def _emails(context: Context, row: Row) -> Iterator[str]:
    """The emails in whatever the row's writes draw on."""
    layout = context.layout
    for binding in (b for step in layout.writes for b in step.inputs.values() if not layout.is_late(b)):
        found = matches(layout, row, binding)
        for value in () if isinstance(found, Miss) else found:
            yield from _emails_in(layout.catalog, layout.source_type(binding), value)


def _emails_in(catalog: Catalog, type_id: str | None, value: Json) -> Iterator[str]:
    if isinstance(value, str) and catalog.is_a(type_id, EMAIL):
        yield value
    elif isinstance(value, dict) and type_id in catalog.types:
        for key in catalog.types[type_id].keys:
            yield from _emails_in(catalog, catalog.types[type_id].properties[key].type, value.get(key))
