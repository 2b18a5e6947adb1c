"""Whom a row concerns, by keyed hashes of their emails: what erasure finds entries by, and keeps out."""

from collections.abc import Iterable, Iterator

from semio_runtime.execution.binding import known, matches
from semio_runtime.execution.context import Context
from semio_runtime.execution.identity import normalised
from semio_runtime.execution.state import Miss, Row
from semio_runtime.model.base import Json
from semio_runtime.model.catalog import Catalog
from semio_runtime.model.plans import Binding
from semio_runtime.model.types import EMAIL, item_of
from semio_runtime.store.erasure import FORMERLY


def people_of(context: Context, row: Row) -> str | None:
    """Everyone whose email the row holds, in any input or in anything that it has read."""
    return " ".join(_hashes(context, known(context.layout, row))) or None


def written_people(context: Context, row: Row) -> list[str]:
    """Those whom the row's writes draw on. Deleting or voiding a record does not bring anyone back."""
    tools = context.catalog.tools
    steps = (step for step in context.layout.writes if step.effect != "delete" and not tools[step.tool].destructive)
    return _bound_to(context, row, (binding for step in steps for binding in step.inputs.values()))


def forget(context: Context, rows: list[Row]) -> None:
    if people := _hashes(context, ((EMAIL, row.inputs.get(str(context.job.erases))) for row in rows)):
        context.store.erasure.forget(*people)


def note_changes_of_email(context: Context, rows: list[Row]) -> None:
    """So that erasing someone under their new email also finds what was kept under the old."""
    changes: dict[str, tuple[Json, str | None]] = {}
    subject = [Binding(input=name) for name in context.job.subject_inputs]
    for step in (step for step in context.layout.writes if step.effect == "update"):
        given = context.job.goals[str(step.goal)].set
        for row in rows:
            before = _bound_to(context, row, [*subject, *(b for name, b in step.inputs.items() if name not in given)])
            for new in _bound_to(context, row, (step.inputs[name] for name in given)):
                changes |= {f"{new} {old}": (None, new) for old in before if old != new}
    if changes:
        context.store.values.put_all(FORMERLY, changes)


def _bound_to(context: Context, row: Row, bindings: Iterable[Binding]) -> list[str]:
    layout, values = context.layout, []
    for binding in bindings:
        if not layout.is_late(binding) and not isinstance(found := matches(layout, row, binding), Miss):
            values.append((layout.source_type(binding), found))
    return _hashes(context, values)


def _hashes(context: Context, values: Iterable[tuple[str | None, Json]]) -> list[str]:
    emails = {normalised(email) for type_id, value in values for email in _emails(context.catalog, type_id, value)}
    return [context.keyring.hash("person", email) for email in sorted(emails)]


def _emails(catalog: Catalog, type_id: str | None, value: Json) -> Iterator[str]:
    if type_id is None:
        return
    if isinstance(value, str):
        if "@" in value and catalog.is_a(type_id, EMAIL):
            yield value
    elif isinstance(value, list):
        for item in value:
            yield from _emails(catalog, item_of(type_id) or type_id, item)
    elif isinstance(value, dict) and type_id in catalog.types:
        for name, field in catalog.types[type_id].properties.items():
            if name in value:
                yield from _emails(catalog, field.type, value[name])
