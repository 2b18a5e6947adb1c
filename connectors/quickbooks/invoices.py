"""Issuing a QuickBooks invoice, what can be done to one afterwards, and recording its payment."""

from datetime import date, datetime, timedelta
from decimal import Decimal

from semio_runtime.connectors.quickbooks.entities import Entities, places, tidy, version
from semio_runtime.connectors.shared.billing import Bill, bill_of, exact
from semio_runtime.connectors.shared.collection import SHORT_HISTORY, dig
from semio_runtime.connectors.shared.stamps import marked
from semio_runtime.model.base import Record
from semio_runtime.model.errors import Held, Refused
from semio_runtime.transport import Message, quoted, segment

ITEM = "Services"
"""The item that QuickBooks gives every new company."""


class Issue(Entities):
    """A connection may set the option `item`: the name of the product or service that its lines are booked to."""

    async def vet(self, arguments: Record) -> None:
        await self._prepare(arguments)

    async def answer(self, arguments: Record) -> Record:
        (bill, item), customer = await self._prepare(arguments), arguments["customer"]["id"]
        body = self._body(bill, item) | {"CustomerRef": {"value": customer}}
        invoice: Record = await self.journal.once("invoice", body, self.post, find=lambda: _stamped(self, customer))
        bill.check(f"The invoice {invoice['Id']}", Decimal(invoice["TotalAmt"]), invoice["CurrencyRef"]["value"])
        return invoice

    async def _prepare(self, arguments: Record) -> tuple[Bill, str]:
        bill = bill_of(arguments, places(arguments["currency"]))
        await self.check_currency(bill.currency)
        return bill, await self.session.remember("item", self._item)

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
            return tidy((await self.send(message))["Invoice"])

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
            return current if current["voided"] else None

        if invoice["voided"]:
            return invoice
        if invoice["Balance"] != invoice["TotalAmt"]:
            raise Held(f"the invoice {invoice['Id']} has been paid, in whole or in part. Refund or credit it instead.")
        voided: Record = await self.journal.once(
            f"void {invoice['SyncToken']}", version(invoice), lambda body, key: self.post(body, key, "void"), find=find
        )
        return voided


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
    newest_first = entities.query(entities.kind, [f"CustomerRef = {quoted(customer)}"], "Id desc", SHORT_HISTORY)
    return await entities.stamped_among(customer, newest_first)


def _today() -> date:
    return datetime.now().astimezone().date()
