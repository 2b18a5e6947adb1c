"""Makes a write's Change from the row's reads. Everything after this reads the Change, and not the row."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from semio_runtime.catalog.links import has_link
from semio_runtime.execution.layout import Layout
from semio_runtime.execution.links.sources import LinkSource
from semio_runtime.execution.reads.bindings import argument_sets, record_input
from semio_runtime.execution.reads.values import matches
from semio_runtime.execution.rows import Intent, Miss, Row
from semio_runtime.execution.tools.toolbox import Toolbox
from semio_runtime.execution.writes.compare import id_in
from semio_runtime.execution.writes.currencies import Currencies
from semio_runtime.execution.writes.entry import Sending
from semio_runtime.execution.writes.identity import Identity, Ids, canonical
from semio_runtime.execution.writes.marks import Mark
from semio_runtime.execution.writes.money import Pricing
from semio_runtime.execution.writes.unchanged import Unchanged
from semio_runtime.expressions import uses_today
from semio_runtime.model.base import Json, Record
from semio_runtime.model.changes import NO_CURRENCY, Change, Money, Party, Stamp
from semio_runtime.model.contracts import Tool
from semio_runtime.model.errors import Held, Refused, StepError
from semio_runtime.model.plans import Step
from semio_runtime.model.types import EMAIL

_NAMING = ("name", "email", "customer_email", "number")
"""The fields by which a record says whom it is about, best first."""


def anchor_of(tool: Tool, arguments: Record) -> Json:
    """The value by which an `ensure` finds its record."""
    for holder in (arguments, *(value for value in arguments.values() if isinstance(value, dict))):
        if holder.get(str(tool.anchor)) is not None:
            return holder[str(tool.anchor)]
    raise Refused(f"{tool.name} has no `{tool.anchor}` to match on")


def _begun_otherwise(how: str) -> Held:
    return Held(
        f"an earlier run began this write {how}, and it was left as it is. Remove what that run made, such as a draft, "
        "and resolve the row with `retry`; or put the old values back"
    )


class ChangeMaker:
    """Makes the Changes of one write step. `carrier` digests the contract, code and address that carry it out."""

    def __init__(self, layout: Layout, step: Step, identity: Identity, toolbox: Toolbox, carrier: str) -> None:
        self._layout = layout
        self._step = step
        self._identity = identity
        self._toolbox = toolbox
        self._carrier = carrier
        self._caller = toolbox.caller(step)
        self._tool = self._caller.tool
        self._goal = layout.job.goals[str(step.goal)]
        self._record_input = record_input(layout, step)
        self._late = tuple(name for name, binding in step.inputs.items() if layout.is_late(binding))
        earlier = (each for each in layout.drawn_on[step.id] if each is not step and each.effect == "create")
        place = self._goal.type, step.connection
        self._creates = [each.id for each in earlier if (layout.written_type(each), each.connection) == place]
        self._pricing = Pricing(layout, step)
        links = "link" in step.inputs and has_link(layout.catalog, self._goal.type)
        self._linked = LinkSource(layout, step, "link", toolbox) if links else None
        session = self._caller.call.session
        self._currencies = Currencies(layout, step, session.connection.options.get("currency") if session else None)
        self._marked = identity.has_loose_key(step)
        self.unchanged = Unchanged(layout, step, toolbox)

    async def intend(self, row: Row, early: Mapping[str, list[Record] | Miss], ids: Ids) -> Intent:
        """`early` has, for each write of the row, the arguments that wait for no other write."""
        step, sets = self._step, early[self._step.id]
        if isinstance(sets, Miss):
            return Intent((), [])
        basis = [self._identifying(each, early[each.id]) for each in self._layout.drawn_on[step.id]]
        marks = self._identity.marks(row, step, self._on_any_day(basis), ids) if self._marked else ()
        stamp = Stamp(self._identity.stamp(row.past.key, step), str(marks[0]) if marks else "")
        altered = (n for n, writes in self._layout.altered_by[step.id].items() if not row.values.keys() >= set(writes))
        waiting = tuple(dict.fromkeys((*self._late, *altered)))
        account = await self._toolbox.account(step.connection)
        if self._linked:
            await self._linked.prepare()
        changes = tuple(self._change(row, arguments, waiting, stamp, account) for arguments in sets)
        self._require_currencies(row, changes, inspected=False)
        return Intent(changes, basis, marks, self._identity.keyed(marks, step))

    async def inspect(self, rows: list[Row]) -> list[tuple[Row, StepError]]:
        """Have the connector complete these rows' Changes. Return the rows that cannot go on, and why."""
        asked: list[Row] = []
        troubles: list[tuple[Row, StepError]] = []
        for row in rows:
            intent = row.intents[self._step.id]
            try:
                begun = self._as_begun(row, intent.changes)
                self._require_same_basis(row, intent)
                if begun is not None:
                    intent.changes = begun
                    continue
                intent.changes = await self._in_usual_currency(intent.changes)
                if intent.changes and self._goal.set.keys().isdisjoint(intent.changes[0].waiting):
                    asked.append(row)
                elif intent.changes:
                    await self._caller.implementation.foresee(intent.changes[0])
            except StepError as error:
                troubles.append((row, error))
        answers = iter(await self._inspected([c for row in asked for c in row.intents[self._step.id].changes]))
        for row in asked:
            intent = row.intents[self._step.id]
            results = [next(answers) for _ in intent.changes]
            troubles += [(row, result) for result in results if isinstance(result, StepError)]
            intent.changes = tuple(result for result in results if isinstance(result, Change))
            try:
                self._require_currencies(row, intent.changes, inspected=True)
            except Held as error:
                troubles.append((row, error))
        return troubles

    def queue(self, row: Row) -> Hashable:
        """The name of the queue in which the row waits. Rows for one record share a queue, and so keep their order."""
        intent, binding = row.intents[self._step.id], self._step.inputs.get(self._record_input or "")
        if self._step.effect in ("update", "delete") and binding is not None and intent.changes:
            found = matches(self._layout, row, binding)
            if not isinstance(found, Miss) and len(found) == 1 and isinstance(found[0], dict) and "id" in found[0]:
                return str(found[0]["id"])
        return intent.marks[0].loose if intent.marks and self._step.effect != "ensure" else row.numbers[0]

    async def completed(self, row: Row) -> tuple[Change, ...] | Miss:
        """The Changes with what the row's earlier writes gave. In a preview, some may still wait."""
        intent, layout, step = row.intents[self._step.id], self._layout, self._step
        if intent.gone is not None:
            return intent.gone
        # A write that was already made needs nothing more, and the customer that it was for may be gone.
        if intent.changes and (intent.made is not None or not intent.changes[0].waiting):
            return intent.changes
        sets = argument_sets(layout, row, step)
        if isinstance(sets, Miss) and (sets.status != "pending" or not intent.changes):
            return sets
        earlier = (row.values[each] for writes in layout.altered_by[step.id].values() for each in writes)
        if isinstance(sets, Miss) or any(isinstance(value, Miss) and value.status == "pending" for value in earlier):
            return intent.changes
        stamp, account = intent.changes[0].stamp, intent.changes[0].account
        changes = tuple(self._change(row, arguments, (), stamp, account) for arguments in sets)
        if (begun := self._as_begun(row, changes)) is not None:
            return begun
        if len(changes) == 1 and not changes[0].money and self.unchanged.outputs(row, changes[0]) is not None:
            return changes
        results = await self._inspected(await self._in_usual_currency(changes))
        for error in (result for result in results if isinstance(result, StepError)):
            raise error
        changes = tuple(result for result in results if isinstance(result, Change))
        self._require_currencies(row, changes, inspected=True)
        return changes

    def differs(self, begun: Sending, changes: Sequence[Change]) -> bool:
        """Whether an unfinished write was begun with other Changes. Raises Held if it cannot simply start over."""
        if (stored := begun.arguments) is None or not changes:
            return False
        then, now = (
            [{n: v for n, v in self._plain(each).items() if n not in changes[0].waiting} for each in sets]
            for sets in (stored, [change.arguments for change in changes])
        )
        if canonical(then) == canonical(now):
            return False
        if self._step.effect == "create" or self._tool.action:
            was, money = begun.money or self._pricing.of(stored[0], (), None)[0], changes[0].money
            names = sorted(n for n in then[0].keys() | now[0].keys() if then[0].get(n) != now[0].get(n))
            what = f"another `{'`, `'.join(names)}`" if names else "other records"
            sums = f" ({was} then, {money} now)" if was and money and was != money else ""
            raise _begun_otherwise(f"with {what}{sums}")
        return True

    def _require_same_basis(self, row: Row, intent: Intent) -> None:
        """Hold a half-made create if the row now leads to another payer. Its stored arguments still name the old
        customer.
        """
        begun = row.past.writes.get(self._step.id)
        if not (begun and begun.unfinished and self._step.effect == "create" and intent.changes):
            return
        if then := Mark.parse(begun.entry.mark):
            same = any(mark.content == then.content for mark in intent.keyed_marks)
        else:
            same = set((begun.entry.people or "").split()) <= set((row.people or "").split())
        if not same:
            raise _begun_otherwise("for someone or something else than the row now leads to")

    def _require_currencies(self, row: Row, changes: Sequence[Change], *, inspected: bool) -> None:
        for change in changes if row.signs or self._layout.expressions.priced[self._step.id] else ():
            record = self._wholes(row, change.record_id).get(self._record_input or "")
            self._currencies.require(row, change, record, inspected=inspected)

    def _as_begun(self, row: Row, changes: Sequence[Change]) -> tuple[Change, ...] | None:
        begun = row.past.writes.get(self._step.id)
        if begun is None or not begun.unfinished or self.differs(begun, changes):
            return None
        return None if changes and changes[0].waiting else begun.as_begun(changes)

    async def _in_usual_currency(self, changes: tuple[Change, ...]) -> tuple[Change, ...]:
        """Give a new record's money the account's usual currency, if it names none. An existing record has its own."""
        money = changes[0].money if len(changes) == 1 and not changes[0].record_id else None
        if money and money.currency == NO_CURRENCY and (usual := await self._caller.implementation.usual_currency()):
            return (replace(changes[0], money=Money(money.amount, usual)),)
        return changes

    async def _inspected(self, changes: Sequence[Change]) -> Sequence[Change | StepError]:
        return await self._caller.inspect(changes) if changes else ()

    def _change(self, row: Row, arguments: Record, waiting: tuple[str, ...], stamp: Stamp, account: str) -> Change:
        step, tool = self._step, self._tool
        if self._linked and "link" in arguments:
            arguments = arguments | {"link": self._linked.link(arguments["link"])}
        acted_on = arguments.get(self._record_input or "")
        record_id = str(acted_on["id"]) if isinstance(acted_on, dict) and "id" in acted_on else None
        wholes = self._wholes(row, record_id)
        money, priced = self._pricing.of(arguments, waiting, wholes.get(self._record_input or ""))
        if step.effect == "ensure" and not waiting:
            exact = self._identity.anchor_stamp(row.past.key, step, anchor_of(tool, arguments))
            stamp = Stamp(exact, self._identity.source_mark(row, step))
        return Change(
            goal=str(step.goal),
            effect=step.effect,
            action=tool.action,
            type=self._goal.type,
            tool=step.tool,
            connection=str(step.connection),
            environment=self._identity.environment(step),
            account=account,
            carrier=self._carrier,
            stamp=stamp,
            arguments=arguments,
            waiting=waiting,
            concerns=self._concerns(row, arguments, wholes),
            record_id=record_id,
            own=self._is_own(row, record_id),
            after=self._after(arguments),
            money=money,
            priced=priced,
        )

    def _is_own(self, row: Row, record_id: str | None) -> bool:
        """A new record may also lead to an older one, as by its customer. So the ids are compared."""
        if record_id is None or not self._creates:
            return False
        return any(isinstance(made, tuple) and id_in(made) == record_id for made in map(row.values.get, self._creates))

    def _after(self, arguments: Record) -> Record:
        """The fields that the record is to have: those copied from a draft of it, overridden by those that the goal
        sets.
        """
        after: Record = {}
        for name in self._drafts:
            after |= {field: value for field, value in arguments.get(name, {}).items() if field in self._copied}
        for name in (name for name in arguments if name in self._fields):
            value = arguments[name]
            is_reference = name != self._fields[name] and isinstance(value, dict) and "id" in value
            after[self._fields[name]] = value["id"] if is_reference else value
        return after

    @cached_property
    def _drafts(self) -> list[str]:
        creates, written = self._step.effect in ("create", "ensure"), self._layout.written_type(self._step)
        return [each.name for each in self._tool.inputs if creates and each.type == written and self._tool.writes]

    @cached_property
    def _copied(self) -> set[str]:
        return set(filter(self._caller.implementation.carries, self._tool.writes))

    @cached_property
    def _fields(self) -> dict[str, str]:
        """By argument, the field that it sets. A create's input that is named and typed like a field sets that."""
        written = self._layout.catalog.types.get(self._layout.written_type(self._step))
        fields, inputs = written.properties if written else {}, self._tool.inputs
        unsaid = [i for i in inputs if i.shown_at is None and self._step.effect in ("create", "ensure")]
        alike = (i.name for i in unsaid if i.name in fields and fields[i.name].type in (i.type, None))
        said = {i.name: i.shown_at for i in inputs if i.shown_at and i.shown_at in fields}
        return {name: name for name in (*self._tool.writes, *alike) if name != "id"} | said

    def _wholes(self, row: Row, record_id: str | None) -> dict[str, Record]:
        """By argument, the whole record that the row read. The argument itself has only the fields that the plan passes
        on.
        """
        wholes = {}
        for name, binding in self._step.inputs.items():
            if binding.fields and (binding.input or binding.step in row.values):
                found = matches(self._layout, row, binding)
                records = [] if isinstance(found, Miss) else [each for each in found if isinstance(each, dict)]
                if len(records) > 1 and name == self._record_input:
                    records = [each for each in records if str(each.get("id")) == record_id]
                if len(records) == 1:
                    wholes[name] = records[0]
        return wholes

    def _concerns(self, row: Row, arguments: Record, wholes: dict[str, Record]) -> Party | None:
        layout, step = self._layout, self._step
        for field in _NAMING:
            for name, record in wholes.items():
                if isinstance(record.get(field), str):
                    return Party(str(layout.source_type(step.inputs[name])), field, record[field])
        for name, value in arguments.items():
            if isinstance(value, str) and "@" in value and layout.catalog.is_a(layout.argument_type(step, name), EMAIL):
                return Party(EMAIL, None, value)
        earlier = (row.intents[each.id] for each in layout.drawn_on[step.id] if each.id in row.intents)
        return next((change.concerns for intent in earlier for change in intent.changes if change.concerns), None)

    def _identifying(self, step: Step, sets: list[Record] | Miss) -> Json:
        """What identifies a write's arguments. Of an earlier `ensure` that is only its anchor, since it changes no
        match.
        """
        if isinstance(sets, Miss):
            return None
        if step.effect == "ensure" and step is not self._step:
            with suppress(Refused):
                return anchor_of(self._layout.catalog.tools[step.tool], sets[0])
        return [self._identity.plain_arguments(step, arguments) for arguments in sets]

    def _on_any_day(self, basis: list[Json]) -> list[Json]:
        """The basis without values that depend on `today`, so that the write is recognised on another day."""
        layout = self._layout
        if not layout.expressions.use_today:
            return basis
        lasting = []
        for step, sets in zip(layout.drawn_on[self._step.id], basis, strict=True):
            dated = {name for name, each in layout.expressions.values[step.id].items() if uses_today(each.formula.tree)}
            is_sets = isinstance(sets, list)
            lasting.append([{n: v for n, v in each.items() if n not in dated} for each in sets] if is_sets else sets)
        return lasting

    def _plain(self, arguments: Record) -> Record:
        return self._identity.plain_arguments(self._step, arguments)
