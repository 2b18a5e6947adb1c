"""Write steps in a preview: each is listed instead of made."""

from semio_runtime.execution.binding import argument_sets
from semio_runtime.execution.call import Outputs
from semio_runtime.execution.context import Context
from semio_runtime.execution.ensuring import Ensurer
from semio_runtime.execution.identity import canonical, normalised
from semio_runtime.execution.limits import money_in
from semio_runtime.execution.previews import WriteList
from semio_runtime.execution.reporting import shown_key
from semio_runtime.execution.state import Miss, Row
from semio_runtime.model.base import Record
from semio_runtime.model.plans import Step
from semio_runtime.model.results import PlannedWrite
from semio_runtime.model.types import AMOUNT


def fingerprint(context: Context, row: Row, step: Step, target: str) -> str:
    """What would be written, and where.

    An id that an earlier write gives cannot be known yet, so that write's own arguments stand in for it.
    """
    earlier = [step] if step.effect == "ensure" else context.layout.drawn_on[step.id]
    given = [argument_sets(context.layout, row, each, early=True) for each in earlier]
    owner = "" if step.effect == "ensure" else row.key
    return context.keyring.hash("write", step.id, step.tool, target, owner, canonical(given))


class Rehearser:
    def __init__(self, context: Context, step: Step, listed: WriteList) -> None:
        self._context = context
        self._step = step
        self._listed = listed
        self._ensurer = Ensurer(context, step) if step.effect == "ensure" else None
        late = (context.layout.type_of(b) for b in step.inputs.values() if context.layout.is_late(b))
        self._unpriced = any(context.catalog.is_a(type_id, AMOUNT) for type_id in late)

    async def write(self, row: Row, sets: list[Record]) -> Outputs | Miss:
        context, step = self._context, self._step
        slot = row.entry_keys[step.id]
        if not sets:
            if step.effect == "delete":
                self._listed.needless.add(slot)
            return tuple([] for _ in step.gives)
        name = slot
        if self._ensurer is not None:
            context.books.tallies[step.id].charged += 1
            anchor = self._ensurer.anchor(sets[0])
            if (match := await self._ensurer.find(row, anchor)) is not None:
                self._listed.needless.add(slot)
                return ([match],)
            name = f"{step.id}/{normalised(anchor)}"
        self._listed.fingerprints[fingerprint(context, row, step, await context.target(step.connection))] = slot
        for index, arguments in enumerate(sets):
            self._listed.shown.setdefault(f"{name}/{index}", self._shown(row, arguments))
        self._listed.unpriced |= self._unpriced
        row.wrote = True
        return Miss("pending", f"{step.goal} would be written")

    def _shown(self, row: Row, arguments: Record) -> PlannedWrite:
        context, step = self._context, self._step
        money = money_in(context.layout, step, arguments)
        values = {n: context.redactor.mask(context.layout.argument_type(step, n), v) for n, v in arguments.items()}
        return PlannedWrite(
            row=row.numbers[0],
            key=shown_key(context, row),
            goal=str(step.goal),
            effect=step.effect,
            tool=step.tool,
            connection=step.connection,
            values=values,
            amount=money.amount if money else None,
            currency=money.currency if money else None,
        )
