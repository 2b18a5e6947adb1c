"""The parts that SQL-like query languages share: tokens, conditions, ordering and the use of indexes."""

import operator
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from semio_runtime.sandbox.tables import Table
from semio_runtime.sandbox.wire import Record

T = TypeVar("T")
Reader = Callable[[Record], Any]

_TOKEN = re.compile(r"""\s*('(?:[^'\\]|\\.)*+'|[\w.:+-]+|<=|>=|!=|<>|[=<>(),*])""", re.ASCII | re.DOTALL)
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class QuerySyntaxError(ValueError):
    pass


class Scanner:
    """A cursor over a statement's tokens. Keywords ignore case; a string keeps its quotes and escapes."""

    def __init__(self, text: str) -> None:
        self._tokens: list[str] = []
        text, position = text.rstrip(), 0
        while position < len(text):
            if not (match := _TOKEN.match(text, position)):
                raise QuerySyntaxError(f"unexpected character at column {position + 1}")
            self._tokens.append(match[1])
            position = match.end()
        self._tokens.reverse()

    def peek(self) -> str:
        return self._tokens[-1].lower() if self._tokens else ""

    def take(self) -> str:
        if not self._tokens:
            raise QuerySyntaxError("unexpected end of the query")
        return self._tokens.pop()

    def accept(self, word: str) -> bool:
        return self.peek() == word and bool(self.take())

    def expect(self, *words: str) -> str:
        if self.peek() not in words:
            raise self._unexpected()
        return self.take().lower()

    def name(self) -> str:
        if not self.peek()[:1].isalpha():
            raise self._unexpected()
        return self.take()

    def integer(self) -> int:
        if not self.peek().isdigit():
            raise self._unexpected()
        return int(self.take())

    def several(self, item: Callable[[], T], separator: str = ",") -> list[T]:
        items = [item()]
        while self.accept(separator):
            items.append(item())
        return items

    def end(self) -> None:
        if self._tokens:
            raise self._unexpected()

    def _unexpected(self) -> QuerySyntaxError:
        return QuerySyntaxError(f"unexpected token: {self.take()}")


@dataclass
class Comparison:
    """`read` gives values in the same normal form as `values`, and as the index called `field`, if there is one.

    `=` and `!=` test membership, so they serve for IN and NOT IN too. For `like` the value is a compiled pattern.
    """

    field: str
    read: Reader
    operator: str
    values: list[Any]

    @cached_property
    def _members(self) -> frozenset[Any]:
        return frozenset(self.values)

    def holds(self, record: Record) -> bool:
        value = self.read(record)
        if self.operator in ("=", "!="):
            return (value in self._members) == (self.operator == "=")
        if value is None or self.values[0] is None:
            return False
        if self.operator == "like":
            return bool(self.values[0].fullmatch(value))
        return bool(_ORDERINGS[self.operator](value, self.values[0]))

    def candidates(self, table: Table) -> list[Record] | None:
        if self.operator == "=" and table.indexed(self.field) and None not in self._members:
            return table.find(self.field, *self._members)
        return None


@dataclass
class All:
    parts: list["Condition"]

    def holds(self, record: Record) -> bool:
        return all(part.holds(record) for part in self.parts)

    def candidates(self, table: Table) -> list[Record] | None:
        found = (part.candidates(table) for part in self.parts)
        return min((records for records in found if records is not None), key=len, default=None)


@dataclass
class Either:
    parts: list["Condition"]

    def holds(self, record: Record) -> bool:
        return any(part.holds(record) for part in self.parts)

    def candidates(self, table: Table) -> list[Record] | None:
        union: dict[int, Record] = {}
        for part in self.parts:
            if (records := part.candidates(table)) is None:
                return None
            union.update((id(record), record) for record in records)
        return list(union.values())


@dataclass
class Not:
    part: "Condition"

    def holds(self, record: Record) -> bool:
        return not self.part.holds(record)

    def candidates(self, table: Table) -> None:
        return None


Condition = Comparison | All | Either | Not


@dataclass(frozen=True)
class Order:
    read: Reader
    descending: bool = False
    nulls_last: bool = False


def select(table: Table, condition: Condition, orders: Iterable[Order] = ()) -> list[Record]:
    """The matching records, found through an index wherever the condition allows."""
    candidates = condition.candidates(table)
    records = list(filter(condition.holds, table if candidates is None else candidates))
    for order in reversed(list(orders)):
        empty = [record for record in records if order.read(record) is None]
        filled = sorted((r for r in records if order.read(r) is not None), key=order.read, reverse=order.descending)
        records = filled + empty if order.nulls_last else empty + filled
    return records
