"""Find, follow, list, create, update and delete, written once over the few calls in which vendors differ.

A tool's contract says which of these it is. Its `options` hold:
  kind      the vendor's name for the kind of record
  by        of a find: the field of the output that its input must equal; `id` unless given
  through   of a relationship that the record does not hold itself: how the vendor links the two
  key       of a create: the field under which to look for the stamp
  defaults  of a create: values for fields that the vendor insists on
  flags     picklist values that stand for a flag, which is then what a filter tests; null for no filter
  custom    the vendor's names of the fields that overlays added
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from decimal import Decimal
from typing import Any, ClassVar

from semio_runtime.connectors.shared.filters import Filter, moment, to_filter
from semio_runtime.execution.call import Call
from semio_runtime.execution.implementation import Implementation
from semio_runtime.model.base import Json, Record
from semio_runtime.model.contracts import Repeat
from semio_runtime.model.errors import BadOutput, NotFound, Refused, StepError, Unavailable
from semio_runtime.model.guards import Guard, same
from semio_runtime.model.http import Paging
from semio_runtime.model.types import AMOUNT
from semio_runtime.transport import Message, pages

IDS_A_PAGE = 100
SHORT_HISTORY = 100


class Taken(Refused):
    """The vendor refused a create because the record exists. It is then found, not made, so no undo may take it."""

    def __init__(self, record: Record) -> None:
        super().__init__("the record exists already")
        self.record = record


class Collection(Implementation, ABC):
    """The records of one kind at one vendor. A `Record` here is in the vendor's own shape."""

    id_name: ClassVar[str]

    def __init__(self, call: Call) -> None:
        super().__init__(call)
        self.options = call.tool.options
        self.kind: str = self.options["kind"]

    @abstractmethod
    async def matching(self, field: str, values: list[str]) -> list[list[Record]]:
        """For each value, every record whose `field` has it."""

    @abstractmethod
    def listing(self, filters: list[Filter], since: Filter | None) -> AsyncIterator[list[Record]]: ...

    @abstractmethod
    async def insert(self, values: Record, key: str) -> Record:
        """Create a record that carries the journal's stamp, or raise Taken."""

    @abstractmethod
    def stamp_on(self, record: Record) -> str | None: ...

    @abstractmethod
    async def change(self, record: Record, values: Record, key: str) -> Record | None:
        """Return the changed record, if the vendor answers with it."""

    @abstractmethod
    async def remove(self, record: Record, key: str) -> None: ...

    async def linked(self, through: Record, ids: list[str]) -> list[list[str]]:
        """For each id of a relationship's source, the ids that it leads to."""
        raise NotImplementedError

    @property
    def insert_repeat(self) -> Repeat | None:
        """Why repeating a create is harmless at this connection, if the contract does not say."""
        return None

    async def answer(self, arguments: Record) -> Json:
        if self.tool.effect in ("create", "ensure"):
            return await self.create(arguments)
        id = str(self._value(arguments))
        if self.tool.effect == "update":
            return await self.update(id, arguments)
        return await self.delete(id)

    async def pages(self, arguments: Record) -> AsyncIterator[Json]:
        if self.tool.listing is None:
            yield (await self.answers([arguments]))[0]
            return
        for guard in self.call.filters:
            if (guard.field, guard.operator) == ("id", "in"):
                for ids in chunks(list(map(str, guard.value)), IDS_A_PAGE):
                    yield [record for found in await self.matching("id", ids) for record in found]
                return
        since = arguments.get("since")
        changed = Filter(self.source("updated_at"), "ge", (moment(since).replace(microsecond=0),)) if since else None
        async for page in self.listing(list(filter(None, map(self._filter, self.call.filters))), changed):
            yield page

    async def answers(self, batch: list[Record]) -> list[Json | StepError]:
        asked = [self._value(arguments) for arguments in batch]
        values = list(dict.fromkeys(str(value) for value in asked if value is not None))
        try:
            found = dict(zip(values, await self._find(values), strict=True)) if values else {}
        except NotFound as error:
            # These vendors say "no match" with an empty list, so it is the address that was not found.
            if error.status == 404:
                raise Unavailable(f"{str(error).rstrip('.')}. Check the connection's `base_url`.") from None
            raise
        return [[] if value is None else found[str(value)] for value in asked]

    async def create(self, arguments: Record) -> Record:
        drafts = [value for value in arguments.values() if isinstance(value, dict)]
        given = self.drafted({field: value for source in (*drafts, arguments) for field, value in source.items()})
        key = self.options["key"]
        if not given.get(key):
            raise Refused(f"{self.tool.name} needs `{key}`")

        async def find() -> Record | None:
            [candidates] = await self.matching(key, [given[key]])
            return next(filter(self.is_stamped, candidates), None)

        values = self.spelled(self.options.get("defaults", {}) | given)
        try:
            made: Record = await self.journal.once("create", values, self.insert, find=find, repeat=self.insert_repeat)
        except Taken as taken:
            return taken.record
        return made if made.keys() - {self.id_name} else await self.require(made[self.id_name])

    async def update(self, id: str, arguments: Record) -> Record:
        record = await self.require(id)
        [current] = self.call.records.extract(self.tool, 0, record)
        differing = {
            field: value
            for field, value in arguments.items()
            if field in self.tool.writes and value is not None and not self._same(field, current.get(field), value)
        }
        if not differing:
            return record
        changed: Record | None = await self.journal.once(
            "update", self.spelled(differing), lambda values, key: self.change(record, values, key)
        )
        return changed or await self.require(id)

    async def delete(self, id: str) -> Record:
        """Return the record as it was, or just its id if it was already gone."""
        if (record := await self.get(id)) is None:
            return {self.id_name: id}

        async def send(_: None, key: str) -> bool:
            try:
                await self.remove(record, key)
            except NotFound:
                if await self.get(id):
                    raise
            return True

        async def find() -> bool | None:
            return None if await self.get(id) else True

        await self.journal.once("delete", None, send, find=find)
        return record

    def drafted(self, given: Record) -> Record:
        """Where the vendor keeps a name in two parts and only the whole is known, part it at the last space."""
        if "last_name" in self.tool.writes and given.get("name") and not given.keys() & {"first_name", "last_name"}:
            first, _, last = given["name"].strip().rpartition(" ")
            return given | {"first_name": first or None, "last_name": last}
        return given

    def spelled(self, given: Record) -> Record:
        """The values to write, under the vendor's names, with amounts as numbers."""
        amounts = {field: Decimal(given[field]) for field in given if self._type(field) == AMOUNT and given[field]}
        return self.changes(given | amounts)

    def is_stamped(self, record: Record) -> bool:
        return self.stamp_on(record) == self.journal.stamp

    async def stamped_among(self, owner: str, newest_first: AsyncIterator[list[Record]]) -> Record | None:
        """Look for the stamp in one owner's records. A long history is read once a run, and then only what is new."""
        note = f"stamps of {self.kind} at {owner}"
        read: list[tuple[str, str | None]] = []
        async for page in newest_first:
            if found := next(filter(self.is_stamped, page), None):
                return found
            read += [(record[self.id_name], self.stamp_on(record)) for record in page]
            if note in self.session.notes and read and read[-1][0] in self.session.notes[note][0]:
                break
        if len(read) <= SHORT_HISTORY and note not in self.session.notes:
            return None
        ids, by_stamp = self.session.notes.setdefault(note, (set(), {}))
        ids.update(id for id, _ in read)
        by_stamp.update((stamp, id) for id, stamp in read)
        return await self.get(by_stamp[self.journal.stamp]) if self.journal.stamp in by_stamp else None

    async def get(self, id: str) -> Record | None:
        [found] = await self.matching("id", [id])
        return found[0] if found else None

    async def require(self, id: str) -> Record:
        if (record := await self.get(id)) is None:
            raise NotFound(f"{self.session.name} has no {self.kind} {id}")
        return record

    async def listed(self, message: Message, paging: Paging, member: str) -> AsyncIterator[list[Record]]:
        """The records that each page of an answer has under `member`."""

        def records(body: Json) -> list[Record]:
            if not isinstance(found := dig(body, member), list):
                raise BadOutput(f"{self.session.name}: the answer has no `{member}`")
            return found

        async for page in pages(self.session, message, paging, records, self.call.meter):
            yield page[member]

    def source(self, field: str) -> str:
        """The vendor's name for a field. Of the several that an expression may read, it is the last."""
        return self.sources(field)[-1]

    def setting(self, name: str, default: Json = None) -> Any:
        return self.session.connection.options.get(name, default)

    async def _find(self, values: list[str]) -> list[list[Record]]:
        if "through" not in self.options:
            return await self.matching(self.options.get("by", "id"), values)
        through = dict(self.options["through"])
        if "label" in through:
            through["label"] = self.setting(str(self.tool.relationship), through["label"])
        links = await self.linked(through, values)
        ids = list(dict.fromkeys(id for found in links for id in found))
        records = dict(zip(ids, await self.matching("id", ids), strict=True))
        return [[record for id in dict.fromkeys(found) for record in records[id]] for found in links]

    def _value(self, arguments: Record) -> Json:
        """What the first input says: itself or, if it is a record, the one field that the tool needs of it."""
        first = self.tool.inputs[0]
        value = arguments.get(first.name)
        return value.get(first.fields[0]) if isinstance(value, dict) else value

    def _type(self, field: str) -> str | None:
        found = self.call.catalog.types[self.tool.outputs[0].type].properties.get(field)
        return found.type if found else None

    def _same(self, field: str, found: Json, wanted: Json) -> bool:
        return same(found, Decimal(wanted) if self._type(field) == AMOUNT else wanted)

    def _filter(self, guard: Guard) -> Filter | None:
        if guard.field is None or guard.field == "id" or guard.field not in self.tool.filters:
            return None
        picklist = self.tool.outputs[0].values.get(guard.field)
        made = to_filter(guard, self.source(guard.field), self._type(guard.field), picklist)
        flags = self.options.get("flags", {})
        if made is None or picklist is None or not flags.keys() & set(made.values):
            return made
        flag = flags[made.values[0]] if len(made.values) == 1 else None
        return Filter(flag, "eq", (True,)) if flag else None


def grouped(values: list[str], pairs: Iterable[tuple[str | None, Json]], fold: bool = True) -> list[list[Json]]:
    """For each value, the second members of the pairs whose first equals it."""
    groups = defaultdict(list)
    for key, member in pairs:
        groups[key.lower() if fold and key else key].append(member)
    return [groups[value.lower() if fold else value] for value in values]


def chunks(values: list[str], size: int) -> list[list[str]]:
    return [values[start : start + size] for start in range(0, len(values), size)]


def nested(values: Record) -> Record:
    """`{"a.b": 1}` becomes `{"a": {"b": 1}}`."""
    result: Record = {}
    for name, value in values.items():
        *outer, last = name.split(".")
        holder = result
        for part in outer:
            holder = holder.setdefault(part, {})
        holder[last] = value
    return result


def dig(record: Json, name: str) -> Json:
    for part in name.split("."):
        record = record.get(part) if isinstance(record, dict) else None
    return record
