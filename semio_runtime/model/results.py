"""What a run gives back. Personal values are masked unless the caller asked to reveal them."""

from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Literal, TypeAlias

from semio_runtime.model.base import Json, Model, Record
from semio_runtime.model.contracts import Effect
from semio_runtime.model.receipts import FINISHED, Outcome, Receipt

SourceStatus: TypeAlias = Literal["found", "absent", "ambiguous", "unavailable"]


@dataclass(frozen=True, slots=True)
class RowResult:
    number: int
    """The row's line in its file, or its place, from 1, in any other source."""
    key: str
    outcome: Outcome
    reason: str
    records: dict[str, Json] = field(default_factory=dict)
    """By goal. A goal at several connections has a mapping from connection to record."""
    sources: dict[str, dict[str, SourceStatus]] = field(default_factory=dict)
    """For each goal at several connections, what each one said."""


class PlannedWrite(Model):
    row: int
    key: str
    goal: str
    effect: Effect
    tool: str
    connection: str | None
    values: Record
    amount: Decimal | None = None
    currency: str | None = None


class Preview(Model):
    """The writes that a run would make. Applying `id` makes exactly these, or stops."""

    id: str
    job: str
    expires: datetime
    writes: tuple[PlannedWrite, ...]
    totals: dict[str, Decimal]
    needs_approval: tuple[str, ...] = ()
    """The policy rules that ask for an approval."""


@dataclass(frozen=True, slots=True)
class Result:
    counts: dict[Outcome, int]
    rows: list[RowResult]
    receipt: Receipt
    preview: Preview | None = None
    notes: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return self.receipt.status == "completed" and not any(n for o, n in self.counts.items() if o not in FINISHED)
