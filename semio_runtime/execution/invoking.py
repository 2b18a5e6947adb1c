"""Runs a tool, whatever carries it out, and maps what it answers to the contract's outputs."""

from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any

from semio_runtime.catalog.functions import resolve
from semio_runtime.catalog.selectors import matches
from semio_runtime.execution.call import Call, Outputs
from semio_runtime.execution.declared import Declared
from semio_runtime.execution.implementation import Implementation, each
from semio_runtime.execution.plain import Plain
from semio_runtime.model.base import Json, Record
from semio_runtime.model.errors import BadOutput, NotFound, Refused, StepError

_ONE_VALUE_TO_BLAME = (400, 414, 422, 431)


async def invoke(call: Call, arguments: Record) -> Outputs:
    if call.tool.effect != "read":
        return _outputs(call, await _implementation(call).answer(arguments))
    if call.tool.batch > 1:
        [result] = await invoke_batch(call, [arguments])
        if isinstance(result, StepError):
            raise result
        return result
    return await _read(call, arguments)


async def vet(call: Call, arguments: Record) -> None:
    """Raise Refused for a write that is sure to be, so that a row can fail before its first write. It only reads."""
    await _implementation(call).vet(arguments)


async def stamps(call: Call) -> dict[str, str] | None:
    return await _implementation(call).stamps()


async def invoke_batch(call: Call, batch: list[Record]) -> list[Outputs | StepError]:
    """A batch that is refused is halved until the value to blame stands alone, so that it fails only its own row."""
    try:
        return await _read_together(call, batch)
    except StepError as error:
        if len(batch) == 1 or not (isinstance(error, Refused) and error.status in _ONE_VALUE_TO_BLAME):
            return [error] * len(batch)
    half = len(batch) // 2
    return await invoke_batch(call, batch[:half]) + await invoke_batch(call, batch[half:])


async def invoke_listing(call: Call, arguments: Record) -> AsyncIterator[list[Record]]:
    """A record that does not fit its type leaves its id and an `@error`, so that it fails only its own row."""
    async for page in _implementation(call).pages(arguments):
        yield [_listed(call, match) for match in matches(call.tool.outputs[0].selector, page)]


def _listed(call: Call, match: Json) -> Record:
    record: Record
    try:
        record = call.records.lifter(call.tool, 0, call.select)(match)
    except BadOutput as error:
        record = {"@error": str(error)}
        for field in ("id", "updated_at"):
            with suppress(BadOutput):
                record = call.records.lifter(call.tool, 0, [field])(match) | record
    return record


async def _read(call: Call, arguments: Record) -> Outputs:
    outputs: Outputs = tuple([] for _ in call.tool.outputs)
    try:
        async for page in _implementation(call).pages(arguments):
            for kept, found in zip(outputs, _outputs(call, page), strict=True):
                kept += found
    except NotFound:
        pass
    return outputs


async def _read_together(call: Call, batch: list[Record]) -> list[Outputs | StepError]:
    request = call.tool.request
    if request is None:
        return [_mapped(_outputs, call, answer) for answer in await _implementation(call).answers(batch)]
    if request.match is None:
        return await each(_read(call, arguments) for arguments in batch)
    return [_mapped(_lifted, call, found) for found in await Declared(call, request).matching(batch, request.match)]


def _mapped(mapping: Callable[[Call, Json], Outputs], call: Call, answer: Json | StepError) -> Outputs | StepError:
    if isinstance(answer, NotFound):
        return tuple([] for _ in call.tool.outputs)
    try:
        return answer if isinstance(answer, StepError) else mapping(call, answer)
    except BadOutput as error:
        return error


def _outputs(call: Call, answer: Json) -> Outputs:
    return tuple(
        call.records.extract(call.tool, index, answer, (index == 0 and call.select) or None)
        for index in range(len(call.tool.outputs))
    )


def _lifted(call: Call, found: list[Json]) -> Outputs:
    return (list(map(call.records.lifter(call.tool, 0, call.select), found)),)


def _implementation(call: Call) -> Implementation:
    tool = call.tool
    if tool.request is not None:
        return Declared(call, tool.request)
    function: Any = resolve(str(tool.function), call.root)
    if isinstance(function, type) and issubclass(function, Implementation):
        return function(call)
    return Plain(call, function)
