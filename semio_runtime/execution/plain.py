"""Runs a tool that is an ordinary Python function. It gets its arguments, and nothing of the run."""

import asyncio
import inspect
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from pathlib import Path
from typing import Any

from semio_runtime.catalog.annotations import KEY_PARAMETER
from semio_runtime.execution.call import Call
from semio_runtime.execution.implementation import Implementation
from semio_runtime.model.base import Json, Record
from semio_runtime.model.errors import Lost, StepError

# Threads of their own, so that slow functions never keep the ledger from committing.
_THREADS = ThreadPoolExecutor(32, "semio-tool")


class Plain(Implementation):
    def __init__(self, call: Call, function: Callable[..., Any]) -> None:
        super().__init__(call)
        self._function = function

    async def answer(self, arguments: Record) -> Json:
        if self.tool.effect == "read":
            return await self._run(arguments, StepError)
        return await self.journal.once("function", arguments, self._write)

    async def _write(self, arguments: Record, key: str) -> Json:
        keyed = self.tool.repeat.kind == "key" or KEY_PARAMETER in inspect.signature(self._function).parameters
        return await self._run({**arguments, KEY_PARAMETER: key} if keyed else arguments, Lost)

    async def _run(self, arguments: Record, trouble: type[StepError]) -> Json:
        """An exception's text may hold anyone's data, so only its type and place are passed on."""
        self.call.meter.calls += 1
        try:
            if inspect.iscoroutinefunction(self._function):
                return await self._function(**arguments)
            in_context = partial(copy_context().run, self._function, **arguments)
            return await asyncio.get_running_loop().run_in_executor(_THREADS, in_context)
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
