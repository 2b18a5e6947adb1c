"""Builds a run's parts, and hands each one what it uses. Only `run` imports this."""

import uuid
from datetime import UTC, datetime
from typing import Any

from semio_runtime.catalog.links import goes_by_link, has_link
from semio_runtime.execution.accounting.credits import Credits
from semio_runtime.execution.accounting.limits import Allowance, FailureRate
from semio_runtime.execution.accounting.receipt import Books
from semio_runtime.execution.links.companies import EnsureLinked, LinkFinder
from semio_runtime.execution.links.copies import CreateLinked
from semio_runtime.execution.links.following import LinkReader
from semio_runtime.execution.parts.handing import Handed
from semio_runtime.execution.parts.leading import Crew, Leader
from semio_runtime.execution.pauses import Carried, Pause
from semio_runtime.execution.pipeline import Pipeline
from semio_runtime.execution.prepare import Order
from semio_runtime.execution.readiness import Readiness
from semio_runtime.execution.reads.decisions import Decisions
from semio_runtime.execution.reads.lookups import Reader, Reads
from semio_runtime.execution.reads.snapshots import Snapshots
from semio_runtime.execution.reads.values import worked_out
from semio_runtime.execution.recording import Recorder
from semio_runtime.execution.results import Presenter
from semio_runtime.execution.rows import Row
from semio_runtime.execution.slots import Slots
from semio_runtime.execution.sources.changed import Changed
from semio_runtime.execution.sources.created import Created
from semio_runtime.execution.sources.listed import Listed, Listing
from semio_runtime.execution.sources.queried import Queried
from semio_runtime.execution.sources.source import Given, Source
from semio_runtime.execution.steps import Steps, Writer
from semio_runtime.execution.stop import Stop
from semio_runtime.execution.tools.toolbox import Toolbox
from semio_runtime.execution.writes.admission import Admission
from semio_runtime.execution.writes.cases import Cases
from semio_runtime.execution.writes.change import ChangeMaker
from semio_runtime.execution.writes.claims import Claims
from semio_runtime.execution.writes.clashes import Clashes
from semio_runtime.execution.writes.create import Create
from semio_runtime.execution.writes.earlier import EarlierWrites
from semio_runtime.execution.writes.ensure import Ensure, Finder
from semio_runtime.execution.writes.gate import Gate
from semio_runtime.execution.writes.ids import KeyIds
from semio_runtime.execution.writes.people import People
from semio_runtime.execution.writes.permits import Permit
from semio_runtime.execution.writes.previews import WriteList
from semio_runtime.execution.writes.rehearsal import Rehearsal
from semio_runtime.execution.writes.sender import Sender
from semio_runtime.execution.writes.update import Alter, Update
from semio_runtime.governance.grounds import carrier_digest
from semio_runtime.governance.redaction import Redactor
from semio_runtime.model.plans import Step
from semio_runtime.model.receipts import Receipt


class Assembly:
    """The parts that last for a whole run. `pipeline` makes those that last for one pass of the rows."""

    def __init__(self, order: Order, run_id: str, crew: Crew | None) -> None:
        self._order = order
        self._layout = layout = order.layout
        self._identity = order.identity
        job, policy = layout.job, order.workspace.settings.policy
        self.occasion = order.approved.occasion if order.approved else order.occasion or run_id
        """Part of each row's key in a job with no `key` of its own. A retry of the run, or applying its preview, keeps
        it.
        """
        assigned = order.part.assignment if order.part else None
        opening = Receipt(
            id=uuid.uuid4().hex,
            run=run_id,
            job=job.name,
            certificate=order.certificate.id,
            status="running",
            preview=order.preview,
            revealed=order.reveal,
            approval=order.approved.id if order.approved and assigned and assigned.signoff else None,
            approved=assigned.signoff if assigned else None,
            started=datetime.now(UTC),
            estimate=order.estimate,
            budget=order.budget,
        )
        self.stop = Stop()
        self.books = Books(layout, opening, order.quote.prices)
        self.claims = Claims(order.store, self.books.receipt)
        self.redactor = Redactor(layout.catalog, [policy, job.policy], order.store.keyring)
        self.sessions = order.sessions(self.redactor.add_secret)
        self.pause = Pause(layout, self.sessions, self.stop)
        self._presenter = Presenter(layout, self._identity, self.redactor)
        self.carried = Carried(order.store, run_id if order.deployed else None)
        limits = assigned.limits if assigned else self.carried.used.taken_from(job.limits, order.cap)
        self._credits = Credits(order.store, opening, layout, policy, limits.max_credits)
        self._allowance = Allowance(layout.writes, job.limits, limits)
        self.leader = None
        if crew is not None:
            shared_out = self.books, self._credits, self._allowance, self.pause, self.stop
            self.leader = Leader(order, crew, self.occasion, limits, *shared_out)
        tallies = self.books.tallies
        self._toolbox = Toolbox(
            order.workspace,
            layout,
            self.sessions,
            lambda step: tallies[step.id].meter,
            order.quote.with_spare,
            self.stop.start,
        )
        first = order.rows[0].inputs if order.rows else {}
        shared = {name: value for name, value in first.items() if order.lists or name in order.inputs}
        self._readiness = Readiness(layout, self._toolbox, shared, thorough=order.preview)
        reads = {name: self._listing(step) for name, step in layout.plan.sources.items()}
        self._queried = Queried(order, reads, self._toolbox, self.stop) if order.lists and job.queried else None

    def pipeline(self, listed: WriteList | None, approved: WriteList | None) -> Pipeline:
        """With `listed`, a rehearsal that fills that list. With `approved`, only those writes may be made."""
        order, layout, identity, toolbox = self._order, self._layout, self._identity, self._toolbox
        gate = self._gate(rehearsing=listed is not None)
        reads = [step for step in layout.plan.steps if step.kind == "tool" and not step.writes]
        callers = {step.id: toolbox.caller(step) for step in layout.writes}
        wary = listed is None and layout.job.limits.max_failure_rate is not None
        steps = Steps(
            layout,
            order.workspace.records,
            readers={step.id: self._reader(step) for step in reads},
            gate=gate,
            writers={
                step.id: self._effect(step, gate, approved) if listed is None else self._rehearsal(step, listed)
                for step in layout.writes
            },
            slots={name: Slots(caller, wary=wary) for name, caller in callers.items()},
            allowance=self._allowance,
            failures=FailureRate(layout.job.limits.max_failure_rate),
            books=self.books,
            presenter=self._presenter,
            stop=self.stop,
        )
        cases = Cases(order, gate.people, self.claims, self._presenter)
        borrowed = order.environments.borrowed
        admission = Admission(
            layout,
            identity,
            toolbox,
            cases,
            gate.clashes,
            gate.decisions,
            order.store,
            self.occasion,
            order.keys,
            borrowed,
        )
        shelf = order.part.assignment.shelf if order.part else self.books.id
        # The rehearsal before an apply only checks what its preview has recorded.
        records = listed is None or order.approved is None
        return Pipeline(
            order,
            self.leader.lead(self._source(), listed, approved) if self.leader else self._source(),
            admission,
            steps,
            cases,
            self._credits,
            identity,
            self._readiness,
            listed,
            approved,
            self.pause,
            Recorder(order, shelf, self._presenter, gate.people, rehearsing=listed is not None) if records else None,
        )

    def _source(self) -> Source:
        order, each, step = self._order, self._layout.job.each, self._layout.plan.listing
        if order.part:
            return Handed(order.part)
        if each is None or not order.lists:
            return Given(order.rows)
        if self._queried:
            return self._queried
        parameters = order.rows[0].inputs
        if step is None:
            assert self._layout.expressions.run is not None
            run = worked_out(self._layout, Row((), parameters), self._layout.expressions.run)
            return Created(parameters, each, str(run), order.environments.at[str(each.at)], self._toolbox, order.store)
        listing = self._listing(step)
        if not each.changed:
            return Listed(parameters, self._layout, listing)
        return Changed(
            parameters, self._layout, listing, self._identity, self._toolbox, order.store, order.environments
        )

    def _listing(self, step: Step) -> Listing:
        return Listing(self._toolbox.caller(step), self.books.tallies[step.id], self._credits, self.redactor, self.stop)

    def _gate(self, *, rehearsing: bool) -> Gate:
        order, layout, identity, toolbox = self._order, self._layout, self._identity, self._toolbox
        carriers = {step.id: carrier_digest(order.workspace, step.tool, step.connection) for step in layout.writes}
        return Gate(
            layout,
            makers={s.id: ChangeMaker(layout, s, identity, toolbox, carriers[s.id]) for s in layout.writes},
            earlier={
                s.id: EarlierWrites(s, toolbox.caller(s), identity, self.claims, order.store, layout.job)
                for s in layout.writes
            },
            key_ids=KeyIds(layout, identity, toolbox),
            clashes=Clashes(layout, identity, order.part.rows if order.part else self._queried or order.rows),
            people=People(layout, order.store, order.environments.written),
            snapshots=Snapshots(layout, identity, order.store),
            decisions=Decisions(layout, identity, order.store),
            rehearsing=rehearsing,
        )

    def _effect(self, step: Step, gate: Gate, approved: WriteList | None) -> Writer:
        caller, store = self._toolbox.caller(step), self._order.store
        permit = Permit(step, self._allowance, approved, self.stop, store.keyring, caller)
        parts: dict[str, Any] = {
            "layout": self._layout,
            "step": step,
            "toolbox": self._toolbox,
            "earlier": gate.earlier[step.id],
            "permit": permit,
            "sender": Sender(
                step, self._layout.job, caller, gate.makers[step.id], permit, self.claims, self._presenter.scrub
            ),
            "claims": self.claims,
            "store": store,
            "tally": self.books.tallies[step.id],
            "stop": self.stop,
        }
        if step.effect == "ensure":
            parts |= {"finder": self._finder(step), "identity": self._identity}
            return (EnsureLinked if goes_by_link(caller.tool) else Ensure)(**parts)
        if "link" in step.inputs and has_link(self._layout.catalog, self._layout.written_type(step)):
            return CreateLinked(**parts)
        if step.effect == "update":
            return Update(**parts, unchanged=gate.makers[step.id].unchanged)
        return (Create if step.effect == "create" else Alter)(**parts)

    def _rehearsal(self, step: Step, listed: WriteList) -> Writer:
        return Rehearsal(
            step,
            listed,
            self._order.approved,
            self._finder(step) if step.effect == "ensure" else None,
            self._toolbox.caller(step),
            self._order.store.keyring,
            self.books.tallies[step.id],
            self._presenter.planned,
            self._layout.only_repeats(step),
        )

    def _reader(self, step: Step) -> Reads:
        order, caller = self._order, self._toolbox.caller(step)
        if goes_by_link(caller.tool):
            return LinkReader(self._layout, step, self._toolbox, order.store, order.environments.at)
        return Reader(caller, remember=step.id not in self._layout.late)

    def _finder(self, step: Step) -> Finder:
        if goes_by_link(self._toolbox.caller(step).tool):
            return LinkFinder(self._layout, step, self._toolbox, self._order.store, self._identity.environment(step))
        return Finder(self._layout, step, self._toolbox, self._order.store)
