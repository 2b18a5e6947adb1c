"""What an account already held when this store first wrote to it.

A stamp is looked for under the row's customer, so with the ledger lost it would be missed under any other. Asking for
every stamp once closes that gap, and costs a healthy ledger nothing for each row.
"""

import asyncio

from semio_runtime.execution.context import Context
from semio_runtime.execution.invoking import stamps
from semio_runtime.execution.state import Row
from semio_runtime.model.errors import Held, StepError, Unavailable
from semio_runtime.model.plans import Step

SURVEYED, STAMP = "surveyed", "stamp"


def made_elsewhere(record_id: str) -> Held:
    return Held(f"{record_id} already carries this key's stamp, but belongs to another record than this row leads to")


class Survey:
    def __init__(self, context: Context, step: Step) -> None:
        self._context = context
        self._step = step
        self._turn = asyncio.Lock()
        self._found: int | None = None

    async def mark(self, rows: list[Row]) -> None:
        """Note on each row the record that carries its stamp from before the ledger, if there is one."""
        context, step = self._context, self._step
        rows = [row for row in rows if not row.retried]
        if not rows:
            return
        try:
            target = await context.target(step.connection)
            place = context.keyring.hash(SURVEYED, context.identity.environment(step), target, step.tool)
            async with self._turn:
                if self._found is None:
                    self._found = await self._survey(place)
        except StepError as error:
            for row in rows:
                row.settle("failed", f"{step.goal}: {error}")
            return
        if self._found:
            names = [place + context.identity.stamp(row, step) for row in rows]
            ids = await asyncio.to_thread(context.store.values.get_all, STAMP, names)
            for row, name in zip(rows, names, strict=True):
                if name in ids:
                    row.stamped[step.id] = ids[name]

    async def _survey(self, place: str) -> int:
        values = self._context.store.values
        count: int | None = await asyncio.to_thread(values.get, SURVEYED, place)
        if count is None and (found := await self._stamps()) is not None:
            await asyncio.to_thread(values.put_all, STAMP, {place + stamp: (id_, None) for stamp, id_ in found.items()})
            await asyncio.to_thread(values.put, SURVEYED, place, count := len(found))
        return count or 0

    async def _stamps(self) -> dict[str, str] | None:
        """A large account takes a while, so a cancellation must be able to cut this short."""
        task = asyncio.create_task(stamps(self._context.call(self._step)))
        self._context.tasks.add(task)
        await asyncio.wait([task])
        self._context.tasks.discard(task)
        if task.cancelled():
            raise Unavailable(str(self._context.halted))
        return task.result()
