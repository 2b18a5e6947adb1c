"""Runs a write's calls under a claimed entry, and leaves in the entry what became of them."""

from dataclasses import replace

from semio_runtime.execution.call import Call, Find, Outputs
from semio_runtime.execution.context import Context
from semio_runtime.execution.invoking import invoke
from semio_runtime.execution.journal import Page
from semio_runtime.execution.state import Row
from semio_runtime.model.base import Json, Record
from semio_runtime.model.errors import Held, Refused
from semio_runtime.model.ledger import Entry, State


class Attempt:
    """An entry that an earlier run left half done is finished with that run's arguments, not with today's."""

    def __init__(self, context: Context, row: Row, entry: Entry, sets: list[Record]) -> None:
        self._context = context
        self._row = row
        self._entry = entry
        resumed = entry.state in ("open", "unknown") and entry.sealed is not None
        self._blind = entry.state in ("open", "unknown") and not resumed
        self._body: Json = context.keyring.unseal(entry.sealed) if resumed and entry.sealed else {}
        self.resumed = "calls" in self._body
        self.sets: list[Record] = self._body.setdefault("arguments", sets)
        self.sent = False
        self.first_try = False

    async def run(
        self, call: Call, stamp: str, *, brand_new: bool, find: Find | None = None, refusal: Held | None = None
    ) -> Outputs:
        entry = self._entry
        if self._blind and call.tool.effect != "delete":
            raise Held("this write's record of its calls was erased before it ended")
        page = Page(
            stamp=stamp,
            key_seed=f"{stamp}/{entry.attempt}",
            repeat=call.tool.repeat,
            calls=self._body.setdefault("calls", {}),
            commit=self._commit,
            brand_new=brand_new and not self.resumed and entry.attempt == 0,
            fallback_find=find,
            refusal=refusal,
        )
        outputs: Outputs = tuple([] for _ in call.tool.outputs)
        try:
            for index, arguments in enumerate(self.sets):
                page.prefix = f"{index}/"
                given = await invoke(replace(call, journal=page), arguments)
                outputs = tuple([*before, *now] for before, now in zip(outputs, given, strict=True))
        except BaseException as error:
            self._record_failure(page, error)
            raise
        finally:
            self.sent = bool(page.calls)
            self.first_try = page.sent and page.first_try
        self._row.in_doubt = False
        return outputs

    async def _commit(self) -> None:
        self._seal("open")
        await self._context.claims.save(self._entry)
        self._row.in_doubt = True

    def _record_failure(self, page: Page, error: BaseException) -> None:
        entry = self._entry
        self._row.in_doubt = page.in_doubt
        entry.reason = self._context.scrub(self._row, str(error))
        if page.in_doubt:
            self._seal("unknown")
        elif page.refused and isinstance(error, Refused):
            # What the earlier calls made carries the stamp, so the next attempt finds it.
            entry.state, entry.sealed, entry.attempt = "released", None, entry.attempt + 1
        elif page.calls:
            self._seal("open")
        else:
            entry.state, entry.sealed = "released", None

    def _seal(self, state: State) -> None:
        self._entry.state = state
        self._entry.sealed = self._context.keyring.seal(self._body)
