"""Read steps: identical reads are made once, and reads that arrive together share batch calls."""

import asyncio
from collections import OrderedDict
from typing import TypeAlias

from semio_runtime.execution.call import Call, Outputs
from semio_runtime.execution.identity import canonical
from semio_runtime.execution.invoking import invoke, invoke_batch
from semio_runtime.model.base import Record
from semio_runtime.model.errors import StepError

REMEMBERED = 10_000

Answer: TypeAlias = "asyncio.Future[Outputs]"


class Reader:
    """One tool at one connection. `remember` is for reads that none of the run's writes can outdate."""

    def __init__(self, call: Call, tasks: set["asyncio.Task[None]"], concurrency: int, remember: bool) -> None:
        self._call = call
        self._tasks = tasks
        self._remember = remember
        self._answers: OrderedDict[str, Answer] = OrderedDict()
        self._waiting: list[tuple[Record, Answer]] = []
        self._slots = asyncio.Semaphore(concurrency)

    def has(self, arguments: Record) -> bool:
        return self._remember and canonical(arguments) in self._answers

    async def read(self, arguments: Record) -> Outputs:
        key = canonical(arguments) if self._remember else ""
        answer = self._answers.get(key)
        if answer is None:
            answer = self._ask(arguments)
            if self._remember:
                self._answers[key] = answer
                if len(self._answers) > REMEMBERED:
                    self._answers.popitem(last=False)
        try:
            return await answer
        except StepError:
            self._answers.pop(key, None)
            raise

    def _ask(self, arguments: Record) -> Answer:
        loop = asyncio.get_running_loop()
        answer: Answer = loop.create_future()
        if not self._waiting:
            loop.call_soon(self._dispatch)
        self._waiting.append((arguments, answer))
        return answer

    def _dispatch(self) -> None:
        waiting, self._waiting = self._waiting, []
        size = self._call.tool.batch
        for start in range(0, len(waiting), size):
            task = asyncio.create_task(self._serve(waiting[start : start + size]))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _serve(self, batch: list[tuple[Record, Answer]]) -> None:
        results: list[Outputs | Exception]
        try:
            async with self._slots:
                if len(batch) == 1:
                    results = [await invoke(self._call, batch[0][0])]
                else:
                    results = list(await invoke_batch(self._call, [arguments for arguments, _ in batch]))
        except Exception as error:
            results = [error] * len(batch)
        for (_, answer), result in zip(batch, results, strict=True):
            if answer.done():
                continue
            if isinstance(result, Exception):
                answer.set_exception(result)
            else:
                answer.set_result(result)
