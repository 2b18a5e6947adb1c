"""What a run gives back. Personal values are masked unless the caller asked to reveal them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Literal, TypeAlias

from semio_runtime.model.base import Json, Model, Record
from semio_runtime.model.contracts import Effect
from semio_runtime.model.receipts import FINISHED, Outcome, Receipt

SourceStatus: TypeAlias = Literal["found", "absent", "ambiguous", "unavailable"]
Decision: TypeAlias = Literal["done", "retry", "skip", "pick"]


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
    """Always masked."""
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
    rows: Sequence[RowResult]
    receipt: Receipt
    preview: Preview | None = None
    notes: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return self.receipt.status == "completed" and not any(n for o, n in self.counts.items() if o not in FINISHED)


class Case(Model):
    """A held or unknown row that waits for a person."""

    id: str
    job: str
    key: str
    row: int | None
    outcome: Literal["held", "unknown"]
    reason: str
    receipt: str
    since: datetime


@dataclass(frozen=True, slots=True)
class StepReport:
    """What one step did with one chunk."""

    step: str
    rows: int
    stopped: int
    """Rows that went no further."""
    failed: int
    """Those of them that were not merely skipped."""
    seconds: float

    def __str__(self) -> str:
        stopped = f", {self.stopped} went no further" if self.stopped else ""
        return f"{self.step}: {self.rows} row{'s' * (self.rows != 1)} in {self.seconds:.2f} s{stopped}"


@dataclass(frozen=True, slots=True)
class Progress:
    finished: int
    total: int | None
    """None while a listing is giving the rows."""
    step: StepReport | None = None
    """The step that has just ended, if that is the news."""
    under_way: int = 0
    """Rows finish a chunk at a time. This is the work done since, in rows' worth, by which a bar can move."""
