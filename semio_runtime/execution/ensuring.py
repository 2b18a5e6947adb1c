"""`ensure`: find the record by its anchor, or create it under a lock that other rows and processes respect."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from semio_runtime.execution.attempts import Attempt
from semio_runtime.execution.binding import choose
from semio_runtime.execution.call import Outputs
from semio_runtime.execution.claims import Turns
from semio_runtime.execution.context import Context
from semio_runtime.execution.identity import normalised
from semio_runtime.execution.reading import Reader
from semio_runtime.execution.state import Miss, Row
from semio_runtime.model.base import Json, Record
from semio_runtime.model.errors import Held, Refused
from semio_runtime.model.ledger import Entry
from semio_runtime.model.plans import Step

LAG_S = 3600
"""How long a lookup that lags may trail a write."""
REMEMBERED = 10_000


class _AlreadyThere(Exception):
    """The lookup that followed a lost answer found the record."""

    def __init__(self, record: Record) -> None:
        super().__init__()
        self.record = record


@dataclass(frozen=True, slots=True)
class Ensured:
    outputs: Outputs
    created: bool = False
    brand_new: bool = False
    """This run created it at the first try, so no earlier run can have hung anything from it."""


class Ensurer:
    def __init__(self, context: Context, step: Step) -> None:
        self._context = context
        self._step = step
        self._call = context.call(step)
        self._tool = self._call.tool
        lookup = context.call(step, self._tool.lookup)
        self._lookup = Reader(lookup, context.tasks, context.concurrency(step), remember=False)
        self._lookup_input = next(i.name for i in lookup.tool.inputs if i.required)
        self._turn = Turns()
        self._met: dict[str, Ensured] = {}

    def anchor(self, arguments: Record) -> Json:
        name = self._tool.anchor
        holders = [arguments, *(value for value in arguments.values() if isinstance(value, dict))]
        found = next((holder[name] for holder in holders if name in holder), None)
        if found is None:
            raise Refused(f"{self._tool.name} has no `{name}` to match on")
        return found

    async def find(self, row: Row, anchor: Json) -> Record | None:
        found = (await self._lookup.read({self._lookup_input: anchor}))[0]
        match = choose(row, found, str(self._tool.lookup)) if len(found) > 1 else next(iter(found), None)
        if isinstance(match, Miss):
            goal = self._context.job.goals[str(self._step.goal)]
            raise (Refused if goal.on_many == "fail" else Held)(match.reason)
        return match

    async def ensure(self, row: Row, arguments: Record, target: str, before_create: Callable[[], None]) -> Ensured:
        anchor = self.anchor(arguments)
        name = normalised(anchor)
        async with self._turn(name):
            if not row.picks and (met := self._met.get(name)) is not None:
                return met
            if (match := await self.find(row, anchor)) is not None:
                ensured = Ensured(([match],))
            else:
                lock = self._context.identity.anchor_key(self._step, target, anchor)
                async with self._context.claims.hold(self._context.entry(lock, self._step, row, target, "")) as claim:
                    row.anchor_keys.append(lock)
                    ensured = await self._under_lock(row, claim.entry, arguments, before_create)
            if not row.picks:
                if len(self._met) >= REMEMBERED:
                    del self._met[next(iter(self._met))]
                self._met[name] = Ensured(ensured.outputs, brand_new=ensured.brand_new)
            return ensured

    async def _under_lock(self, row: Row, lock: Entry, arguments: Record, before_create: Callable[[], None]) -> Ensured:
        anchor = self.anchor(arguments)
        made = await self._made_earlier(row, lock, anchor) if lock.state == "released" and lock.sealed else None
        if made is not None:
            return Ensured(made)
        before_create()

        async def look() -> None:
            if (match := await self.find(row, anchor)) is not None:
                raise _AlreadyThere(match)

        write = Attempt(self._context, row, lock, [arguments])
        stamp = self._context.identity.anchor_stamp(row, self._step, anchor)
        try:
            outputs = await write.run(self._call, stamp, brand_new=True, find=look)
        except _AlreadyThere as there:
            outputs, row.in_doubt = ([there.record],), False
        lock.state, lock.reason, lock.attempt = "released", "", lock.attempt + 1
        spelling = self.anchor(write.sets[0])
        lock.sealed = self._context.keyring.seal({"anchor": spelling, "outputs": outputs, "at": time.time()})
        return Ensured(outputs, created=write.sent, brand_new=write.first_try)

    async def _made_earlier(self, row: Row, lock: Entry, anchor: Json) -> Outputs | None:
        """Another run made it, perhaps since our lookup. It is gone only if a lookup that does not lag says so."""
        made = self._context.keyring.unseal(lock.sealed or b"")
        if (match := await self.find(row, made.get("anchor", anchor))) is not None:
            return ([match],)
        lagging = self._tool.repeat.lookup_lags and time.time() < made["at"] + LAG_S
        return tuple(made["outputs"]) if lagging else None
