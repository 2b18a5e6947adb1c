"""One row on its way through a plan."""

import asyncio
from dataclasses import dataclass, field
from typing import Literal

from semio_runtime.execution.call import Outputs
from semio_runtime.model.base import Json
from semio_runtime.model.errors import Held, StepError
from semio_runtime.model.ledger import Entry
from semio_runtime.model.receipts import Outcome


@dataclass(frozen=True, slots=True)
class Miss:
    """Why a step has no value for a row. It flows on through later reads until a goal decides what it means.

    `pending` stands, in a preview, for what a write would have given.
    """

    status: Literal["absent", "ambiguous", "unavailable", "pending"]
    reason: str

    @classmethod
    def of(cls, error: StepError) -> "Miss":
        return cls("ambiguous" if isinstance(error, Held) else "unavailable", str(error))


@dataclass(slots=True, repr=False)
class Row:
    numbers: tuple[int, ...]
    inputs: dict[str, Json]
    """The job's inputs and, under `row`, the listed record."""
    values: dict[str, Outputs | Miss] = field(default_factory=dict)
    outcome: Outcome | None = None
    reason: str = ""
    judged: int = 0
    """How many of the read goals have been judged."""

    key: str = ""
    """The canonical business key."""
    entry_keys: dict[str, str] = field(default_factory=dict)
    """By write step."""
    entries: dict[str, Entry] = field(default_factory=dict)
    """What the ledger held for each write step when the row was admitted."""
    anchor_keys: list[str] = field(default_factory=list)
    case: Entry | None = None
    """The ledger's note that this row needed a person."""
    picks: tuple[str, ...] = ()
    """The ids that a person chose among several matches, latest first."""
    retried: bool = False
    """A person has looked, and says that the write did not happen."""
    people: str | None = None
    """Whom the row concerns, as a ledger entry has it."""

    begun: bool = False
    """An earlier run began a write of this row, other than an `ensure`."""
    excused: frozenset[tuple[str, str | None]] = frozenset()
    """Guards that passed before those writes, which may themselves have made them false."""
    doubts: frozenset[str] = frozenset()
    """Steps that an earlier run left with a call unanswered, and that this run has not taken up."""
    stamped: dict[str, str] = field(default_factory=dict)
    """By step, the id of a record that carries the row's stamp although the ledger does not know it."""
    resumed: bool = False
    """Its reads are those of an earlier run that was cut short."""
    reserved: bool = False
    wrote: bool = False
    in_doubt: bool = False
    """A call is under way whose outcome is not yet recorded."""
    fresh: set[str] = field(default_factory=set)
    """Steps whose record this run has just created, so that nothing older can hang from it."""
    deferred: bool = False
    """Left for a later run, so a cursor must remember it."""

    def settle(self, outcome: Outcome, reason: str = "") -> None:
        """The first outcome stands, except that doubt about a write outranks everything."""
        if outcome == "failed" and self.doubts and self.outcome is None:
            outcome, reason = "unknown", f"an earlier run's write may have happened, and now: {reason}"
        if self.outcome is None or outcome == "unknown":
            self.outcome, self.reason = outcome, reason


class Chunk:
    """Rows that go through the steps together. It has no `__dict__`, so Prefect neither walks nor stores it."""

    __slots__ = ("gate", "gated", "number", "rows", "written")

    def __init__(self, number: int, rows: list[Row]) -> None:
        self.number = number
        self.rows = rows
        self.gate = asyncio.Lock()
        self.gated = False
        self.written = 0
        """How many writes, one for each row and write step, have had their turn."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def open_rows(self) -> list[Row]:
        return [row for row in self.rows if row.outcome is None]
