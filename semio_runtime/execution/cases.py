"""The ledger's notes of rows that need a person, and the decisions that settle them."""

import asyncio
import time
from dataclasses import replace
from datetime import UTC, datetime
from typing import get_args

from semio_runtime.execution.context import Context
from semio_runtime.execution.people import people_of
from semio_runtime.execution.reporting import shown_key
from semio_runtime.execution.state import Row
from semio_runtime.model.base import Json
from semio_runtime.model.errors import InputError
from semio_runtime.model.ledger import Entry
from semio_runtime.model.receipts import FINISHED
from semio_runtime.model.results import Case, Decision
from semio_runtime.store import Store

CASE = "@case"
"""Stands in a note's `goal`."""
ID_LENGTH = 10


async def keep_cases(context: Context, rows: list[Row]) -> None:
    """Close the cases of rows that have now finished, then open one for each row that is held or unknown."""
    was_open = [row for row in rows if row.case is not None and row.case.state in ("held", "unknown")]
    await asyncio.gather(*(_keep(context, row) for row in was_open if row.outcome in FINISHED))
    await asyncio.gather(*(_keep(context, row) for row in rows if row.outcome in ("held", "unknown")))


async def _keep(context: Context, row: Row) -> None:
    inputs = context.identity.all_inputs(row)
    new = context.entry(context.identity.case_key(row), context.layout.writes[-1], row, "", inputs, CASE)
    async with context.claims.hold(new) as claim:
        entry = claim.entry
        entry.inputs, entry.receipt, entry.reason = inputs, new.receipt, row.reason
        entry.people = people_of(context, row)
        if row.outcome == "held" or row.outcome == "unknown":
            body = {
                "key": shown_key(context, row),
                "row": row.numbers[0],
                "entries": [*row.anchor_keys, *row.entry_keys.values()],
                "picks": row.picks,
                "lasting": bool(context.job.key or context.job.listed),
            }
            entry.state, entry.sealed = row.outcome, context.keyring.seal(body)
        else:
            entry.state, entry.sealed = "released", None


def open_cases(store: Store, job: str | None = None) -> list[Case]:
    return [_case(store, entry) for entry in _open(store, job)]


def resolve(store: Store, name: str, decision: Decision, record_id: str | None, job: str | None) -> Case:
    """Record a decision on the case that has this id or this business key. It takes effect on the row's next run."""
    if decision not in get_args(Decision):
        raise InputError(f"A decision is one of {', '.join(get_args(Decision))}.")
    found = [(e, c) for e in _open(store, job) if name in ((c := _case(store, e)).id, c.key)]
    if len(found) != 1:
        problem = "Several held or unknown rows have that key" if found else "No held or unknown row has that id or key"
        raise InputError(f"{problem}. `semio resolve` lists them with their ids.")
    if decision == "pick" and record_id is None:
        raise InputError("Picking a match needs its id.")
    note, case = found[0]
    body = _body(store, note)
    entries = store.ledger.read(body.get("entries", [])).values()
    unsettled = [entry for entry in entries if entry.state in ("open", "unknown")]
    kept = {"picks": [record_id] * (decision == "pick") + body.get("picks", [])}
    if body.get("lasting") and (decision in ("skip", "retry") or (decision == "done" and not unsettled)):
        kept["decision"] = decision
    for entry in unsettled if decision in ("done", "retry") else ():
        if decision == "done" and entry.goal:
            settled = replace(entry, state="done", sealed=None, record_id=record_id, created=entry.twin is not None)
        else:
            # An anchor's lock is never done: it remembers what was made under it.
            made = {"outputs": [[{"id": record_id}] if record_id else []], "at": time.time()}
            sealed = store.keyring.seal(made) if decision == "done" else None
            settled = replace(entry, state="released", sealed=sealed, attempt=entry.attempt + 1)
        _replace(store, replace(settled, reason=f"resolved: {decision}"))
    _replace(store, replace(note, state="released", sealed=store.keyring.seal(kept), reason=f"resolved: {decision}"))
    return case


def _replace(store: Store, entry: Entry) -> None:
    if not store.ledger.replace(entry):
        raise InputError("A run is working on that row now. Try again when it has ended.")


def _open(store: Store, job: str | None) -> list[Entry]:
    return store.ledger.find(job=job, goal=CASE, states=("held", "unknown"))


def _body(store: Store, note: Entry) -> Json:
    return store.keyring.unseal(note.sealed) if note.sealed else {}


def _case(store: Store, note: Entry) -> Case:
    body = _body(store, note)
    return Case(
        id=note.key[:ID_LENGTH],
        job=note.job,
        key=body.get("key", ""),
        row=body.get("row"),
        outcome="unknown" if note.state == "unknown" else "held",
        reason=note.reason,
        receipt=note.receipt,
        since=datetime.fromtimestamp(note.updated, UTC),
    )
