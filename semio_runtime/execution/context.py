"""What the parts of one run share."""

import asyncio
import re
import uuid
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from semio_runtime.execution.binding import known
from semio_runtime.execution.call import Call
from semio_runtime.execution.claims import Claims
from semio_runtime.execution.limits import Allowance
from semio_runtime.execution.metering import Books
from semio_runtime.execution.order import Order
from semio_runtime.execution.pricing import Purse
from semio_runtime.execution.state import Row
from semio_runtime.governance.redaction import Redactor
from semio_runtime.model.base import Json
from semio_runtime.model.ledger import Entry
from semio_runtime.model.plans import Step
from semio_runtime.model.receipts import Receipt

LOCAL_CONCURRENCY = 16


class Context:
    def __init__(self, order: Order, run_id: str) -> None:
        self.order = order
        self.layout = order.layout
        self.job = order.plan.job
        self.catalog = order.workspace.catalog
        self.store = order.store
        self.keyring = order.store.keyring
        policy = order.workspace.settings.policy
        self.redactor = Redactor(self.catalog, [policy, self.job.policy], self.keyring)
        self.sessions = order.sessions(self.redactor.add_secret)
        self.identity = order.identity(self.sessions)
        self.occasion = order.approved.occasion if order.approved else run_id
        """Keys the rows of a job with no lasting key. A retry of the run, or the applying of its preview, shares it."""
        opening = Receipt(
            id=uuid.uuid4().hex,
            run=run_id,
            job=self.job.name,
            certificate=order.certificate.id,
            status="running",
            preview=order.preview,
            revealed=order.reveal,
            approval=order.approved.id if order.approved else None,
            started=datetime.now(UTC),
            estimate=order.estimate,
            budget=order.budget,
        )
        self.books = Books(self.layout, opening, order.quote.prices)
        self.claims = Claims(self.store, self.books.receipt)
        self.purse = Purse(self.store, opening, self.layout, policy, order.share)
        self.allowance = Allowance(self.layout, self.job.limits, order.share)
        self.tasks: set[asyncio.Task[Any]] = set()
        """Work under way that a cancellation cuts short."""
        self.halted: str | None = None
        """Why no further write may start."""
        self.notes: list[str] = []

    def halt(self, reason: str) -> None:
        self.halted = self.halted or reason

    def call(self, step: Step, tool: str | None = None) -> Call:
        """The context for the step's tool, or for another tool that is called on its behalf."""
        spare = step.spare if self.order.quote.with_spare else ()
        return Call(
            tool=self.catalog.tool_at(tool or step.tool, step.connection),
            catalog=self.catalog,
            records=self.order.workspace.records,
            root=self.order.workspace.root,
            session=self.sessions.get(str(step.connection)),
            meter=self.books.tallies[step.id].meter,
            select=(*step.gives[0].fields, *spare) if step.gives and not step.writes else (),
            needed=self._needed,
        )

    @cached_property
    def _needed(self) -> frozenset[str]:
        """Every word of the job counts as a field's name, so that none is missed wherever a job can name one."""
        bindings = [binding for step in self.layout.plan.steps for binding in step.inputs.values()]
        bound = (name for binding in bindings for name in (*binding.fields, binding.field) if name)
        return frozenset((*bound, *re.findall(r"\w+", self.job.model_dump_json(exclude_defaults=True))))

    def concurrency(self, step: Step) -> int:
        session = self.sessions.get(str(step.connection))
        return session.concurrency if session else LOCAL_CONCURRENCY

    async def target(self, connection: str | None) -> str:
        """The vendor account behind a connection."""
        session = self.sessions.get(str(connection))
        return f"{session.connector.name}:{await session.account()}" if session else str(connection)

    def entry(self, key: str, step: Step, row: Row, target: str, inputs: str, goal: str = "") -> Entry:
        """A new entry, of which nothing has been sent. One with no goal is a lock or a note, not a goal's write."""
        return Entry(
            key=key,
            job=self.job.name,
            goal=goal,
            type=self.job.goals[str(step.goal)].type,
            connection=str(step.connection),
            target=target,
            inputs=inputs,
            receipt=self.books.id,
            state="released",
            people=row.people,
        )

    def known(self, rows: Iterable[Row]) -> Iterable[tuple[str | None, Json]]:
        return (pair for row in rows for pair in known(self.layout, row))

    def scrub(self, row: Row, text: str) -> str:
        return self.redactor.scrub(text, self.known([row]))
