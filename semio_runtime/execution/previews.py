"""The list of writes that a preview shows, and that applying it is bound to."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property

from semio_runtime.model.errors import Forbidden, InputError
from semio_runtime.model.jobs import Limits
from semio_runtime.model.policy import Approval
from semio_runtime.model.results import PlannedWrite
from semio_runtime.store import Store

KIND = "preview"
EXPIRES_HOURS = 168


@dataclass
class WriteList:
    """A slot is one write step of one row. A fingerprint is what would be written there, and to which account."""

    occasion: str
    fingerprints: dict[str, str] = field(default_factory=dict)
    """The slot of each."""
    rows: set[str] = field(default_factory=set)
    needless: set[str] = field(default_factory=set)
    """Slots whose write is already done, or whose record already exists."""
    shown: dict[str, PlannedWrite] = field(default_factory=dict)
    unpriced: bool = False
    """Some amount comes from an earlier write, so no total has it."""

    @cached_property
    def id(self) -> str:
        """Of the finished list. It covers the writes, so a retry of the run cannot put others under the same id."""
        parts = [self.occasion, *sorted(self.fingerprints), *sorted(self.rows)]
        return hashlib.sha256(" ".join(parts).encode()).hexdigest()[:12]

    @property
    def writes(self) -> list[PlannedWrite]:
        return sorted(self.shown.values(), key=lambda write: write.row)

    @property
    def totals(self) -> dict[str, Decimal]:
        totals: dict[str, Decimal] = {}
        for write in self.shown.values():
            if write.amount is not None and write.currency is not None:
                totals[write.currency] = totals.get(write.currency, Decimal(0)) + write.amount
        return dict(sorted(totals.items()))

    def check_against(self, approved: "WriteList") -> None:
        """Refuse unless these are the approved writes, less those that have been made since."""
        added = len(self.fingerprints.keys() - approved.fingerprints.keys())
        gone = sum(f not in self.fingerprints and s not in self.needless for f, s in approved.fingerprints.items())
        if added or gone:
            raise Forbidden(
                f"The writes are no longer those of preview {approved.id}: {added} are new or changed, and {gone} of "
                "its own would not be made. Nothing was written. Preview again."
            )

    def rules_met(self, approval: Approval) -> Iterator[str]:
        """The reasons why these writes need that approval."""
        writes = self.shown.values()
        for effect in sorted({write.effect for write in writes}.intersection(approval.effects)):
            yield f"approval.effects lists {effect}"
        for connection in sorted({str(write.connection) for write in writes}.intersection(approval.connections)):
            yield f"approval.connections lists {connection}"
        yield from self._over("approval.over", approval.over)
        if approval.over and self.unpriced:
            yield "approval.over cannot be tested, since an amount comes from an earlier write"

    def limits_passed(self, limits: Limits) -> Iterator[str]:
        if limits.max_writes is not None and len(self.shown) > limits.max_writes:
            yield f"limits.max_writes allows {limits.max_writes}, and there are {len(self.shown)}"
        yield from self._over("limits.max_amount", limits.max_amount)

    def _over(self, rule: str, caps: dict[str, Decimal]) -> Iterator[str]:
        sizes: dict[str, Decimal] = {}
        for write in self.shown.values() if caps else ():
            if write.amount is not None and write.currency is not None:
                sizes[write.currency] = sizes.get(write.currency, Decimal(0)) + abs(write.amount)
        for currency, size in sorted(sizes.items()):
            if size > (cap := caps.get(currency, Decimal(0))):
                yield f"{rule} allows {cap} {currency}, and the writes come to {size}"


def save_preview(store: Store, listed: WriteList, job: str, hours: float) -> None:
    saved = {"job": job, "occasion": listed.occasion, "fingerprints": listed.fingerprints, "rows": sorted(listed.rows)}
    store.values.put(KIND, listed.id, saved, expires_s=hours * 3600)


def load_preview(store: Store, preview_id: str, job: str) -> WriteList:
    saved = store.values.get(KIND, preview_id)
    if saved is None:
        raise Forbidden("That preview does not exist or has expired. Nothing was written. Preview again.")
    if saved["job"] != job:
        raise InputError(f"Preview {preview_id} is of the job {saved['job']}, not {job}.")
    return WriteList(saved["occasion"], saved["fingerprints"], set(saved["rows"]))
