"""Checks, before a row writes, whether its write was already made: under another spelling of its key, or through
another store. It looks in the ledger and, for a create, at the vendor's stamps. An exact key wins over a loose one.
"""

import asyncio
from collections.abc import Iterable, Sequence
from functools import partial

from semio_runtime.execution.rows import Intent, Outputs, Row
from semio_runtime.execution.tools.calling import Caller
from semio_runtime.execution.writes.claims import Claims
from semio_runtime.execution.writes.compare import record_in
from semio_runtime.execution.writes.entry import Write
from semio_runtime.execution.writes.identity import Identity, Ids
from semio_runtime.execution.writes.journal import tries
from semio_runtime.execution.writes.marks import Mark
from semio_runtime.execution.writes.relatives import (
    Relative,
    StampedRecord,
    compared,
    from_ledger,
    from_vendor,
    judge,
    sums,
)
from semio_runtime.execution.writes.stamps import StampIndex
from semio_runtime.model.errors import Held
from semio_runtime.model.jobs import Job
from semio_runtime.model.ledger import Entry
from semio_runtime.model.plans import Step
from semio_runtime.store import Store


class EarlierWrites:
    """Finds and judges the earlier writes of one write step."""

    def __init__(self, step: Step, caller: Caller, identity: Identity, claims: Claims, store: Store, job: Job) -> None:
        self._step = step
        self._caller = caller
        self._identity = identity
        self._claims = claims
        self._store = store
        self._job = job
        self._type = job.goals[str(step.goal)].type
        self._creates = step.effect == "create"
        self._stamps = StampIndex(caller, store)
        self._old_entries: bool | None = None
        self._met: dict[str, tuple[Mark, int]] = {}
        """By loose key, the mark and the number of the row that is to write it in this run."""

    async def check(self, rows: list[Row], ids: Sequence[Ids]) -> None:
        """Set each intent's `made`, `stamped_id` and `known_exactly`, or hold its row."""
        entries = await asyncio.to_thread(self._in_ledger, rows, ids)
        stamped = await self._at_vendor(rows, ids, entries) if self._creates else [[] for _ in rows]
        if self._creates and self._stamps.offered:
            await self._note_undone_by_hand(rows, entries)
        for row, in_ledger, at_vendor in zip(rows, entries, stamped, strict=True):
            try:
                self._judge(row, in_ledger, at_vendor)
            except Held as held:
                row.settle("held", f"{self._step.goal}: {held}")

    def entry(self, row: Row, account: str) -> Entry:
        """The entry that the row's write would make."""
        step, intent = self._step, row.intents[self._step.id]
        key, inputs = row.past.entry_keys[step.id], self._identity.entry_inputs(row, step)
        new = self._claims.new(key, str(step.goal), self._type, str(step.connection), account, inputs, row.people)
        new.mark = ""
        if intent.keyed_marks:
            new.loose, new.mark = intent.keyed_marks[0].loose, str(intent.keyed_marks[0])
            new.twin = self._identity.twin(step, self._identity.lasting_values(row)) if self._creates else None
        return new

    def recheck(self, row: Row, new: Entry, entries: list[Entry]) -> Outputs | None:
        """Check again once the entry is claimed: other rows and runs may have made `entries` since `check`."""
        intent = row.intents[self._step.id]
        if intent.known_exactly or not entries or not (relatives := self._relatives(row, new, entries)):
            return None
        return judge(intent.changes[0], relatives, self._job, retried=row.past.retried)

    async def made_twice(self, rows: list[Row]) -> dict[int, list[str]]:
        """After a create: for each row whose stamp is now on several records, their ids, by its place in `rows`."""
        changes = [row.intents[self._step.id].changes[0] for row in rows]
        own = {row.trail.created[self._step.id] for row in rows}
        # Once a listing that lags shows these records, it also shows any twin that was made before them.
        async for _ in tries(self._caller.tool.repeat.lookup_lags):
            await self._stamps.catch_up(changes[0], now=True)
            filed = await self._stamps.under(change.stamp.exact for change in changes)
            if not self._stamps.offered or own <= {id for ids in filed.values() for id in ids}:
                break
        several = {n: list(ids) for n, c in enumerate(changes) if len(ids := filed.get(c.stamp.exact, ())) > 1}
        records = await self._records([id for ids in several.values() for id in ids])
        return {n: there for n, ids in several.items() if len(there := [id for id in ids if id in records]) > 1}

    def _judge(self, row: Row, entries: list[Entry], stamped: list[StampedRecord]) -> None:
        intent = row.intents[self._step.id]
        exact = intent.changes[0].stamp.exact
        own = [each for each in stamped if each.stamp.exact == exact]
        if self._settled_by_own_stamp(row, intent, own):
            return
        if self._creates:
            self._require_no_successor(row, entries, own)
        self._judge_other_spellings(row, intent, entries, [each for each in stamped if each.stamp.exact != exact])
        if intent.made is None and not intent.repeats:
            self._judge_within_run(row, intent)

    def _settled_by_own_stamp(self, row: Row, intent: Intent, own: list[StampedRecord]) -> bool:
        """Judge the records that carry the row's exact stamp. Return whether other spellings need no look."""
        change, resuming = intent.changes[0], self._step.id in row.past.writes
        standing = [each for each in own if each.standing != "undone"]
        if len(standing) > 1:
            raise made_twice([each.id for each in standing])
        intent.known_exactly = resuming or bool(standing)
        if resuming or not own:
            return bool(standing) and standing[0].standing == "made"
        found = (standing or own)[0]
        if not row.past.retried:
            relative = from_vendor(found, change, intent.marks)
            assert relative is not None
            # Only a stamp with a loose half says what was written.
            has_mark = bool(found.stamp.loose)
            if found.standing == "made" and has_mark and not relative.alike:
                raise Held(
                    f"{relative.name} already carries this key's stamp, but has other values{sums(relative, change)}"
                )
            if found.standing == "undone" or (found.standing == "made" and has_mark):
                intent.made = judge(change, [relative], self._job, retried=False)
                return True
        # Not even `retry` makes a second record beside a finished one that has this very stamp.
        if found.standing == "made" or not row.past.retried:
            intent.stamped_id = found.id
        return found.standing == "made"

    def _require_no_successor(self, row: Row, entries: list[Entry], own: list[StampedRecord]) -> None:
        """Hold a half-made write that a person gave up on, and has since had made under another spelling or name."""
        begun = row.past.writes[self._step.id].entry if self._step.id in row.past.writes else None
        if not (begun.mark if begun else any(each.stamp.loose for each in own if each.standing != "undone")):
            return
        # A `retry` speaks only of what had been made when it was given.
        decided = row.past.case.decided_at if row.past.retried and row.past.case else 0
        since = max(decided, begun.updated if begun else 0)
        later = [entry for entry in entries if entry.mark and entry.updated > since]
        account = row.intents[self._step.id].changes[0].account
        for relative in self._relatives(row, self.entry(row, account), later) if later else ():
            if relative.progress != "undone" or not relative.other_revision:
                raise Held(f"this write is half made, and {relative.name} has taken its place under the same key since")

    def _judge_other_spellings(
        self, row: Row, intent: Intent, entries: list[Entry], stamped: list[StampedRecord]
    ) -> None:
        change = intent.changes[0]
        # A write that is half made is finished unless another store has made it since. Only a mark can show that.
        telling = (each for each in stamped if each.stamp.loose or not intent.known_exactly)
        relatives = [relative for each in telling if (relative := from_vendor(each, change, intent.marks))]
        if not intent.known_exactly and entries:
            entries = [each for each in entries if each.owner != self._claims.owner]
            relatives += self._relatives(row, self.entry(row, change.account), entries)
        made = judge(change, relatives, self._job, retried=row.past.retried)
        if made is not None and intent.known_exactly:
            raise Held(f"this write is half made, and {record_in(made).get('id')} has been made for the same key since")
        intent.made = made

    def _judge_within_run(self, row: Row, intent: Intent) -> None:
        """A later row that writes the same waits for the earlier one, and then finds it in the ledger."""
        for mark in () if intent.known_exactly else intent.marks:
            if (met := self._met.get(mark.loose)) and (likeness := compared(intent.marks, met[0])):
                if likeness.alike and not likeness.other_revision:
                    intent.repeats = True
                    return
                relative = Relative(f"row {met[1]}", "planned", other_revision=likeness.other_revision)
                judge(intent.changes[0], [relative], self._job, retried=row.past.retried)
        self._met.setdefault(intent.marks[0].loose, (intent.marks[0], row.numbers[0]))

    def _relatives(self, row: Row, new: Entry, entries: Iterable[Entry]) -> list[Relative]:
        marks, revised = row.intents[self._step.id].keyed_marks, self._is_revised(row)
        others = (Write(each, self._store.keyring) for each in entries if each.key not in row.past.entry_keys.values())
        doubtful = partial(self._identity.has_doubtful_date, row)
        found = (relative for other in others if (relative := from_ledger(other, new, marks, revised, doubtful)))
        # An update that may be sent twice need not wait for one that another spelling left unfinished.
        repeatable = not self._creates and self._caller.tool.repeat.kind == "harmless"
        return [relative for relative in found if not (repeatable and relative.progress == "abandoned")]

    def _in_ledger(self, rows: list[Row], ids: Sequence[Ids]) -> list[list[Entry]]:
        ledger, identity, step = self._store.ledger, self._identity, self._step
        loose = [[mark.loose for mark in row.intents[step.id].keyed_marks] for row in rows]
        twins: list[list[str]] = [[] for _ in rows]
        if self._creates:
            if self._old_entries is None:
                self._old_entries = ledger.has_creates_without_loose_key()
            for row, their_ids, hashes in zip(rows, ids, twins, strict=True):
                guesses = identity.earlier_spellings(row, their_ids) if self._old_entries else ()
                hashes += [identity.twin(step, values) for values in (identity.lasting_values(row), *guesses)]
        found = ledger.by_loose_key(h for some in loose for h in some) | ledger.twins(h for some in twins for h in some)
        return [
            list({entry.key: entry for hash in (*some, *more) for entry in found.get(hash, ())}.values())
            for some, more in zip(loose, twins, strict=True)
        ]

    async def _at_vendor(
        self, rows: list[Row], ids: Sequence[Ids], entries: list[list[Entry]]
    ) -> list[list[StampedRecord]]:
        """For each row, the records that have its exact stamp, and those with its loose key that the ledger lacks."""
        intents = [row.intents[self._step.id] for row in rows]
        await self._stamps.catch_up(intents[0].changes[0])
        sought = [
            (self._identity.earlier_stamps(row, self._step, their_ids) if self._stamps.has_unmarked else {})
            | dict.fromkeys([intent.changes[0].stamp.exact, *(mark.loose for mark in intent.marks)], False)
            for row, intent, their_ids in zip(rows, intents, ids, strict=True)
        ]
        filed = await self._stamps.under(key for keys in sought for key in keys)
        found = []
        for keys, intent, known in zip(sought, intents, entries, strict=True):
            hits = {id: (stamp, other) for key, other in keys.items() for id, stamp in filed.get(key, {}).items()}
            in_ledger, own = {entry.record_id for entry in known}, intent.changes[0].stamp.exact
            found.append({id: hit for id, hit in hits.items() if id not in in_ledger or hit[0].exact == own})
        records = await self._records([id for hits in found for id in hits])
        standings = {id: self._caller.comparison.standing(record_in(outputs)) for id, outputs in records.items()}
        return [
            [
                StampedRecord(stamp, records[id], standings[id], other)
                for id, (stamp, other) in hits.items()
                if id in records
            ]
            for hits in found
        ]

    async def _note_undone_by_hand(self, rows: list[Row], entries: list[list[Entry]]) -> None:
        """A row with a revision may replace an invoice that someone voided or deleted at the vendor, not by a job.

        The ledger is told so even in a preview, since it is true whether or not the preview is applied.
        """
        account = rows[0].intents[self._step.id].changes[0].account
        revised = (some for row, some in zip(rows, entries, strict=True) if self._is_revised(row))
        writes = (Write(entry, self._store.keyring) for some in revised for entry in some)
        made = [write for write in writes if write.done and write.entry.record_id and write.entry.target == account]
        records = await self._records([str(write.entry.record_id) for write in made])
        for write in made:
            outputs = records.get(str(write.entry.record_id))
            if self._caller.comparison.standing(record_in(outputs) if outputs else {"status": "deleted"}) == "undone":
                write.undo()
                await asyncio.to_thread(self._store.ledger.replace, write.entry)

    def _is_revised(self, row: Row) -> bool:
        return row.inputs.get(self._job.revision or "") is not None

    async def _records(self, ids: list[str]) -> dict[str, Outputs]:
        ids = list(dict.fromkeys(ids))
        answers = await self._caller.implementation.by_id(ids) if ids else []
        return {id: self._caller.outputs(answer) for id, answer in zip(ids, answers, strict=True) if answer is not None}


def made_twice(ids: Sequence[str]) -> Held:
    return Held(
        f"{' and '.join(ids)} were both created for this row, as when two stores run it at the same moment. "
        "Remove or merge all but one, and run again"
    )


def made_elsewhere(record_id: str) -> Held:
    return Held(
        f"{record_id} already carries this key's stamp, but belongs to another record than this row leads to, such as "
        "another customer. Undo it first, or resolve this row with `done`"
    )
