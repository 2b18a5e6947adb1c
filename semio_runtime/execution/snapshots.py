"""Keeps a row's reads while it changes the very key by which they were found, so that a rerun can finish it."""

from semio_runtime.execution.context import Context
from semio_runtime.execution.layout import Layout
from semio_runtime.execution.state import Miss, Row

KIND = "snapshot"
EXPIRES_S = 30 * 86_400


def needed(layout: Layout) -> bool:
    updates = (goal for goal in layout.job.goals.values() if goal.verb == "update")
    return any(goal.set.keys() & layout.catalog.types[goal.type].keys for goal in updates)


def save(context: Context, rows: list[Row]) -> None:
    for row in rows:
        reads = {
            step: {"miss": [value.status, value.reason]} if isinstance(value, Miss) else {"outputs": value}
            for step, value in row.values.items()
            if step not in context.layout.late
        }
        person = row.people[0] if row.people else None
        context.store.values.put(KIND, _name(context, row), reads, expires_s=EXPIRES_S, person=person)


def restore(context: Context, rows: list[Row]) -> None:
    for row in rows:
        for step, saved in (context.store.values.get(KIND, _name(context, row)) or {}).items():
            if step in context.layout.steps:
                row.values[step] = Miss(*saved["miss"]) if "miss" in saved else tuple(saved["outputs"])
                row.resumed = True


def discard(context: Context, rows: list[Row]) -> None:
    """Drop the snapshots of rows that are finished, or that never wrote."""
    for row in rows:
        half_done = row.outcome == "unknown" or (row.outcome in ("held", "failed") and (row.wrote or row.resumed))
        if not half_done:
            context.store.values.delete(KIND, _name(context, row))


def _name(context: Context, row: Row) -> str:
    identity = context.identity
    environment = identity.environment(context.layout.writes[-1])
    return context.keyring.hash(KIND, environment, context.job.name, identity.sameness(row), identity.all_inputs(row))
