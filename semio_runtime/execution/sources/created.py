"""`each: {created: ...}`: the records that an earlier run created, and none that it only found."""

import asyncio
from collections.abc import AsyncIterator

from semio_runtime.execution.sources.source import RecordSource
from semio_runtime.execution.tools.toolbox import Toolbox
from semio_runtime.execution.writes.entry import BEGUN, Write
from semio_runtime.model.base import Record
from semio_runtime.model.errors import InputError
from semio_runtime.model.jobs import Each
from semio_runtime.store import Store

ONLY = " only "
"""After a run's name, this and some ids choose among its records."""


class Created(RecordSource):
    def __init__(
        self, parameters: Record, each: Each, run: str, environment: str, toolbox: Toolbox, store: Store
    ) -> None:
        super().__init__(parameters)
        self._each = each
        self._run, _, ids = run.strip().partition(ONLY)
        self._only = set(ids.replace(",", " ").split())
        self._environment = environment
        self._toolbox = toolbox
        self._store = store

    async def records(self) -> AsyncIterator[Record]:
        each = self._each
        writes, account = await asyncio.to_thread(self._writes), await self._toolbox.account(each.at)
        made = [write for write in writes if write.entry.created and write.entry.record_id]
        if self._only - {write.entry.record_id for write in made}:
            raise InputError(f"That run did not create a {each.created} with each of the ids that follow `only`.")
        if self._only:
            writes = made = [write for write in made if write.entry.record_id in self._only]
        if unnamed := sum((w.unfinished or w.entry.created) and not w.entry.record_id for w in writes if w.entry.goal):
            self.gap = f"That run left {unnamed} {each.created} half done or with no known id, which cannot be listed."
        here: list[Write] = []
        elsewhere: list[Write] = []
        for write in made:
            (here if write.was_at(account, self._environment) else elsewhere).append(write)
        if others := " and ".join(sorted({str(write.entry.connection) for write in elsewhere} - {each.at})):
            said = f"That run created {each.created} records at {others}, and this job takes only those at {each.at}."
            said += f" Undo them with a job that is `at` {others}."
            if not here:
                raise InputError(said)
            self.notes = [said]
        if made and not here:
            raise InputError(
                f"That run created its {each.created} records at another account, or in another environment, "
                f"than {each.at} is at now."
            )
        for id in dict.fromkeys(write.entry.record_id for write in here):
            yield {"id": id}

    def _writes(self) -> list[Write]:
        store = self._store
        receipts = store.receipts.of_run(self._run)
        found = store.ledger.find(type=self._each.created, receipts=receipts, states=BEGUN)
        return [Write(entry, store.keyring) for entry in found]
