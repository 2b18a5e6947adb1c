"""What makes a write the same write in any later run. Stored ledgers and vendors' records depend on every byte."""

import hashlib
import json
from collections import Counter
from decimal import Decimal

from semio_runtime.execution.layout import Layout
from semio_runtime.execution.state import Row
from semio_runtime.governance.keyring import Keyring
from semio_runtime.model.base import Json
from semio_runtime.model.goals import literal, reference
from semio_runtime.model.jobs import ROW
from semio_runtime.model.plans import Step
from semio_runtime.model.types import AMOUNT, EMAIL


def canonical(value: Json) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), default=str)


def normalised(anchor: Json) -> str:
    return str(anchor).strip().lower()


class Identity:
    def __init__(self, layout: Layout, keyring: Keyring, workspace: str, environments: dict[str, str]) -> None:
        self._layout = layout
        self._job = layout.job
        self._keyring = keyring
        self._workspace = workspace
        self._environments = environments
        listed = layout.catalog.types.get(self._job.listed or "")
        self._record_key = () if listed is None else ("id",) if "id" in listed.properties else listed.keys[:1]
        self._feeding = {name: self._inputs_feeding(name) for name in self._job.goals}

    def key_parts(self, row: Row) -> dict[str, Json]:
        """The business key as the job states it. A listed job that states none is known by its record's id."""
        record = row.inputs.get(ROW, {})
        names = self._job.key_names or self._record_key
        found = {name: row.inputs[name] if name in row.inputs else record.get(name) for name in names}
        # Leaving out an absent revision lets a job gain one without changing its keys.
        return {name: value for name, value in found.items() if value is not None or name != self._job.revision}

    def key_type(self, name: str) -> str | None:
        if name in self._job.inputs:
            return self._job.inputs[name].type
        return self._layout.catalog.types[str(self._job.listed)].properties[name].type

    def business_key(self, row: Row, run: str, met: Counter[str]) -> str:
        """With no lasting key, a row's holds for one change of its record, or else for this run and its retries.

        `met` counts the rows so far that are alike, so that each is written, wherever it stands in its file.
        """
        name = self.sameness(row)
        if self._job.key_names:
            return name
        if change := self._change(row):
            return canonical([name, *change])
        met[name] += 1
        return canonical([run, name, met[name]])

    def sameness(self, row: Row) -> str:
        """What the row is known by from one run to the next, whether or not the job has a key."""
        if self._job.key_names or self._record_key:
            return self._joined(self.key_parts(row))
        return self._keyring.hash("row", self.all_inputs(row), canonical(row.inputs.get(ROW)))

    def entry_key(self, row: Row, step: Step) -> str:
        """An `ensure` cannot conflict, so other inputs or another connection simply give it another entry."""
        extra = [self.inputs(row, step), str(step.connection)] if step.effect == "ensure" else []
        return self._keyring.hash("entry", self.environment(step), *self._place(row, step), *extra)

    def case_key(self, row: Row) -> str:
        name = row.key if self._job.key == "run" else self.sameness(row)
        return self._keyring.hash("case", self.environment(self._layout.writes[-1]), self._job.name, name)

    def twin(self, row: Row, step: Step) -> str | None:
        goal = self._job.goals[str(step.goal)]
        if step.effect != "create" or not self._job.key_names:
            return None
        parts = {name: value for name, value in self.key_parts(row).items() if name != self._job.revision}
        scope = [self._job.name, str(step.goal), str(step.connection) * goal.several] if goal.distinct else []
        return self._keyring.hash("twin", self.environment(step), goal.type, self._joined(parts), *scope)

    def stamp(self, row: Row, step: Step) -> str:
        """Unkeyed, so that it outlives the store and its key."""
        return self._unkeyed(*self._place(row, step))

    def anchor_stamp(self, row: Row, step: Step, anchor: Json) -> str:
        """A row whose anchor was corrected asks for another record, which the first one's vendor key would not make."""
        return self._unkeyed(*self._place(row, step), normalised(anchor))

    def anchor_key(self, step: Step, target: str, anchor: Json) -> str:
        written = self._job.goals[str(step.goal)].type
        return self._keyring.hash("anchor", self.environment(step), target, written, normalised(anchor))

    def inputs(self, row: Row, step: Step) -> str:
        """A digest of what the job gives this write. Data that is read from vendors is no part of it."""
        goal = self._job.goals[str(step.goal)]
        given = {name: self.given(row, name) for name in self._feeding[str(step.goal)]}
        fixed = {
            name: self._plain(self._layout.argument_type(step, name), literal(value))
            for name, value in goal.set.items()
            if reference(value) is None
        }
        return self._keyring.hash("inputs", canonical([{k: v for k, v in given.items() if v is not None}, fixed]))

    def all_inputs(self, row: Row) -> str:
        given = {name: self.given(row, name) for name in self._job.inputs}
        return self._keyring.hash("inputs", canonical(given), *self._change(row))

    def given(self, row: Row, name: str) -> Json:
        """An input, in the one spelling by which it is compared."""
        return self._plain(self._job.inputs[name].type, row.inputs.get(name))

    def environment(self, step: Step) -> str:
        return self._environments[str(step.connection)]

    def _change(self, row: Row) -> list[str]:
        """Of a job that handles each change of a record: which change this is."""
        each_change = self._job.each and self._job.each.changed and not self._job.key_names
        changed_at = each_change and row.inputs.get(ROW, {}).get("updated_at")
        return [changed_at] if changed_at else []

    def _place(self, row: Row, step: Step) -> list[str]:
        several = self._job.goals[str(step.goal)].several
        return [self._job.name, str(step.goal), row.key, *[str(step.connection)] * several]

    def _unkeyed(self, *parts: str) -> str:
        return hashlib.sha256(canonical([self._workspace, *parts]).encode()).hexdigest()[:32]

    def _joined(self, parts: dict[str, Json]) -> str:
        return canonical([str(self._plain(self.key_type(name), parts[name])) for name in sorted(parts)])

    def _plain(self, type_id: str | None, value: Json) -> Json:
        """Case, trailing zeros and the order of an invoice's lines make no difference."""
        if isinstance(value, list):
            return sorted(value, key=canonical)
        if value is not None and self._layout.catalog.is_a(type_id, EMAIL):
            return normalised(value)
        if value is not None and self._layout.catalog.is_a(type_id, AMOUNT):
            return f"{Decimal(str(value)).normalize():f}"
        return value

    def _inputs_feeding(self, goal_name: str) -> list[str]:
        """Leaves out what only later writes or guards use, so correcting that is no conflict with this one."""
        used = set(self._job.subject_inputs)
        for name, goal in self._job.goals.items():
            used.update(found.name for found in map(reference, goal.set.values()) if found)
            used.add(goal.about or "")
            if name == goal_name:
                break
        return sorted(used & self._job.inputs.keys())
