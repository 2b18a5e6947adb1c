"""What carries a tool out. A contract's `function` may name a subclass, which then has the whole `Call`."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Iterable
from functools import lru_cache
from typing import TypeVar

from semio_runtime.catalog.selectors import paths
from semio_runtime.execution.call import Call, Journal
from semio_runtime.model.base import Json, Record
from semio_runtime.model.errors import BadOutput, Lost, SetupError, StepError
from semio_runtime.transport import Message, Session

T = TypeVar("T")


class Implementation:
    """One is made for each invocation. It answers in the vendor's shape, and the contract's outputs map that."""

    def __init__(self, call: Call) -> None:
        self.call = call
        self.tool = call.tool

    async def answer(self, arguments: Record) -> Json:
        raise NotImplementedError

    async def vet(self, arguments: Record) -> None:
        """Of a write: raise Refused if it is sure to be. Arguments that wait for an earlier write are not there yet."""

    async def stamps(self) -> dict[str, str] | None:
        """Of a create: the id under each stamp in the whole account, if that can be had. A store asks only once."""
        return None

    async def pages(self, arguments: Record) -> AsyncIterator[Json]:
        """A read's answer, in as many parts as it comes in."""
        yield await self.answer(arguments)

    async def answers(self, batch: list[Record]) -> list[Json | StepError]:
        """Of a read with `batch`: an answer, or the trouble, for each set of arguments."""
        return await each(map(self.answer, batch))

    @property
    def session(self) -> Session:
        if self.call.session is None:
            raise SetupError(f"{self.tool.name} needs a connection to {self.tool.connector} in semio.yaml.")
        return self.call.session

    @property
    def journal(self) -> Journal:
        assert self.call.journal is not None, "only a write has a journal"
        return self.call.journal

    async def send(self, message: Message) -> Json:
        return (await self.session.send(message, self.call.meter)).body

    async def fetch(self, message: Message, *members: str) -> Record:
        """An answer that must be an object with these members. A write that gets another may still have happened."""
        body = await self.send(message)
        if isinstance(body, dict) and all(body.get(name) is not None for name in members):
            return body
        raise (Lost if message.write else BadOutput)(f"{self.session.name}: the answer has no `{'`, `'.join(members)}`")

    def wanted(self, *also: str) -> list[str]:
        """The vendor's names for the fields to ask for."""
        output = self.tool.outputs[0]
        fields = (*(self.call.select or output.provides), *also)
        return list(dict.fromkeys(name for field in fields for name in self.sources(field)))

    def sources(self, field: str) -> tuple[str, ...]:
        """The vendor's names for what one field of the output is made from."""
        return _sources(self.tool.outputs[0].fields.get(field, field), self.session.connector.field_path)

    def changes(self, values: Record) -> Record:
        """Those of `values` that the tool writes, as the vendor names and spells them."""
        return {
            name: self.call.records.to_vendor(self.tool, field, values[field])
            for field, name in self.tool.writes.items()
            if values.get(field) is not None
        }


async def each(calls: Iterable[Awaitable[T]]) -> list[T | StepError]:
    """Await all at once. One's trouble becomes its result, and leaves the others alone."""
    return await asyncio.gather(*map(_caught, calls))


async def _caught(call: Awaitable[T]) -> T | StepError:
    try:
        return await call
    except StepError as error:
        return error


@lru_cache(maxsize=4096)
def _sources(expression: str, field_path: str) -> tuple[str, ...]:
    prefix = field_path.partition("{}")[0]
    dotted = (".".join(path) for path in paths(expression))
    return tuple(name.removeprefix(prefix) for name in dotted if name.startswith(prefix))
