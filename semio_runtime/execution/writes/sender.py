"""Hands Changes to their connector, and records the outcome of its calls in the claimed entry."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from semio_runtime.execution.rows import Outputs, Row
from semio_runtime.execution.tools.calling import Caller
from semio_runtime.execution.writes.change import ChangeMaker
from semio_runtime.execution.writes.claims import Claims
from semio_runtime.execution.writes.entry import MAY_YET_LAND, Sending
from semio_runtime.execution.writes.journal import CallJournal
from semio_runtime.execution.writes.permits import Permit
from semio_runtime.model.changes import Change
from semio_runtime.model.errors import Held, Lost, NotFound, Refused
from semio_runtime.model.jobs import Job
from semio_runtime.model.plans import Step
from semio_runtime.sdk.call import Find


@dataclass(frozen=True, slots=True)
class Answered:
    outputs: Outputs
    sent: bool
    """False where the vendor already had what was asked for."""
    first_try: bool = False
    mismatch: str | None = None
    """How the vendor's record differs from the Change."""
    straggles: bool = False
    """An earlier try may still take effect, and overwrite whatever is written next."""


class Sender:
    """Sends one write step's Changes. `scrub` takes a row's personal values out of a text."""

    def __init__(
        self,
        step: Step,
        job: Job,
        caller: Caller,
        maker: ChangeMaker,
        permit: Permit,
        claims: Claims,
        scrub: Callable[[Row, str], str],
    ) -> None:
        self._step = step
        self._job = job
        self._caller = caller
        self._maker = maker
        self._permit = permit
        self._claims = claims
        self._scrub = scrub

    async def send(
        self,
        row: Row,
        entry: Sending,
        changes: Sequence[Change],
        *,
        brand_new: bool = False,
        find: Find | None = None,
        refusal: Held | None = None,
    ) -> Answered:
        """Raises the connector's error, once the entry says what was sent. `CallJournal` describes the keywords."""
        self._take_up(entry, changes)
        self._permit.require(row, changes)
        resumed, doubts = entry.unfinished, row.trail.doubts

        async def commit() -> None:
            if not entry.unfinished:
                self._permit.confirm()
            entry.intend()
            await self._claims.save(entry.entry)

        journal = CallJournal(
            key_seed=f"{changes[0].stamp.exact}/{entry.entry.attempt}",
            repeat=self._caller.tool.repeat,
            same_carrier=entry.carrier in (None, changes[0].carrier),
            calls=entry.take_up(changes),
            commit=commit,
            brand_new=brand_new and not resumed and entry.entry.attempt == 0,
            fallback_find=find,
            refusal=refusal,
        )
        outputs: Outputs = tuple([] for _ in self._caller.tool.outputs)
        mismatch = None
        try:
            for index, change in enumerate(changes):
                journal.prefix = f"{index}/"
                given = await self._write(change, journal)
                mismatch = mismatch or self._caller.comparison.mismatch(change, given, self._job)
                outputs = tuple([*before, *now] for before, now in zip(outputs, given, strict=True))
        except BaseException as error:
            entry.fail(self._scrub(row, str(error)), refused=journal.refused and isinstance(error, Refused))
            (doubts.add if entry.in_doubt else doubts.discard)(self._step.id)
            if isinstance(error, NotFound) and resumed and entry.unfinished and not entry.in_doubt:
                # Every later run would replay the same stored answers and fail. Holding the row lets a person discard
                # them.
                raise Held(
                    f"an earlier run began this write, and what it worked on is gone ({error}). To begin again, "
                    "resolve this row with `retry`"
                ) from None
            raise
        finally:
            if journal.calls:
                row.trail.wrote = True
                if any(call.get("shared") for call in journal.calls.values()):
                    row.trail.batched.add(self._step.id)
                self._permit.spend(row)
        doubts.discard(self._step.id)
        sent = bool(journal.calls)
        return Answered(outputs, sent, sent and journal.first_try, mismatch, journal.straggles)

    def _take_up(self, entry: Sending, changes: Sequence[Change]) -> None:
        """Resume an unfinished write only with the Change that it began with. Otherwise start over, or raise."""
        if entry.erased and self._step.effect != "delete":
            raise Held("this write's record of its calls was erased before it ended")
        if self._maker.differs(entry, changes):
            if entry.may_still_land:
                raise Lost(MAY_YET_LAND)
            entry.start_over()

    async def _write(self, change: Change, journal: CallJournal) -> Outputs:
        journals = self._caller.call.journals
        journals[change] = journal
        try:
            return await self._caller.write(change)
        finally:
            del journals[change]
