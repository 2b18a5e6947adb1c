"""Where a changed-since listing left off."""

from datetime import UTC, datetime, timedelta

from semio_runtime.model.base import Record
from semio_runtime.model.jobs import Each
from semio_runtime.store import Store

KIND = "cursor"
QUIET = timedelta(days=1)
"""A cursor never trails by more, since some vendors remember changes for only a while."""


class Cursor:
    """Each run looks back by the overlap for rows that showed up late, and knows which of those it has seen.

    Rows that did not finish are kept by id and fetched again, so they neither hold the cursor back nor vanish.
    """

    def __init__(self, store: Store, name: str, each: Each) -> None:
        self._store = store
        self._name = name
        self._overlap = timedelta(seconds=each.overlap_s)
        self._started = datetime.now(UTC)
        saved = store.values.get(KIND, name) or {"at": None, "seen": {}, "pending": {}}
        first = each.since if each.since is None or each.since.tzinfo else each.since.replace(tzinfo=UTC)
        looking_back = datetime.fromisoformat(saved["at"]) - self._overlap if saved["at"] else None
        self.since = max(filter(None, [first, looking_back]), default=None)
        self.pending: dict[str, str] = saved["pending"]
        self._seen: dict[str, str] = saved["seen"]
        self._met: dict[str, str] = {}
        self._unfinished: dict[str, str] = {}

    def is_news(self, record: Record) -> bool:
        record_id = str(record.get("id"))
        return record_id in self.pending or self._seen.get(record_id) != self._changed(record)

    def note(self, record: Record, finished: bool) -> None:
        (self._met if finished else self._unfinished)[str(record.get("id"))] = self._changed(record)

    def advance(self) -> None:
        """Call only after the whole listing was read. Another run may have moved the cursor meanwhile."""
        with self._store.values.locked(KIND, self._name):
            saved = self._store.values.get(KIND, self._name) or {"at": None, "seen": {}, "pending": {}}
            times = [datetime.fromisoformat(at) for at in (*self._met.values(), *self._unfinished.values())]
            # What changed while the listing was being read may have been passed over, so the start is a ceiling.
            reached = min(max([*times, self._started - QUIET]), self._started)
            at = max(reached, datetime.fromisoformat(saved["at"])) if saved["at"] else reached
            seen = {
                i: t for i, t in (saved["seen"] | self._met).items() if datetime.fromisoformat(t) >= at - self._overlap
            }
            others = {i: t for i, t in saved["pending"].items() if i not in self.pending and i not in self._met}
            state = {"at": at.isoformat(), "seen": seen, "pending": others | self._unfinished}
            self._store.values.put(KIND, self._name, state)

    def _changed(self, record: Record) -> str:
        return str(record.get("updated_at") or (self.since or self._started).isoformat())
