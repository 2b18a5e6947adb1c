"""Runs a tool that is an ordinary Python function. It gets its arguments, and nothing of the run."""

import asyncio
import inspect
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from semio_runtime.execution.call import Call
from semio_runtime.execution.implementation import Implementation
from semio_runtime.model.base import Json, Record
from semio_runtime.model.errors import Lost, StepError

KEY_PARAMETER = "idempotency_key"
"""A write whose `repeat` is by key receives it under this name."""


class Plain(Implementation):
    def __init__(self, call: Call, function: Callable[..., Any]) -> None:
        super().__init__(call)
        self._function = function

    async def answer(self, arguments: Record) -> Json:
        if self.tool.effect == "read":
            return await self._run(arguments, StepError)
        return await self.journal.once("function", arguments, self._write)

    async def _write(self, arguments: Record, key: str) -> Json:
        return await self._run({**arguments, KEY_PARAMETER: key} if self.tool.repeat.kind == "key" else arguments, Lost)

    async def _run(self, arguments: Record, trouble: type[StepError]) -> Json:
        """An exception's text may hold anyone's data, so only its type and place are passed on."""
        self.call.meter.calls += 1
        try:
            if inspect.iscoroutinefunction(self._function):
                return await self._function(**arguments)
            return await asyncio.to_thread(self._function, **arguments)
        except StepError:
            self.call.meter.errors += 1
            raise
        except (Exception, SystemExit) as error:
            self.call.meter.errors += 1
            frames = traceback.extract_tb(error.__traceback__)
            own = [frame for frame in frames if Path(frame.filename).is_relative_to(self.call.root)]
            frame = (own or frames)[-1]
            cause = f"{self.tool.name} raised {type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
        raise trouble(cause)
