"""What a run cost and did. A receipt holds no personal data."""

from datetime import datetime
from decimal import Decimal
from typing import Literal, TypeAlias, get_args

from semio_runtime.model.base import Model

Outcome: TypeAlias = Literal["done", "already_done", "skipped", "held", "failed", "unknown"]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
FINISHED: frozenset[Outcome] = frozenset({"done", "already_done", "skipped"})

Status: TypeAlias = Literal["running", "completed", "failed", "cancelled", "crashed"]


class Estimate(Model):
    """Credits. `high` is None while the number of rows or pages has no bound."""

    low: Decimal
    high: Decimal | None

    @property
    def expected(self) -> Decimal:
        return self.low if self.high is None else self.high


class StepCost(Model):
    step: str
    tool: str
    connection: str | None = None
    estimate: Decimal = Decimal(0)
    actual: Decimal = Decimal(0)
    rows: int = 0
    calls: int = 0
    retries: int = 0
    errors: int = 0
    latency_ms: int = 0
    """The sum over its calls."""
    created: tuple[str, ...] = ()
    """The vendor's ids of the records that it created."""


class Receipt(Model):
    format: Literal[1] = 1
    id: str
    run: str
    """The flow run. A retry has the same run and a receipt of its own."""
    job: str
    certificate: str
    status: Status
    preview: bool = False
    revealed: bool = False
    approval: str | None = None
    """The preview that this run applied."""
    started: datetime
    ended: datetime | None = None
    counts: dict[Outcome, int] = {}
    estimate: Estimate
    actual: Decimal = Decimal(0)
    budget: Decimal | None = None
    """The tightest bound on this run's credits."""
    steps: tuple[StepCost, ...] = ()
    drift: tuple[str, ...] = ()
    """Where the run departed from the plan, or a vendor from its contract."""
