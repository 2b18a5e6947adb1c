"""Shows a run while it goes."""

from types import TracebackType
from typing import Self

from rich import progress

from semio_runtime.cli.plan_views import duration
from semio_runtime.cli.terminal import NAME, QUIET, console, mark, text
from semio_runtime.model.plans import Plan
from semio_runtime.model.results import Progress


class Watcher:
    """Pass it as `on_progress`. One row is shown step by step; many rows get a bar, or in a log a line at a time."""

    def __init__(self, plan: Plan, *, many: bool, stderr: bool = True) -> None:
        self.started = False
        self._many = many
        self._width = max((len(step.id) for step in plan.steps), default=0)
        self._finished = 0
        self._console = console(stderr=stderr)
        bar = [progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn()]
        self._live = progress.Progress(
            progress.TextColumn(" "),
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}", style=QUIET),
            *(bar if many else ()),
            console=self._console,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task = self._live.add_task("Starting Prefect", total=None)

    def __enter__(self) -> Self:
        if self._console.is_interactive:
            self._live.start()
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        if self._console.is_interactive:
            self._live.stop()

    def __call__(self, news: Progress) -> None:
        self.started = True
        self._live.update(self._task, description="Running", completed=news.finished + news.under_way, total=news.total)
        if not self._many and (step := news.step) and step.rows:
            took = f"{duration(step.seconds * 1000):>7}"
            self._print(
                text("  ", mark(not step.failed), "  ", (step.step.ljust(self._width), NAME), " ", (took, QUIET))
            )
        elif self._many and news.finished > self._finished and not self._console.is_interactive:
            self._finished = news.finished
            self._print(text(f"Rows finished: {news.finished:,}", "" if news.total is None else f" of {news.total:,}"))

    def _print(self, line: object) -> None:
        try:
            self._console.print(line)
        except BrokenPipeError:  # A reader who has gone must not stop a run between two of its writes.
            self._console.quiet = True
