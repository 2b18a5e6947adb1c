"""Records in order of creation, with indexes that keep lookups independent of their number."""

from collections.abc import Callable, Hashable, Iterable, Iterator

from semio_runtime.sandbox.wire import Record


class Table:
    def __init__(self, **indexes: Callable[[Record], Hashable]) -> None:
        self.version = 0
        self._slots: list[Record | None] = []
        self._positions: dict[str, int] = {}
        self._indexes = {name: _Index(key) for name, key in indexes.items()}

    def __iter__(self) -> Iterator[Record]:
        return filter(None, self._slots)

    def __contains__(self, id: object) -> bool:
        """Whether the id was ever stored, even if it has since been removed."""
        return id in self._positions

    def get(self, id: str) -> Record | None:
        position = self._positions.get(id)
        return None if position is None else self._slots[position]

    def put(self, id: str, record: Record) -> None:
        """Store a record. Call it again after changing one in place."""
        position = self._positions.setdefault(id, len(self._slots))
        self._slots[position : position + 1] = [record]
        self._reindex(position, record)

    def remove(self, id: str) -> None:
        position = self._positions[id]
        self._slots[position] = None
        self._reindex(position, None)

    def add_index(self, name: str, key: Callable[[Record], Hashable]) -> None:
        index = self._indexes[name] = _Index(key)
        for position, record in enumerate(self._slots):
            index.move(position, record)

    def indexed(self, name: str) -> bool:
        return name in self._indexes

    def count(self, name: str, key: Hashable) -> int:
        return len(self._indexes[name].buckets.get(key, ()))

    def find(self, name: str, *keys: Hashable) -> list[Record]:
        """The records that have any of the keys, oldest first."""
        buckets = self._indexes[name].buckets
        return list(self._at(sorted({position for key in keys for position in buckets.get(key, ())})))

    def after(self, id: str | None) -> Iterator[Record]:
        """Records newer than the given one, oldest first."""
        return self._at(range(0 if id is None else self._positions[id] + 1, len(self._slots)))

    def before(self, id: str | None) -> Iterator[Record]:
        """Records older than the given one, newest first."""
        return self._at(reversed(range(len(self._slots) if id is None else self._positions[id])))

    def _at(self, positions: Iterable[int]) -> Iterator[Record]:
        return filter(None, map(self._slots.__getitem__, positions))

    def _reindex(self, position: int, record: Record | None) -> None:
        self.version += 1
        for index in self._indexes.values():
            index.move(position, record)


class _Index:
    """A key of None leaves a record out; a tuple files it under each member."""

    def __init__(self, key: Callable[[Record], Hashable]) -> None:
        self.buckets: dict[Hashable, set[int]] = {}
        self._key = key
        self._filed: dict[int, Hashable] = {}

    def move(self, position: int, record: Record | None) -> None:
        old, new = self._filed.get(position), None if record is None else self._key(record)
        if old == new:
            return
        for key in _members(old):
            self.buckets[key].discard(position)
        for key in _members(new):
            self.buckets.setdefault(key, set()).add(position)
        self._filed[position] = new


def _members(key: Hashable) -> tuple[Hashable, ...]:
    if key is None:
        return ()
    return key if isinstance(key, tuple) else (key,)
