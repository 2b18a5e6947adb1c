"""Turns a finished row into what the caller sees."""

from semio_runtime.execution.binding import matches, value_of
from semio_runtime.execution.context import Context
from semio_runtime.execution.judging import status_of
from semio_runtime.execution.state import Miss, Row
from semio_runtime.model.base import Json
from semio_runtime.model.plans import Binding
from semio_runtime.model.results import RowResult, SourceStatus
from semio_runtime.model.types import container_of


def shown_key(context: Context, row: Row, *, reveal: bool = False) -> str:
    """A key is how people find their row, so free text in it is only scrubbed. A personal type is masked."""
    parts = []
    for name, value in context.identity.key_parts(row).items():
        type_id = context.identity.key_type(name)
        declared = context.catalog.types.get(type_id or "")
        if value is None:
            parts.append("")
        elif reveal:
            parts.append(str(value))
        elif declared is not None and declared.free_text and name in context.job.inputs:
            others = (pair for pair in context.known([row]) if pair[0] != type_id)
            parts.append(context.redactor.scrub(str(value), others if "@" in value or " " in value else ()))
        elif name in context.job.inputs:
            parts.append(str(context.redactor.mask(type_id, value)))
        else:
            parts.append(str(context.redactor.mask(str(context.job.listed), {name: value}).get(name, "")))
    return " / ".join(parts)


def results(context: Context, row: Row, *, reveal: bool) -> list[RowResult]:
    """One for each input row: several where they formed one invoice's lines."""
    records: dict[str, Json] = {}
    sources: dict[str, dict[str, SourceStatus]] = {}
    for name, answers in context.layout.answers.items():
        goal = context.job.goals.get(name)
        every = goal is not None and goal.on_many == "all"
        found = {
            str(answer.connection): _shown(context, row, answer.binding, reveal, every)
            for answer in answers
            if answer.binding.step is None or answer.binding.step in row.values
        }
        present = {at: value for at, value in found.items() if value is not None and not isinstance(value, Miss)}
        if goal is not None and goal.several and goal.take == "all":
            sources[name] = {at: status_of(value) for at, value in found.items()}
            records[name] = present
        elif present:
            records[name] = next(iter(present.values()))
        if goal is not None and goal.take == "first" and (step := answers[0].binding.step) in row.values:
            tried = context.layout.steps[step].inputs.items()
            sources[name] = {at: status_of(value_of(context.layout, row, binding)) for at, binding in tried}
    key = shown_key(context, row, reveal=reveal)
    return [RowResult(number, key, row.outcome or "failed", row.reason, records, sources) for number in row.numbers]


def _shown(context: Context, row: Row, binding: Binding, reveal: bool, every: bool) -> Json | Miss:
    layout = context.layout
    if binding.step is not None and not layout.steps[binding.step].gives:
        outcome = row.values[binding.step]
        return outcome if isinstance(outcome, Miss) else {}
    value = matches(layout, row, binding) if every else value_of(layout, row, binding)
    if reveal or value is None or isinstance(value, Miss):
        return value
    type_id = str(layout.source_type(binding))
    if binding.field is not None:
        return context.redactor.mask(type_id, {binding.field: value}).get(binding.field)
    return context.redactor.mask(container_of(type_id) if every else type_id, value)
