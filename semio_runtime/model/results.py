"""What a run gives back. Personal values are masked unless the caller asked to reveal them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Any, Literal, TypeAlias

from semio_runtime.model.base import Json, Model, Record
from semio_runtime.model.changes import line_net
from semio_runtime.model.contracts import Effect
from semio_runtime.model.frames import Library, to_frame
from semio_runtime.model.receipts import FINISHED, Outcome, Receipt, Signoff
from semio_runtime.model.report import Report, ReportShape
from semio_runtime.model.report import RowResult as RowResult

Decision: TypeAlias = Literal["done", "retry", "skip", "pick"]

_DATE = re.compile(r"\d{4}-\d\d-\d\d(T[\d:.]+(Z|[+-][\d:]+)?)?")


class PlannedWrite(Model):
    """A Change as it is shown: masked, unless it is read from a stored preview with `reveal`."""

    row: int
    key: str
    goal: str
    effect: Effect
    action: str | None = None
    type: str = ""
    tool: str
    connection: str | None
    environment: str
    concerns: str | None = None
    company: str | None = None
    """The company that it concerns, or whose person it does. It is never a person's name, and never masked."""
    customer: str | None = None
    """The vendor's id of the customer that it is for, or `new` for one that the run is yet to create."""
    reference: str = ""
    """The key, unless that holds free text: it may be shown to anyone."""
    record: str | None = None
    """The id of the record that an update or a delete acts on."""
    values: Record
    """What the tool is given."""
    later: tuple[str, ...] = ()
    """The fields whose values an earlier write of the row will give."""
    before: Record = {}
    after: Record = {}
    amount: Decimal | None = None
    """Below zero for a refund, a void or the like."""
    currency: str | None = None
    priced: bool = True
    """False if it moves money, and how much is not known yet."""

    @property
    def verb(self) -> str:
        """An `ensure` is in a preview only where it has no match, or one that it must link. An undo is what it does."""
        if self.effect == "ensure":
            return "create"
        if self.effect == "update" and self.action and self.after.keys() == {"link"}:
            return "link"
        if self.action == "undo":
            return "delete" if self.after.get("status") == "deleted" else "void"
        return self.action or self.effect

    @property
    def lines(self) -> list[Record]:
        return lines_of(self.values)

    @property
    def dates(self) -> dict[str, str]:
        """The dates that it sets, by field."""
        fields = self.values | self.after
        return {name: value for name, value in fields.items() if isinstance(value, str) and _DATE.fullmatch(value)}

    @property
    def sets(self) -> Record:
        """The fields that it sets, without the vendor's name for the record's type."""
        return {name: value for name, value in self.after.items() if name != "@type"}

    @property
    def changes(self) -> dict[str, tuple[Json, Json]]:
        """Of an update: each field that it sets, before and after. Two masked values may look alike and differ."""
        return {name: (self.before.get(name), value) for name, value in self.sets.items()} if self.before else {}

    @property
    def known_as(self) -> str:
        """The record that it acts on, by its number where it has one, since that is what a vendor's pages show."""
        return str(self.before.get("number") or self.record or "")


def lines_of(record: Record) -> list[Record]:
    """Those of an invoice or the like. Each has its `amount`, unless a part of that is masked."""
    lines = record.get("lines")
    return [_with_amount(line) for line in lines if isinstance(line, dict)] if isinstance(lines, list) else []


def _with_amount(line: Record) -> Record:
    try:
        return line | {"amount": line_net(line)}
    except ArithmeticError:
        return line


class Forecast(Model):
    """About what a run will need at one connection, if no call fails and nobody else uses its rate limits."""

    connection: str
    vendor: str
    calls: int
    minutes: float
    calls_to_apply: int
    minutes_to_apply: float
    """Applying the preview takes more than a plain run, since it first makes the reads again to check them."""
    quota_left: int | None = None
    """The calls that runs may still make today, where that is known."""

    def __str__(self) -> str:
        run, applied = (
            f"{calls:,} call{'s' * (calls != 1)} in {_span(minutes)}"
            for calls, minutes in ((self.calls, self.minutes), (self.calls_to_apply, self.minutes_to_apply))
        )
        short = self.quota_left is not None and self.quota_left < self.calls_to_apply
        quota = f" Its daily quota has room for {self.quota_left:,}, so the run may pause." if short else ""
        return f"{self.connection}: about {run}; to apply this preview, {applied}.{quota}"


def _span(minutes: float) -> str:
    return f"{minutes:,.0f} min" if minutes >= 1.5 else f"{max(minutes * 60, 1):.0f} s"


class Preview(Model):
    """The writes that a run would make. Applying `id` makes exactly these, or stops."""

    id: str
    job: str
    expires: datetime
    writes: tuple[PlannedWrite, ...]
    totals: dict[str, Decimal]
    needs_approval: tuple[str, ...] = ()
    """The policy rules that ask for an approval."""
    forecasts: tuple[Forecast, ...] = ()


@dataclass(frozen=True, slots=True)
class Result:
    counts: dict[Outcome, int]
    rows: Sequence[RowResult]
    receipt: Receipt
    preview: Preview | None = None
    notes: tuple[str, ...] = ()
    shape: ReportShape = field(default_factory=ReportShape, repr=False)
    resume_at: datetime | None = None
    """When to run it again, if a daily quota stopped it."""
    listed: int = 0
    """Of a run that made a preview: how many rows have writes in it."""
    listed_as: Outcome = "skipped"
    """The outcome under which `counts` has those rows."""
    gap: str | None = None
    """Why there may be rows that the run could not list."""
    digests: dict[int, str] = field(default_factory=dict, repr=False)
    """By the number of each unfinished row, a keyed hash that is the same in every run that meets it."""

    @property
    def ok(self) -> bool:
        return self.receipt.status == "completed" and not any(n for o, n in self.counts.items() if o not in FINISHED)

    def to_frame(self, library: Library = "pandas") -> Any:
        """The report as a DataFrame, with one row for each record and `Decimal` amounts."""
        return to_frame(Report(self.rows, self.shape), library)


class Case(Model):
    """A row that waits for a person: held, unknown, or a listed record that fails on every run."""

    id: str
    job: str
    key: str
    row: int | None
    outcome: Literal["held", "unknown", "failed"]
    reason: str
    receipt: str
    since: datetime
    decisions: tuple[Decision, ...] = ()
    """Those that make sense for it."""
    picks: tuple[str, ...] = ()
    """What `pick` takes: the ids of the candidates and, where none need be the one, `new`."""
    decision: Decision | None = None
    decided: Signoff | None = None
    """These two are of a case that is settled, and whose row has yet to run again."""


class Pruned(Model):
    """How many of each went."""

    reports: int
    expired: int
    """Previews, and any other sealed value that had run out."""
    answers: int
    runs: int


class Cursor(Model):
    """Where a job's `changed` listing left off."""

    job: str | None
    """None for one that has not moved since the store was at format 1."""
    connection: str | None
    environments: tuple[str, ...]
    at: datetime | None
    """None where the next run starts from the beginning."""
    pending: int
    """How many unfinished records are fetched again on each run."""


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
