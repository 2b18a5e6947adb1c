"""Issuing a QuickBooks invoice, what can be done to one afterwards, and recording its payment."""

import asyncio
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from decimal import Decimal

from semio_runtime.connectors.quickbooks.entities import Entities, places, tidy, version
from semio_runtime.connectors.shared.billing import Bill, bill_of, exact
from semio_runtime.connectors.shared.collection import SHORT_HISTORY, dig
from semio_runtime.connectors.shared.filters import moment
from semio_runtime.connectors.shared.stamps import marked
from semio_runtime.model.base import Record
from semio_runtime.model.errors import Held, Refused
from semio_runtime.transport import Message, quoted, segment, where_offered

ITEM = "Services"
"""The item that QuickBooks gives every new company."""
HOME_CURRENCY = "USD"

_UNFILTERED = "no query by customer"


@dataclass(slots=True)
class _Sweep:
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    ids: dict[str, str] = field(default_factory=dict)
    latest: str | None = None


class Issue(Entities):
    """A connection may set the options `item` and `currency`."""

    async def vet(self, arguments: Record) -> None:
        await self._prepare(arguments)

    async def answer(self, arguments: Record) -> Record:
        (bill, item), customer = await self._prepare(arguments), arguments["customer"]["id"]
        if not await self.check_currency(bill.currency):
            await self._check_customer(customer, bill.currency)
        body = self._body(bill, item) | {"CustomerRef": {"value": customer}}
        invoice: Record = await self.journal.once("invoice", body, self.post, find=lambda: _stamped(self, customer))
        bill.check(f"The invoice {invoice['Id']}", Decimal(invoice["TotalAmt"]), invoice["CurrencyRef"]["value"])
        return invoice

    async def stamps(self) -> dict[str, str] | None:
        with where_offered():
            return await _swept(self)
        return None

    async def _prepare(self, arguments: Record) -> tuple[Bill, str]:
        bill = bill_of(arguments, places(arguments["currency"]))
        await self.check_currency(bill.currency)
        return bill, await self.session.remember("item", self._item)

    async def _check_customer(self, id: str, currency: str) -> None:
        """An invoice is always in its customer's currency, whatever it was asked to be in."""
        [customers] = await self.having("Customer", "Id", [id])
        shown = next((dig(customer, "CurrencyRef.value") for customer in customers), None)
        if currency != (theirs := shown or self.setting("currency", HOME_CURRENCY)):
            advice = f" If the company keeps its books in {currency}, set the option `currency` of {self.session.name}."
            raise Refused(f"the customer {id} is billed in {theirs}, not in {currency}.{advice * (not shown)}")

    def _body(self, bill: Bill, item: str) -> Record:
        lines = [
            {
                "DetailType": "SalesItemLineDetail",
                "Amount": line.amount,
                "SalesItemLineDetail": {"ItemRef": {"value": item}, "Qty": 1, "UnitPrice": line.amount},
            }
            | ({"Description": line.description} if line.description else {})
            for line in bill.lines
        ]
        return {
            "CurrencyRef": {"value": bill.currency},
            "TxnDate": _today().isoformat(),
            "DueDate": bill.due_date or (_today() + timedelta(days=bill.days_until_due)).isoformat(),
            "PrivateNote": marked(None, self.journal.stamp),
            "Line": lines,
        } | ({"CustomerMemo": {"value": bill.memo}} if bill.memo else {})

    async def _item(self) -> str:
        name = self.setting("item", ITEM)
        [items] = await self.having("Item", "Name", [name])
        if not items and self.setting("item") is None:
            # A company that renamed it, and sells nothing else, leaves no choice to make.
            others = await anext(self.query("Item", [], size=2))
            items = others if len(others) == 1 else []
        if len(items) != 1:
            raise Refused(
                f"an invoice line needs an item, and {len(items)} are named {name}. "
                f"Name one in the options of {self.session.name}, as `item`."
            )
        return str(items[0]["Id"])


class Actions(Entities):
    """Each reads the invoice first, and makes no write if it is already as wanted. QuickBooks has no drafts."""

    async def answer(self, arguments: Record) -> Record:
        id = arguments["invoice"]["id"]
        if self.tool.action == "send":
            return await self._send(await self.require(id))
        if self.tool.action == "undo" and await self.get(id) is None:
            return {"Id": id, "status": "Deleted"}
        return await self.versioned(await self.require(id), self._void)

    async def _send(self, invoice: Record) -> Record:
        id = invoice["Id"]

        async def send(address: str, key: str) -> Record:
            query, headers = {"requestid": key, "sendTo": address}, {"content-type": "application/octet-stream"}
            message = Message("POST", f"/invoice/{segment(id)}/send", query, headers=headers, write=True)
            return tidy((await self.fetch(message, "Invoice"))["Invoice"])

        async def find() -> Record | None:
            current = await self.require(id)
            return current if current.get("EmailStatus") == "EmailSent" else None

        if invoice["voided"]:
            raise Refused(f"the invoice {id} is void, so it was not sent")
        if invoice.get("EmailStatus") == "EmailSent":
            return invoice
        if not (address := dig(invoice, "BillEmail.Address")):
            [customers] = await self.having("Customer", "Id", [invoice["CustomerRef"]["value"]])
            address = next((dig(customer, "PrimaryEmailAddr.Address") for customer in customers), None)
        if not address:
            raise Refused(f"neither the invoice {id} nor its customer has an email address")
        sent: Record = await self.journal.once("send", address, send, find=find)
        return sent

    async def _void(self, invoice: Record) -> Record:
        async def find() -> Record | None:
            current = await self.require(invoice["Id"])
            return current if current["voided"] or invoice["TotalAmt"] > current["TotalAmt"] == 0 else None

        if invoice["voided"]:
            return invoice
        if invoice["Balance"] != invoice["TotalAmt"]:
            raise Held(f"the invoice {invoice['Id']} has been paid, in whole or in part. Refund or credit it instead.")
        voided: Record = await self.journal.once(
            f"void {invoice['SyncToken']}", version(invoice), lambda body, key: self.post(body, key, "void"), find=find
        )
        return voided | {"voided": True}


class Settle(Entities):
    """Records a payment against an invoice: of `amount`, or else of all that is owed. Nothing is charged."""

    async def answer(self, arguments: Record) -> Record:
        id = arguments["invoice"]["id"]
        [invoices] = await self.having("Invoice", "Id", [id])
        if not invoices:
            raise Refused(f"{self.session.name} has no Invoice {id}")
        customer, currency, owed = (
            dig(invoices[0], name) for name in ("CustomerRef.value", "CurrencyRef.value", "Balance")
        )
        given = arguments.get("amount")
        amount = owed if given is None else exact(given, currency, places(currency))

        async def send(body: Record, key: str) -> Record:
            if not 0 < body["TotalAmt"] <= owed:
                raise Refused(
                    f"a payment is above zero, and no more than the {owed} {currency} that invoice {id} is owed"
                )
            return await self.post(body, key)

        body = {
            "CustomerRef": {"value": customer},
            "CurrencyRef": {"value": currency},
            "TotalAmt": amount,
            "TxnDate": _today().isoformat(),
            "PrivateNote": marked(None, self.journal.stamp),
            "Line": [{"Amount": amount, "LinkedTxn": [{"TxnId": id, "TxnType": "Invoice"}]}],
        }
        payment: Record = await self.journal.once("payment", body, send, find=lambda: _stamped(self, customer))
        if given is not None and payment["TotalAmt"] != amount:
            raise Held(f"The payment {payment['Id']} is for {payment['TotalAmt']}, not {given}. It was left as it is.")
        return payment


async def _stamped(entities: Entities, customer: str) -> Record | None:
    """A note cannot be queried, so the customer's transactions are read and compared here."""
    if _UNFILTERED not in entities.session.notes:
        tests = [f"CustomerRef = {quoted(customer)}"]
        with where_offered():
            return await entities.stamped_among(
                customer, entities.query(entities.kind, tests, "Id desc", SHORT_HISTORY)
            )
    entities.session.notes[_UNFILTERED] = True
    id = (await _swept(entities)).get(entities.journal.stamp)
    return await entities.get(id) if id else None


async def _swept(entities: Entities) -> dict[str, str]:
    """The id under each stamp. Everyone's transactions are read once a run, and then only what has changed."""
    sweep: _Sweep = entities.session.notes.setdefault(f"sweep of {entities.kind}", _Sweep())
    async with sweep.turn:
        tests = [f"MetaData.LastUpdatedTime >= {quoted(sweep.latest)}"] if sweep.latest else []
        times = []
        async for page in entities.query(entities.kind, tests):
            sweep.ids |= {stamp: record["Id"] for record in page if (stamp := entities.stamp_on(record))}
            times += [time for record in page if (time := dig(record, "MetaData.LastUpdatedTime"))]
        sweep.latest = max(times, key=moment, default=sweep.latest)
    return sweep.ids


def _today() -> date:
    return datetime.now().astimezone().date()
