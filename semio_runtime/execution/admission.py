"""Consults the ledger before a row's reads: finished rows make no call, and conflicts are held before any write."""

import asyncio
from collections import Counter
from collections.abc import Iterable

from semio_runtime.execution import snapshots
from semio_runtime.execution.context import Context
from semio_runtime.execution.journal import unanswered
from semio_runtime.execution.state import Row
from semio_runtime.model.errors import StepError
from semio_runtime.model.ledger import Entry, State
from semio_runtime.model.plans import Step

BEGUN: tuple[State, ...] = ("open", "unknown", "done", "undone")
"""States in which something may have reached the vendor."""


def conflict(stored: Entry, inputs: str, target: str) -> str | None:
    """Why a write cannot go on under an entry that has the same key."""
    if stored.state not in BEGUN:
        return None
    record = f" ({stored.record_id})" if stored.record_id else ""
    if stored.state == "undone":
        return f"{stored.goal}: this key's write{record} was undone; to issue it again, give a new revision"
    if stored.target != target:
        return f"{stored.goal}: this key was already written{record} at another account, {stored.target}"
    if stored.inputs != inputs:
        return f"{stored.goal}: this key was already written{record} with other inputs"
    return None


def rivalry(row: Row, goal: str, twins: Iterable[Entry]) -> str | None:
    """Why a record cannot be created: another job, goal or revision has created it, or is doing so."""
    for twin in twins:
        made = twin.state in ("open", "unknown", "done") or twin.owner is not None
        if made and twin.key not in row.entry_keys.values():
            record = f" ({twin.record_id})" if twin.record_id else ""
            return (
                f"{goal}: {twin.job}.{twin.goal} already created a {twin.type} under this business key{record}; "
                "undo that first, or mark this goal `distinct`"
            )
    return None


class Admission:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._writes = context.layout.writes
        self._seen: dict[str, tuple[str, int]] = {}
        """For each key met in this run, its inputs and its row."""
        self._alike: Counter[str] = Counter()

    async def admit(self, rows: list[Row]) -> None:
        if not self._writes:
            return
        context, identity = self._context, self._context.identity
        for row in rows:
            for name, value in identity.key_parts(row).items():
                if value is None and name not in context.job.inputs:
                    row.settle("failed", f"the record has no `{name}`, which is part of the job's key")
        rows = [row for row in rows if row.outcome is None]
        for row in rows:
            row.key = identity.business_key(row, context.occasion, self._alike)
            row.entry_keys = {step.id: identity.entry_key(row, step) for step in self._writes}
        cases = [identity.case_key(row) for row in rows]
        stored = await asyncio.to_thread(
            context.store.ledger.read, [*cases, *(key for row in rows for key in row.entry_keys.values())]
        )
        for row, case in zip(rows, cases, strict=True):
            row.entries = {step: stored[key] for step, key in row.entry_keys.items() if key in stored}
            row.case = stored.get(case)
            self._follow_decision(row)
            try:
                await self._compare(row)
            except StepError as error:
                row.settle("failed", str(error))
        await self._check_twins([row for row in rows if row.outcome is None])
        if snapshots.needed(context.layout):
            await asyncio.to_thread(snapshots.restore, context, [row for row in rows if row.outcome is None])

    def _follow_decision(self, row: Row) -> None:
        case = row.case
        if case is None or case.sealed is None or case.inputs != self._context.identity.all_inputs(row):
            return
        body = self._context.keyring.unseal(case.sealed)
        row.picks = tuple(body.get("picks", ()))
        row.retried = body.get("decision") == "retry"
        if body.get("decision") == "done":
            row.settle("already_done", "settled with `semio resolve`")
        elif body.get("decision") == "skip":
            row.settle("skipped", "skipped with `semio resolve`")

    async def _compare(self, row: Row) -> None:
        if row.outcome is not None:
            return
        for step in self._writes:
            if step.effect != "ensure" and (reason := await self._conflict(row, step)):
                row.settle("held", reason)
                return
        begun = [index for index, step in enumerate(self._writes) if self._state(row, step) in BEGUN]
        finished = all(self._state(row, step) == "done" for step in self._writes)
        for index, step in enumerate(self._writes):
            # An ensure is looked up afresh, unless a later write already rests on what it found.
            if self._state(row, step) == "done" and (finished or step.effect != "ensure" or index < begun[-1]):
                row.values[step.id] = outputs_of(self._context, row.entries[step.id])
        if finished:
            row.settle("already_done", "in the ledger")
        else:
            for index in begun:
                self._take_up(row, self._writes[index])

    def _take_up(self, row: Row, step: Step) -> None:
        """Note what a write that an earlier run began means for the rest of the row."""
        entry = row.entries[step.id]
        row.begun |= step.effect != "ensure" and (
            entry.state != "done" or entry.record_id is not None or not step.gives
        )
        if step.effect != "ensure" or entry.created:
            row.excused |= self._context.layout.spoils[step.id]
        if entry.state != "done" and entry.owner is None:
            calls = self._context.keyring.unseal(entry.sealed)["calls"] if entry.sealed else None
            if calls is None or unanswered(calls):
                row.doubts |= {step.id}

    async def _conflict(self, row: Row, step: Step) -> str | None:
        inputs = self._context.identity.inputs(row, step)
        if (entry := row.entries.get(step.id)) is not None and entry.state in BEGUN:
            return conflict(entry, inputs, await self._context.target(step.connection))
        first, number = self._seen.setdefault(row.entry_keys[step.id], (inputs, row.numbers[0]))
        return None if first == inputs else f"{step.goal}: row {number} has the same key and other inputs"

    async def _check_twins(self, rows: list[Row]) -> None:
        identity = self._context.identity
        wanted = [
            (row, step, twin)
            for row in rows
            for step in self._writes
            if self._state(row, step) not in BEGUN and (twin := identity.twin(row, step))
        ]
        if wanted:
            found = await asyncio.to_thread(self._context.store.ledger.twins, [twin for _, _, twin in wanted])
            for row, step, twin in wanted:
                if reason := rivalry(row, str(step.goal), found.get(twin, ())):
                    row.settle("held", reason)

    @staticmethod
    def _state(row: Row, step: Step) -> str | None:
        return row.entries[step.id].state if step.id in row.entries else None


def outputs_of(context: Context, done: Entry) -> tuple[list[object], ...]:
    """What a finished write gave. After an erasure or a person's decision, only the id is left."""
    body = context.keyring.unseal(done.sealed) if done.sealed else {}
    if "outputs" in body:
        return tuple(body["outputs"])
    return ([{"id": done.record_id}] if done.record_id else [],)
