"""Write steps: claim, call, record."""

import asyncio
from dataclasses import replace

from semio_runtime.execution.admission import BEGUN, conflict, outputs_of, rivalry
from semio_runtime.execution.attempts import Attempt
from semio_runtime.execution.binding import record_input
from semio_runtime.execution.call import Outputs
from semio_runtime.execution.claims import Turns
from semio_runtime.execution.context import Context
from semio_runtime.execution.ensuring import Ensurer
from semio_runtime.execution.previews import WriteList
from semio_runtime.execution.rehearsing import fingerprint
from semio_runtime.execution.state import Row
from semio_runtime.execution.surveying import made_elsewhere
from semio_runtime.model.base import Json, Record
from semio_runtime.model.errors import Forbidden, Held
from semio_runtime.model.ledger import Entry
from semio_runtime.model.plans import Step


class Writer:
    def __init__(self, context: Context, step: Step, approved: WriteList | None) -> None:
        self._context = context
        self._step = step
        self._approved = approved
        self._call = context.call(step)
        self._tally = context.books.tallies[step.id]
        self._ensurer = Ensurer(context, step) if step.effect == "ensure" else None
        self._record_input = record_input(context.layout, step)
        self._kept = self._fields_to_keep()
        self._record_turn = Turns()
        self._changes: dict[str, Record] = {}

    async def write(self, row: Row, sets: list[Record]) -> Outputs:
        """`sets` is empty where the goal can do without a record that is not there; the ledger notes that too."""
        context, step, identity = self._context, self._step, self._context.identity
        target = await context.target(step.connection)
        new = context.entry(row.entry_keys[step.id], step, row, target, identity.inputs(row, step), str(step.goal))
        new.twin = identity.twin(row, step)
        async with context.allowance.for_row(row, step), context.claims.hold(new) as claim:
            entry = claim.entry
            if self._ensurer is None and (reason := conflict(entry, new.inputs, target)):
                raise Held(reason.partition(": ")[2])
            if entry.state == "done":
                if self._ensurer is None:
                    context.allowance.release(entry.key)
                    row.doubts -= {step.id}
                    return outputs_of(context, entry)
                entry = replace(entry)
            elif entry.state not in BEGUN:
                if reason := rivalry(row, entry.goal, claim.twins):
                    raise Held(reason.partition(": ")[2])
                entry.inputs, entry.target, entry.connection = new.inputs, target, new.connection
                entry.twin, entry.people = new.twin, new.people
            entry.receipt = new.receipt
            self._tally.charged += bool(sets)
            if not sets:
                outputs: Outputs = tuple([] for _ in step.gives)
            elif self._ensurer is not None:
                outputs = await self._ensure(self._ensurer, row, entry, sets[0])
            else:
                outputs = await self._change(row, entry, sets)
            if self._call.tool.destructive and sets:
                # Before this entry is done, since no later run would come back to it.
                await asyncio.to_thread(self._mark_undone, sets, target)
            row.doubts -= {step.id}
            self._close(entry, outputs)
        return outputs

    async def _ensure(self, ensurer: Ensurer, row: Row, entry: Entry, arguments: Record) -> Outputs:
        def before_create() -> None:
            # What an earlier run made cannot hang from a record that does not exist yet.
            for step_id, record_id in row.stamped.items():
                if self._step in self._context.layout.drawn_on[step_id]:
                    raise made_elsewhere(record_id)
            self._permit(row, [arguments], entry)

        try:
            ensured = await ensurer.ensure(row, arguments, entry.target, before_create)
        finally:
            if row.in_doubt:
                self._context.allowance.spend(entry.key)
        self._note(row, entry, ensured.outputs, sent=ensured.created, brand_new=ensured.brand_new)
        return ensured.outputs

    async def _change(self, row: Row, entry: Entry, sets: list[Record]) -> Outputs:
        self._permit(row, sets, entry)
        parents = [b.step for b in self._step.inputs.values() if self._context.layout.is_late(b)]
        brand_new = self._step.effect == "create" and any(parent in row.fresh for parent in parents)
        record_id = self._record_id(sets[0]) if self._step.effect == "update" and len(sets) == 1 else None
        stamp = self._context.identity.stamp(row, self._step)
        refusal = made_elsewhere(row.stamped[self._step.id]) if self._step.id in row.stamped else None
        async with self._record_turn(record_id or entry.key):
            if record_id in self._changes and self._record_input:
                # An earlier row changed this record after it was read.
                sets = [sets[0] | {self._record_input: sets[0][self._record_input] | self._changes[record_id]}]
            write = Attempt(self._context, row, entry, sets)
            row.doubts -= {self._step.id}
            try:
                outputs = await write.run(self._call, stamp, brand_new=brand_new, refusal=refusal)
            finally:
                if write.sent:
                    row.wrote = True
                    self._context.allowance.spend(entry.key)
            if record_id is not None and self._call.tool.writes:
                changed = {name: value for name, value in sets[0].items() if name in self._call.tool.writes}
                self._changes[record_id] = self._changes.get(record_id, {}) | changed
        self._note(row, entry, outputs, sent=write.sent, brand_new=write.first_try and self._step.effect == "create")
        return outputs

    def _permit(self, row: Row, sets: list[Record], entry: Entry) -> None:
        context = self._context
        approved = self._approved
        if approved and fingerprint(context, row, self._step, entry.target) not in approved.fingerprints:
            context.halt(f"row {row.numbers[0]} changed while preview {approved.id} was being applied")
        if reason := context.halted or context.allowance.reserve(entry.key, self._step, sets):
            raise Forbidden(reason)

    def _note(self, row: Row, entry: Entry, outputs: Outputs, *, sent: bool, brand_new: bool) -> None:
        (self._context.allowance.spend if sent else self._context.allowance.release)(entry.key)
        row.wrote |= sent
        if brand_new:
            row.fresh.add(self._step.id)
        entry.created = sent and self._step.effect in ("create", "ensure")
        if entry.created and (record_id := _first_id(outputs)):
            self._tally.created.append(record_id)

    def _close(self, entry: Entry, outputs: Outputs) -> None:
        entry.state, entry.reason, entry.record_id = "done", "", _first_id(outputs)
        kept = [
            [
                {k: v for k, v in match.items() if k in keep} if isinstance(match, dict) and keep else match
                for match in found
            ]
            for found, keep in zip(outputs, self._kept, strict=True)
        ]
        entry.sealed = self._context.keyring.seal({"outputs": kept})

    def _fields_to_keep(self) -> list[set[str]]:
        """A finished entry keeps no personal field, unless a later step needs it to resume."""
        layout, kept = self._context.layout, []
        for index, given in enumerate(self._step.gives):
            properties = layout.catalog.types[given.type].properties if given.type in layout.catalog.types else {}
            uses = [
                b for s in layout.plan.steps for b in s.inputs.values() if (b.step, b.output) == (self._step.id, index)
            ]
            needed = {name for binding in uses for name in (*binding.fields, binding.field) if name}
            kept.append(needed | {name for name, spec in properties.items() if not spec.personal})
            kept[-1] |= {"@type"} if properties else set()
        return kept

    def _record_id(self, arguments: Record) -> str | None:
        record = arguments.get(self._record_input or "")
        return str(record["id"]) if isinstance(record, dict) and "id" in record else None

    def _mark_undone(self, sets: list[Record], target: str) -> None:
        ledger = self._context.store.ledger
        for record_id in filter(None, map(self._record_id, sets)):
            for made in ledger.find(type=self._context.job.goals[str(self._step.goal)].type, record_id=record_id):
                if made.twin and made.target == target and made.state == "done":
                    ledger.replace(replace(made, state="undone"))


def _first_id(outputs: Outputs) -> str | None:
    record: Json = outputs[0][0] if outputs and outputs[0] else None
    return str(record["id"]) if isinstance(record, dict) and "id" in record else None
