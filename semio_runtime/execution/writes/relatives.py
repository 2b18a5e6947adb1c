"""Decides what an earlier write with the same loose key means for a row: it is this write, it holds the row, or it
does not matter. Entries in the ledger and stamped records at the vendor are judged by the same rules.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from semio_runtime.execution.rows import Outputs
from semio_runtime.execution.writes.compare import Standing, money_in, record_in
from semio_runtime.execution.writes.entry import Write
from semio_runtime.execution.writes.marks import Mark
from semio_runtime.model.changes import NO_CURRENCY, Change, Money, Stamp
from semio_runtime.model.errors import Held
from semio_runtime.model.jobs import Job
from semio_runtime.model.ledger import Entry

Progress = Literal["planned", "unfinished", "abandoned", "made", "undone"]
"""`planned`: another row of this run is to write it, and may yet be held. `unfinished`: a run or the vendor may still
be at work on it. `abandoned`: it is half made, and neither is.
"""


@dataclass(frozen=True, slots=True)
class Relative:
    name: str
    """Which write it is, for a person to read."""
    progress: Progress
    outputs: Outputs = ()
    money: Money | None = None
    alike: bool = False
    """It wrote the same values, at the same account."""
    other_revision: bool = False
    spelling: Literal["same", "other", "unknown"] = "unknown"
    """Whether its business key is spelled as this row's. Only the ledger's entry of a create can tell."""
    same_goal: bool = True


@dataclass(frozen=True, slots=True, repr=False)
class StampedRecord:
    """A record at the vendor, as it is now, whose stamp has a row's exact or loose key."""

    stamp: Stamp
    outputs: Outputs
    standing: Standing
    other_revision: bool
    """It was found under the stamp that another revision of the row's key would have."""

    @property
    def id(self) -> str:
        return str(record_in(self.outputs)["id"])


class Likeness(NamedTuple):
    alike: bool
    """The two write the same values."""
    other_revision: bool


def compared(own: Sequence[Mark], theirs: Mark) -> Likeness | None:
    """Compare a row's marks with another write's. None if the two keys turn out to be different keys."""
    readings = [mark for mark in own if mark.has_key_of(theirs)]
    if not readings:
        return None
    return Likeness(any(mark.content == theirs.content for mark in readings), readings[0].revision != theirs.revision)


def from_ledger(
    other: Write, new: Entry, own: Sequence[Mark], revised: bool, doubtful: Callable[[], bool]
) -> Relative | None:
    """`new` is the entry that the row would make, `own` its keyed marks, and `revised` whether it has a revision.
    `doubtful` says whether its key holds a date that can be read in two ways.
    """
    entry = other.entry
    same_goal, same_key = (entry.job, entry.goal) == (new.job, new.goal), bool(new.twin) and entry.twin == new.twin
    theirs = Mark.parse(entry.mark)
    if (likeness := compared(own, theirs) if theirs else None) is None:
        if theirs and not same_key:
            return None
        # With no mark to go by, the same goal under the same key can only have had another revision.
        likeness = Likeness(
            alike=same_goal and other.has_inputs(new.inputs) and not doubtful(),
            other_revision=same_goal and (same_key or revised),
        )
    if not other.begun and entry.owner is None:
        return None
    return Relative(
        name=f"{entry.job}.{entry.goal}" + (f" ({entry.record_id})" if entry.record_id else ""),
        progress=_progress(other),
        outputs=other.outputs if other.done else (),
        money=other.money,
        alike=likeness.alike and entry.target == new.target,
        other_revision=likeness.other_revision,
        spelling="same" if same_key else "other" if new.twin and entry.twin else "unknown",
        # No job creates one type twice under one key, so another goal of this job is this one, renamed.
        same_goal=same_goal or (entry.job == new.job and bool(new.twin)),
    )


def from_vendor(found: StampedRecord, change: Change, own: Sequence[Mark]) -> Relative | None:
    """`own` are the row's marks. A record with the Change's exact stamp always gives a relative."""
    theirs = Mark.parse(found.stamp.loose)
    likeness = compared(own, theirs) if theirs else None
    if theirs and likeness is None and found.stamp.exact != change.stamp.exact:
        return None
    alike, other_revision = likeness or Likeness(alike=False, other_revision=found.other_revision)
    money = money_in(record_in(found.outputs), change.type) if change.money is not None else None
    # A payment takes its currency from its invoice, which its connector has yet to read.
    asked = change.money
    if money and asked and asked.currency == NO_CURRENCY:
        asked = Money(asked.amount, money.currency)
    return Relative(
        name=f"{found.id} at {change.connection}",
        progress="abandoned" if found.standing == "unfinished" else found.standing,
        outputs=found.outputs,
        money=money,
        alike=alike and (money is None or not change.priced or money == asked),
        other_revision=other_revision,
    )


def judge(change: Change, relatives: Sequence[Relative], job: Job, *, retried: bool) -> Outputs | None:
    """Return the outputs of the relative that is this very write, if one is. Raises Held if one stands in its way.

    `retried` means that a person has said that this write was not made. That settles any doubt about a spelling.
    """
    for relative in relatives:
        if relative.progress == "made" and relative.alike and not relative.other_revision:
            return relative.outputs
    if given_up := [each for each in relatives if each.other_revision and each.progress == "abandoned"]:
        if change.effect == "create" and not retried:
            raise Held(
                f"{given_up[0].name} was begun for this key at another revision, and never finished. Put that revision "
                "back; or remove what it made, such as a draft, and resolve this row with `retry`"
            )
        relatives = [each for each in relatives if each not in given_up]
    if any(each.spelling == "same" and each.progress == "undone" for each in relatives):
        # The row replaces its own undone record. One that stands under another spelling may then belong to another
        # key, so it does not count as an earlier revision, and a person's `retry` can pass it.
        relatives = [
            replace(each, other_revision=False) if each.spelling == "other" and each.progress == "made" else each
            for each in relatives
        ]
    for relative in relatives:
        _require_no_conflict(change, relative, job, retried=retried)
    return None


def sums(relative: Relative, change: Change) -> str:
    differ = relative.money and change.money and relative.money != change.money
    return f" (it is for {relative.money}, and this row for {change.money})" if differ else ""


def _require_no_conflict(change: Change, relative: Relative, job: Job, *, retried: bool) -> None:
    creates, unrelated = change.effect == "create", relative.other_revision or not relative.same_goal
    if relative.progress == "undone":
        # Another job may put something else in its place. One that writes the same is this job, renamed.
        if not (relative.other_revision or (unrelated and not relative.alike) or retried):
            raise Held(f"this key's write, {relative.name}, was undone; to issue it again, {job.how_to_reissue}")
    elif creates and (relative.other_revision or (relative.spelling == "same" and relative.progress != "abandoned")):
        # A revision replaces the earlier record, so `distinct` would leave both standing.
        advice = "undo that first" + ("" if relative.other_revision else ", or mark this goal `distinct`")
        raise Held(
            f"{relative.name} already created a {change.type} under this business key{sums(relative, change)}; {advice}"
        )
    elif not retried and (creates or not unrelated):
        state = {"planned": "also writes", "made": "was written"}.get(relative.progress, "is unfinished")
        raise Held(
            f"{relative.name} {state} under this key or another spelling of it, and may not be the same write"
            f"{sums(relative, change)}. If both are meant, resolve this row with `retry`"
        )


def _progress(write: Write) -> Progress:
    if write.undone:
        return "undone"
    if write.done:
        return "made"
    return "abandoned" if write.unfinished and write.entry.owner is None and not write.may_still_land else "unfinished"
