"""A run's limits on writes, money and failures. One event loop runs every row, so a reservation is atomic."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from decimal import Decimal

from semio_runtime.execution.binding import argument_sets
from semio_runtime.execution.layout import Layout
from semio_runtime.execution.state import Chunk, Miss, Row
from semio_runtime.model.base import Record
from semio_runtime.model.errors import Forbidden
from semio_runtime.model.jobs import ROW, Limits
from semio_runtime.model.plans import Step
from semio_runtime.model.types import AMOUNT, CURRENCY, item_of

NO_CURRENCY = "XXX"
MIN_SAMPLE = 20
"""A step's own failure rate counts once it has been tried this often."""


@dataclass(frozen=True, slots=True)
class Money:
    amount: Decimal
    currency: str


def money_in(layout: Layout, step: Step, arguments: Record) -> Money | None:
    """The sum of the amounts that a write is given, as arguments, in a list of lines, or in a record to create."""
    catalog = layout.catalog
    amounts, currency = [], NO_CURRENCY
    for name, value in arguments.items():
        given = layout.argument_type(step, name)
        if catalog.is_a(given, AMOUNT):
            amounts.append(value)
        elif catalog.is_a(given, CURRENCY):
            currency = value
        elif given and (item := item_of(given)) and catalog.is_a(item, AMOUNT):
            amounts += value
        elif given and (item or _is_draft(layout, step, name)):
            typed = catalog.types[item or given].properties
            for record in value if item else [value]:
                held = {field: record[field] for field, spec in typed.items() if spec.type and field in record}
                sums = [field for field in held if catalog.is_a(typed[field].type, AMOUNT)]
                amounts += [held[field] for field in (["amount"] if "amount" in sums else sums)]
                currency = next((held[f] for f in held if catalog.is_a(typed[f].type, CURRENCY) and sums), currency)
    return Money(sum(Decimal(str(amount)) for amount in amounts) + Decimal(0), currency) if amounts else None


def _is_draft(layout: Layout, step: Step, name: str) -> bool:
    """A record that already lives at the write's connection is only referred to, as a payment's invoice is."""
    binding, job = step.inputs[name], layout.job
    if binding.step is not None:
        home = layout.steps[binding.step].gives[binding.output].home
    elif binding.input is not None:
        home = job.each.at if job.each and binding.input == ROW else job.inputs[binding.input].at
    else:
        home = None
    return step.effect in ("create", "ensure") and (home is None or home != step.connection)


class Allowance:
    def __init__(self, layout: Layout, limits: Limits, share: int) -> None:
        self._layout = layout
        self._share = share
        self._limits = limits
        self._writes = 0
        self._money: dict[str, Decimal] = {}
        self._reserved: dict[str, list[Money | None]] = {}
        self._tried: Counter[str] = Counter()
        self._failed: Counter[str] = Counter()
        self._chunks: dict[int, tuple[int, int]] = {}
        """For each chunk so far, its rows and how many of them have failed."""
        self._ensuring = 0
        self._ensured = asyncio.Event()
        self._binding = limits.max_writes is not None or bool(limits.max_amount)

    @asynccontextmanager
    async def for_row(self, row: Row, step: Step) -> AsyncIterator[None]:
        """Reserve a row's writes before its first, so that a limit stops the run between rows.

        An `ensure` may find its record and need nothing. So a row that does not fit waits for those under way, and then
        goes on alone if it fits without its own; it is stopped only if it does have to create.
        """
        if row.reserved or not self._binding:
            yield
            return
        row.reserved = True
        sure = [each for each in self._layout.writes if each.effect != "ensure" and each.id not in row.values]
        ensuring = step.effect == "ensure"
        while breach := self._reserve_all(row, [step] * ensuring + sure):
            if not self._ensuring:
                if not ensuring or (breach := self._reserve_all(row, sure)):
                    raise Forbidden(breach)
                break
            await self._ensured.wait()
        self._ensuring += ensuring
        try:
            yield
        finally:
            self._ensuring -= ensuring
            self._ensured.set()
            self._ensured.clear()

    def reserve(self, key: str, step: Step, calls: Iterable[Record]) -> str | None:
        """Set aside what these calls need, in place of what `key` had. Returns the limit that forbids it, if any."""
        if not self._binding:
            return None
        self.release(key)
        self._reserved[key] = [money_in(self._layout, step, arguments) for arguments in calls]
        self._count(self._reserved[key], +1)
        breach = self._breach()
        if breach:
            self.release(key)
        return breach

    def release(self, key: str) -> None:
        self._count(self._reserved.pop(key, []), -1)

    def release_row(self, row: Row) -> None:
        for key in row.entry_keys.values():
            self.release(key)

    def spend(self, key: str) -> None:
        self._reserved.pop(key, None)

    def begin_pass(self) -> None:
        """A rehearsal's writes cannot fail, so they must not dilute the failure rate of the real ones."""
        self._tried.clear()
        self._failed.clear()

    def note(self, step: Step, failed: bool) -> None:
        self._tried[step.id] += 1
        self._failed[step.id] += failed

    def count_failures(self, chunk: Chunk) -> None:
        self._chunks[chunk.number] = (len(chunk), sum(row.outcome in ("failed", "unknown") for row in chunk.rows))

    def too_many_failures(self, step: Step) -> str | None:
        limit = self._limits.max_failure_rate
        if limit is None:
            return None
        tried = self._tried[step.id]
        rows, failures = (sum(column) for column in zip(*self._chunks.values(), strict=True))
        if failures > limit * rows or (tried >= MIN_SAMPLE and self._failed[step.id] > limit * tried):
            return f"more than {limit:.0%} of the rows failed (limits.max_failure_rate)"
        return None

    def _reserve_all(self, row: Row, steps: list[Step]) -> str | None:
        for step in steps:
            sets = argument_sets(self._layout, row, step, early=True)
            if not isinstance(sets, Miss) and (breach := self.reserve(row.entry_keys[step.id], step, sets)):
                self.release_row(row)
                return breach
        return None

    def _count(self, calls: list[Money | None], sign: int) -> None:
        self._writes += sign * len(calls)
        for money in filter(None, calls):
            self._money[money.currency] = self._money.get(money.currency, Decimal(0)) + sign * abs(money.amount)

    def _breach(self) -> str | None:
        if self._limits.max_writes is not None and self._writes * self._share > self._limits.max_writes:
            return f"the run may make {self._limits.max_writes} writes (limits.max_writes)"
        for currency, total in self._money.items() if self._limits.max_amount else ():
            if total * self._share > (cap := self._limits.max_amount.get(currency, Decimal(0))):
                return f"the run may write {cap} {currency} (limits.max_amount)"
        return None
