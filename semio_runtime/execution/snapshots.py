"""Keeps a row's reads while it changes the very key by which they were found, so that a rerun can finish it."""

from semio_runtime.execution.context import Context
from semio_runtime.execution.layout import Layout
from semio_runtime.execution.state import Miss, Row
from semio_runtime.model.base import Json

KIND = "snapshot"
EXPIRES_S = 30 * 86_400


def needed(layout: Layout) -> bool:
    updates = (goal for goal in layout.job.goals.values() if goal.verb == "update")
    return any(goal.set.keys() & layout.catalog.types[goal.type].keys for goal in updates)


def save(context: Context, rows: list[Row]) -> None:
    snapshots = {_name(context, row): (_reads(context.layout, row), row.people) for row in rows}
    context.store.values.put_all(KIND, snapshots, EXPIRES_S)


def restore(context: Context, rows: list[Row]) -> None:
    names = [_name(context, row) for row in rows]
    snapshots = context.store.values.get_all(KIND, names)
    for row, name in zip(rows, names, strict=True):
        for step, saved in snapshots.get(name, {}).items():
            if step in context.layout.steps:
                row.values[step] = Miss(*saved["miss"]) if "miss" in saved else tuple(saved["outputs"])
                row.resumed = True


def discard(context: Context, rows: list[Row]) -> None:
    """Drop the snapshots of rows that are finished, or that never wrote."""
    context.store.values.delete(KIND, *(_name(context, row) for row in rows if not _half_done(row)))


def _half_done(row: Row) -> bool:
    return row.outcome == "unknown" or (row.outcome in ("held", "failed") and (row.wrote or row.resumed or row.begun))


def _reads(layout: Layout, row: Row) -> Json:
    return {
        step: {"miss": [value.status, value.reason]} if isinstance(value, Miss) else {"outputs": value}
        for step, value in row.values.items()
        if step not in layout.late
    }


def _name(context: Context, row: Row) -> str:
    identity = context.identity
    environment = identity.environment(context.layout.writes[-1])
    return context.keyring.hash(KIND, environment, context.job.name, identity.sameness(row), identity.all_inputs(row))
