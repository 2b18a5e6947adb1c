"""What must be true of a row before its first write: every read and guard has passed, and nobody is erased."""

import asyncio
from typing import TypeAlias

from semio_runtime.execution import snapshots
from semio_runtime.execution.binding import argument_sets
from semio_runtime.execution.context import Context
from semio_runtime.execution.identity import canonical
from semio_runtime.execution.invoking import vet
from semio_runtime.execution.judging import judge_miss, judge_reads
from semio_runtime.execution.people import forget, note_changes_of_email, people_of, written_people
from semio_runtime.execution.state import Miss, Row
from semio_runtime.model.errors import StepError
from semio_runtime.model.plans import Step

Checked: TypeAlias = dict[str, tuple[str, int]]
"""For each thing that a row found absent and goes on to write, that row's key and number."""


async def open_gate(context: Context, rows: list[Row], checked: Checked, *, rehearsing: bool) -> None:
    for row in rows:
        judge_reads(context.layout, row)
        _resolve_every_write(context, row)
        row.people = people_of(context, row)
    for step in context.layout.writes:
        await _vet(context, step, [row for row in rows if row.outcome is None and step.id not in row.values])
    rows = [row for row in rows if row.outcome is None]
    if context.job.erases:
        if not rehearsing:
            # First, so that a sync which is running now cannot bring the person back.
            await asyncio.to_thread(forget, context, rows)
    else:
        await _keep_erased_people_out(context, rows)
    _hold_repeated_checks(context, rows, checked)
    if snapshots.needed(context.layout) and not rehearsing:
        rows = [row for row in rows if row.outcome is None]
        await asyncio.to_thread(snapshots.save, context, rows)
        await asyncio.to_thread(note_changes_of_email, context, rows)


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


def _hold_repeated_checks(context: Context, rows: list[Row], checked: Checked) -> None:
    """Reads come before writes, so two rows would both find free what only one of them may take."""
    job = context.job
    written = {job.goals[str(step.goal)].type for step in context.layout.writes if step.effect != "delete"}
    for name, goal in job.goals.items():
        about = [goal.about] if goal.about else job.subject_inputs
        if goal.on_found == "continue" or goal.type not in written or goal.source or goal.follow or not about:
            continue
        for row in (row for row in rows if row.outcome is None):
            subject = canonical([name, *(context.identity.given(row, each) for each in about)])
            key, number = checked.setdefault(subject, (row.key, row.numbers[0]))
            if key != row.key and not row.begun:
                row.settle("held", f"{name}: row {number} is about to write a matching {goal.type}")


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
    erased = await asyncio.to_thread(context.store.erasure.erased, [row.people for row in rows if row.people])
    for row in rows if erased else ():
        if erased.intersection(written_people(context, row)):
            row.settle(
                "skipped" if context.job.listed else "failed", "this person was erased, and is not written again"
            )
