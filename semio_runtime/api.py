"""The Python API. The command line and the MCP server call this, and nothing below it.

Layers that are slow to import (the store, HTTP, Prefect) are imported by the methods that need them.
"""

import asyncio
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from semio_runtime import orchestration
from semio_runtime.catalog import Workspace, load_workspace
from semio_runtime.model.base import Json
from semio_runtime.model.errors import InputError
from semio_runtime.model.jobs import Job
from semio_runtime.model.plans import Frontier, Objective, Plan
from semio_runtime.planning import Planner

if TYPE_CHECKING:
    from prefect import Flow

    from semio_runtime.execution import Order, Rows
    from semio_runtime.governance.keyring import Keyring
    from semio_runtime.model.certificates import Certificate
    from semio_runtime.model.results import Case, Decision, Progress, Result
    from semio_runtime.store import Store


class Semio:
    """One workspace, as it was when it was opened. Safe to share between threads."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._certified: dict[str, Certificate] = {}
        self._lock = threading.RLock()

    @classmethod
    def open(cls, path: str | Path = ".") -> Self:
        return cls(load_workspace(Path(path)))

    def job(self, job: str | Path | Job | None = None, *, have: Iterable[str] = (), want: Iterable[str] = ()) -> Job:
        """A saved job by name or path, a job built in code, or the read-only job of a have and a want."""
        have, want = ([names] if isinstance(names, str) else list(names) for names in (have, want))
        if (job is None) != bool(want) or (job is not None and have):
            raise InputError("Name a job, or say what you want and what you have; not both.")
        if job is None:
            job = Job.wanting(have, want)
        if not isinstance(job, Job):
            return self.workspace.job(str(job))
        self.workspace.check_job(job)
        return job

    def plan(
        self,
        job: str | Path | Job | None = None,
        *,
        have: Iterable[str] = (),
        want: Iterable[str] = (),
        prefer: Objective = "cost",
    ) -> Plan:
        """The best plan, verified. Raises NoPlan, whose obstacles say what would make one possible."""
        return self.planner.plan(self.job(job, have=have, want=want), prefer=prefer)

    def frontier(
        self,
        job: str | Path | Job | None = None,
        *,
        have: Iterable[str] = (),
        want: Iterable[str] = (),
        objectives: Sequence[Objective] = ("cost", "latency", "risk"),
    ) -> Frontier:
        """Every plan that no other beats on all of the objectives."""
        return self.planner.frontier(self.job(job, have=have, want=want), objectives)

    def certify(self, job: str | Path | Job | Plan) -> "Certificate":
        """Prove that the plan, or the job's best plan over tools that can run, is safe; and sign that."""
        from semio_runtime.governance.certificates import certify

        if isinstance(job, Plan):
            self.workspace.check_job(job.job)
            return certify(self.workspace, self.planner, job, self.keyring)
        return certify(self.workspace, self.planner, self.planner.plan(self.job(job), runnable=True), self.keyring)

    def compile(self, plan: "str | Path | Job | Plan | Certificate") -> "Flow[..., Any]":
        """A Prefect flow, which can also be called as a subflow. It takes the job's inputs as keywords."""
        return orchestration.compile(self.workspace, self.planner, self._certificate(plan))

    def prepare(
        self,
        job: "str | Path | Job | Plan | Certificate",
        inputs: Mapping[str, Json] | None = None,
        *,
        rows: "Rows | None" = None,
        preview: bool = False,
        apply: str | None = None,
        reveal: bool = False,
    ) -> "Order":
        """Do everything that can refuse a run (plan, certificate, rows, policy, budget) without starting it."""
        from semio_runtime.execution import prepare

        certificate = self._certificate(job)
        return prepare(
            self.workspace,
            self.planner,
            self.store,
            certificate,
            read_block=self._read_block,
            inputs=inputs,
            rows=rows,
            reveal=reveal,
            preview=preview,
            apply=apply,
        )

    def run(
        self,
        job: "str | Path | Job | Plan | Certificate",
        inputs: Mapping[str, Json] | None = None,
        *,
        rows: "Rows | None" = None,
        preview: bool = False,
        apply: str | None = None,
        reveal: bool = False,
        on_progress: "Callable[[Progress], None] | None" = None,
    ) -> "Result":
        """Run the job as a Prefect flow. A row's trouble is its outcome; only a refusal before the start raises.

        `preview` lists the writes instead of making them, and `apply`, given that preview's id, makes exactly those.
        """
        order = self.prepare(job, inputs, rows=rows, preview=preview, apply=apply, reveal=reveal)
        return orchestration.run(order, on_progress)

    async def arun(
        self,
        job: "str | Path | Job | Plan | Certificate",
        inputs: Mapping[str, Json] | None = None,
        *,
        rows: "Rows | None" = None,
        preview: bool = False,
        apply: str | None = None,
        reveal: bool = False,
        on_progress: "Callable[[Progress], None] | None" = None,
    ) -> "Result":
        """`run`, without blocking the event loop. Cancelling it stops further writes."""
        order = await asyncio.to_thread(
            self.prepare, job, inputs, rows=rows, preview=preview, apply=apply, reveal=reveal
        )
        return await orchestration.arun(order, on_progress)

    def cases(self, job: str | None = None) -> "list[Case]":
        """The held and unknown rows that wait for a person."""
        from semio_runtime.execution.cases import open_cases

        return open_cases(self.store, job)

    def resolve(self, case: str, decision: "Decision", *, record: str | None = None, job: str | None = None) -> "Case":
        """Settle a case, named by its id or its row's key. The decision takes effect when the row is next run."""
        from semio_runtime.execution.cases import resolve

        return resolve(self.store, case, decision, record, job)

    @cached_property
    def planner(self) -> Planner:
        return Planner(self.workspace.catalog, self.workspace.settings, self.workspace.locate)

    @cached_property
    def store(self) -> "Store":
        from semio_runtime.execution import open_store

        return open_store(self.workspace, self._read_block)

    @cached_property
    def keyring(self) -> "Keyring":
        """A shared store is asked first, so that no stray key is made beside it."""
        from semio_runtime.governance.keyring import Keyring

        return self.store.keyring if self.workspace.settings.store else Keyring.open(self.workspace.root)

    @property
    def _read_block(self) -> Callable[[str], str]:
        return partial(orchestration.read_block, self.workspace)

    def _certificate(self, job: "str | Path | Job | Plan | Certificate") -> "Certificate":
        """A saved job is planned once. Every run still has its certificate checked."""
        if isinstance(job, str) and job in self.workspace.jobs:
            with self._lock:
                if job not in self._certified:
                    self._certified[job] = self.certify(job)
                return self._certified[job]
        return self.certify(job) if isinstance(job, str | Path | Job | Plan) else job
