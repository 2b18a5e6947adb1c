"""Issuing a Stripe invoice, which takes several writes, and what can be done to one afterwards."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, time

from semio_runtime.connectors.shared.billing import Bill, bill_of
from semio_runtime.connectors.shared.collection import dig
from semio_runtime.connectors.stripe.money import places, to_major, to_minor
from semio_runtime.connectors.stripe.objects import STAMP, Objects, post
from semio_runtime.model.base import Json, Record
from semio_runtime.model.errors import Held, Refused
from semio_runtime.transport import Message, segment, where_offered

MAX_LINES = 250
MAX_MINOR_UNITS = 99_999_999
MAX_DESCRIPTION = 5000
TOTAL, LINE, SENT = "semio_total", "semio_line", "semio_sent"


class Issue(Objects):
    """An empty draft, an item bound to it for each line, a check of the total, and only then the finalizing."""

    _fresh: Record | None = None
    """The draft as Stripe showed it just now, with the latest item. It saves a read before finalizing."""
    _added: frozenset[str] = frozenset()
    """The names of the lines that the draft was last seen to have."""

    async def vet(self, arguments: Record) -> None:
        if (due := _bill(arguments).due_date) and date.fromisoformat(due) < datetime.now(UTC).date():
            raise Refused("Stripe takes no `due_date` in the past")

    async def answer(self, arguments: Record) -> Record:
        bill, customer = _bill(arguments), arguments["customer"]["id"]
        terms = self._terms(bill) | {"customer": customer}
        draft = await self.journal.once("draft", terms, self._draft, find=lambda: self._stamped(customer))
        id = draft["id"]
        if draft["status"] != "draft":
            return self._verified(bill, await self.require(id))
        bill.check(f"The draft {id}", to_major(int(draft["total"]), draft["currency"]), draft["currency"])
        for name, item in _items(bill):
            await self._add(name, item | {"customer": customer, "invoice": id})
        if self._fresh is None or self._fresh.get("total") != to_minor(bill.total, bill.currency):
            self._verified(bill, await self.require(id))
        issued = await self.journal.once(
            "finalize",
            {"auto_advance": False},
            lambda form, key: self.post(f"/invoices/{id}/finalize", form, key),
            find=lambda: self._finalized(id),
        )
        return self._verified(bill, issued)

    async def stamps(self) -> dict[str, str] | None:
        with where_offered():
            found = await self.searched(f'-metadata["{STAMP}"]:null')
            return {stamp: each["id"] for each in found if (stamp := self.stamp_on(each)) and each["status"] != "draft"}
        return None

    def _terms(self, bill: Bill) -> Record:
        due: Record = {"days_until_due": bill.days_until_due}
        if bill.due_date:
            due = {"due_date": int(datetime.combine(date.fromisoformat(bill.due_date), time.max, UTC).timestamp())}
        return due | {
            "currency": bill.currency.lower(),
            "description": bill.memo,
            "collection_method": "send_invoice",
            "auto_advance": False,
            "pending_invoice_items_behavior": "exclude",
            # With the total among its parameters, a draft cannot be taken over by a run that has other amounts.
            "metadata": {STAMP: self.journal.stamp, TOTAL: to_minor(bill.total, bill.currency)},
        }

    async def _draft(self, form: Record, key: str) -> Record:
        return _intent(form | await self.post("/invoices", form, key))

    async def _stamped(self, customer: str) -> Record | None:
        invoice = await self.stamped_among(customer, self.paged("/invoices", {"customer": customer}))
        return invoice and _intent(invoice)

    async def _add(self, name: str, item: Record) -> None:
        async def find() -> bool | None:
            if name not in self._added:
                self._added = await self._lines(item["invoice"])
            return name in self._added or None

        self._fresh = None
        form = item | {"metadata": {STAMP: self.journal.stamp, LINE: name}}
        await self.journal.once(f"line {name}", form, self._item, find=find)

    async def _item(self, form: Record, key: str) -> bool:
        """Asking for the draft along with the item only saves a read, so it is given up where it is refused."""
        if "no expand" not in self.session.notes:
            try:
                answer = await self.session.send(
                    post("/invoiceitems", form | {"expand": ["invoice"]}, key), self.call.meter
                )
            except Refused as error:
                if "expand" not in str(error) and error.code != "parameter_unknown":
                    raise
            else:
                draft = dig(answer.body, "invoice")
                self._fresh = draft if isinstance(draft, dict) and "idempotent-replayed" not in answer.headers else None
                return True
        await self.send(post("/invoiceitems", form, f"{key}-b"))
        self.session.notes["no expand"] = True
        return True

    async def _lines(self, id: str) -> frozenset[str]:
        embedded = (await self.fetch(Message("GET", f"/invoices/{id}"), "id")).get("lines")
        if embedded and not embedded.get("has_more"):
            lines = embedded["data"]
        else:
            lines = await self.all(f"invoices/{id}/lines", {})
        said = _names((line["amount"], line.get("description")) for line in lines)
        return frozenset(dig(line, f"metadata.{LINE}") or name for line, name in zip(lines, said, strict=True))

    async def _finalized(self, id: str) -> Record | None:
        invoice = await self.require(id)
        return None if invoice["status"] == "draft" else invoice

    def _verified(self, bill: Bill, invoice: Record) -> Record:
        name = f"The {'draft' if invoice['status'] == 'draft' else 'invoice'} {invoice['id']}"
        bill.check(name, to_major(invoice["total"], invoice["currency"]), invoice["currency"])
        return invoice


class Actions(Objects):
    """Each reads the invoice first, and makes no write if it is already as wanted."""

    async def answer(self, arguments: Record) -> Json:
        id = arguments["invoice"]["id"]
        if self.tool.action == "undo":
            return await self._undo(id)
        invoice = await self.require(id)
        return await {"send": self._send, "void": self._void, "refund": self._refund}[str(self.tool.action)](invoice)

    async def _send(self, invoice: Record) -> Record:
        """An invoice does not say that it was sent, so a second write notes it, for a run that has no ledger."""
        path, stamp = f"/invoices/{segment(invoice['id'])}", self.journal.stamp
        if dig(invoice, f"metadata.{SENT}") == stamp:
            return invoice
        if invoice["status"] in ("draft", "void"):
            raise Refused(f"the invoice {invoice['id']} is {invoice['status']}, so it was not sent")
        sent: Record = await self.journal.once("send", {}, lambda form, key: self.post(f"{path}/send", form, key))
        # The email has gone. To fail the row now would have the next run send it again.
        with where_offered():
            await self.journal.once("note", {"metadata": {SENT: stamp}}, lambda form, key: self.post(path, form, key))
        return sent

    async def _void(self, invoice: Record) -> Record:
        id = invoice["id"]

        async def find() -> Record | None:
            current = await self.require(id)
            return current if current["status"] == "void" else None

        if invoice["status"] == "void":
            return invoice
        if invoice["status"] == "paid" or invoice.get("amount_paid"):
            raise Held(f"the invoice {id} has been paid, in whole or in part. Refund or credit it instead.")
        voided: Record = await self.journal.once(
            "void", {}, lambda form, key: self.post(f"/invoices/{segment(id)}/void", form, key), find=find
        )
        return voided

    async def _undo(self, id: str) -> Record:
        invoice = await self.get(id)
        if invoice and invoice["status"] != "draft":
            return await self._void(invoice)
        return await self.delete(id) | {"status": "deleted"}

    async def _refund(self, invoice: Record) -> Record:
        payments = await self.all("invoice_payments", {"invoice": invoice["id"], "status": "paid"})
        intents = [dig(payment, "payment.payment_intent") for payment in payments]
        if not intents:
            raise Refused(f"the invoice {invoice['id']} has no payment to refund")
        if not all(intents):
            raise Held(f"the invoice {invoice['id']} was paid outside Stripe, which cannot refund it")
        for intent, payment in zip(intents, payments, strict=True):
            await self._refund_payment(intent, payment["amount_paid"])
        return invoice

    async def _refund_payment(self, intent: str, amount: int) -> None:
        async def find() -> Record | None:
            # The whole payment is refunded, so Stripe itself refuses a second time.
            with where_offered():
                return next(filter(self.is_stamped, await self.all("refunds", {"payment_intent": intent})), None)
            return None

        form = {"payment_intent": intent, "amount": amount, "metadata": {STAMP: self.journal.stamp}}
        refund = await self.journal.once(
            f"refund {intent}", form, lambda form, key: self.post("/refunds", form, key), find=find
        )
        if refund["status"] not in ("succeeded", "pending"):
            raise Held(f"the refund {refund['id']} has the status {refund['status']}")


class Settle(Objects):
    """Records that an invoice was paid in full by other means. Nothing is charged."""

    async def answer(self, arguments: Record) -> Record:
        id = arguments["invoice"]["id"]

        async def find() -> Record | None:
            payments = await self.all("invoice_payments", {"invoice": id, "status": "paid"})
            return next((payment for payment in payments if not dig(payment, "payment.payment_intent")), None)

        async def send(form: Record, key: str) -> Record:
            await self.post(f"/invoices/{segment(id)}/pay", form, key)
            return {}

        payment = await self.journal.once("pay", {"paid_out_of_band": True}, send, find=find) or await find()
        if not payment:
            raise Held(f"the invoice {id} was marked as paid, but shows no such payment")
        return dict(payment)


def _items(bill: Bill) -> Iterator[tuple[str, Record]]:
    said = [(to_minor(line.amount, bill.currency), line.description) for line in bill.lines]
    for name, (amount, description) in zip(_names(said), said, strict=True):
        yield name, {"amount": amount, "currency": bill.currency.lower(), "description": description}


def _names(lines: Iterable[tuple[int, str | None]]) -> Iterator[str]:
    """Each line is named by what it says, not by its place, so that a re-sorted file finishes the same draft."""
    seen: Counter[str] = Counter()
    for amount, description in lines:
        digest = hashlib.sha256(ascii((amount, description or "")).encode()).hexdigest()[:16]
        seen[digest] += 1
        yield f"{digest}-{seen[digest]}"


def _bill(arguments: Record) -> Bill:
    """Stripe would refuse these only after the draft was made."""
    bill = bill_of(arguments, places(arguments["currency"]))
    if len(bill.lines) > MAX_LINES:
        raise Refused(f"a Stripe invoice has at most {MAX_LINES} lines")
    amounts = (bill.total, *(line.amount for line in bill.lines))
    if any(abs(to_minor(amount, bill.currency)) > MAX_MINOR_UNITS for amount in amounts):
        raise Refused(f"Stripe takes at most {to_major(MAX_MINOR_UNITS, bill.currency):f} {bill.currency}")
    if any(len(line.description or "") > MAX_DESCRIPTION for line in bill.lines):
        raise Refused(f"a line's description has at most {MAX_DESCRIPTION} characters")
    return bill


def _intent(invoice: Record) -> Record:
    """What the invoice was made for, whatever it holds so far."""
    return {name: invoice[name] for name in ("id", "status", "currency")} | {"total": invoice["metadata"].get(TOTAL, 0)}
