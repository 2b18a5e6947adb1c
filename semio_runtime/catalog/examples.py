"""Runs the examples that contracts and adapters carry. None of them reaches a vendor, and none writes."""

import asyncio
import inspect
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from semio_runtime.catalog.documents import Place
from semio_runtime.catalog.functions import resolve
from semio_runtime.catalog.records import Records
from semio_runtime.catalog.validating import unknown
from semio_runtime.model.base import Json
from semio_runtime.model.contracts import Adapter, Example, Tool
from semio_runtime.model.errors import SemioError
from semio_runtime.model.guards import same


def run_tool_example(tool: Tool, example: Example, records: Records, root: Path, place: Place) -> None:
    """With an `answer`, the contract's mappings are tried on it. Without one, a read's function is called."""
    arguments = {}
    for name, value in example.inputs.items():
        if (taken := tool.input(name)) is None and name not in tool.writes:
            known = [*(each.name for each in tool.inputs), *tool.writes]
            raise unknown(name, known, f"an input of {tool.name}", place.at("inputs", name))
        arguments[name] = (
            value if taken is None else _attempt(place.at("inputs", name), records.canonical, taken.type, value)
        )
    if "answer" in example.model_fields_set:
        answer = example.answer
    elif tool.effect == "read" and tool.function and inspect.isfunction(function := resolve(tool.function, root)):
        answer = _call(function, arguments, place)
    else:
        raise place.error(f"this example needs an `answer`, since a check never calls {tool.name}")
    found = [_attempt(place, records.extract, tool, index, answer) for index in range(len(tool.outputs))]
    if "gives" in example.model_fields_set:
        matches = found[0] if found else []
        _compare(
            matches,
            example.gives if isinstance(example.gives, list) else [example.gives] * (example.gives is not None),
            place,
        )


def run_adapter_example(adapter: Adapter, example: Example, records: Records, place: Place) -> None:
    """Its `inputs` are the source record, or hold it as `source`."""
    source = example.inputs["source"] if example.inputs.keys() == {"source"} else example.inputs
    made = _attempt(
        place, records.adapt, adapter, _attempt(place.at("inputs"), records.canonical, adapter.source, source)
    )
    if "gives" in example.model_fields_set:
        _compare([made], [example.gives], place)


def _attempt(place: Place, function: Callable[..., Json], *arguments: Json) -> Json:
    try:
        return function(*arguments)
    except (ValueError, SemioError) as error:
        raise place.error(f"this example fails: {error}") from None


def _call(function: Callable[..., Json], arguments: dict[str, Json], place: Place) -> Json:
    try:
        if not inspect.iscoroutinefunction(function):
            return function(**arguments)
        # In a thread of its own, since the caller's may already run an event loop.
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(asyncio.run, function(**arguments)).result()
    except Exception as error:
        raise place.error(f"this example fails: {function.__name__} raised {type(error).__name__}") from None


def _compare(found: list[Json], wanted: list[Json], place: Place) -> None:
    if len(found) != len(wanted):
        raise place.at("gives").error(f"this example expects {len(wanted)} of its output, and gets {len(found)}")
    for made, expected in zip(found, wanted, strict=True):
        if (path := _difference(made, expected)) is not None:
            what = f"`{'.'.join(path)}`" if path else "the result"
            raise place.at("gives", *path).error(f"in this example, {what} comes out other than `gives` says")


def _difference(made: Json, expected: Json) -> tuple[str, ...] | None:
    """Where two values first differ. Fields that `expected` leaves out are not compared; null means absent."""
    if isinstance(made, dict) and isinstance(expected, dict):
        parts = [(name, made.get(name), value) for name, value in expected.items()]
    elif isinstance(made, list) and isinstance(expected, list) and len(made) == len(expected):
        parts = [(str(position), *pair) for position, pair in enumerate(zip(made, expected, strict=True))]
    else:
        return None if same(made, expected) else ()
    return next(((name, *path) for name, *pair in parts if (path := _difference(*pair)) is not None), None)
