"""A company's books, and the rules that every write obeys."""

from collections import Counter
from collections.abc import Callable
from datetime import date, datetime, timedelta
from decimal import Decimal
from itertools import count
from typing import Any

from semio_runtime.connectors.quickbooks.standin.entities import ENTITIES, ZONE, checked, fault, money, timestamp
from semio_runtime.sandbox.standin import Clock
from semio_runtime.sandbox.tables import Table
from semio_runtime.sandbox.wire import Record

PARTIES = ("Customer", "Vendor", "Employee")
TRANSACTIONS = ("Invoice", "Payment")
INACTIVE_SUFFIX = " (deleted)"

_INDEXED = ("Id", "DisplayName", "PrimaryEmailAddr", "Name", "CustomerRef", "DocNumber")


def reader(field: str, fold: bool = True) -> Callable[[Record], Any]:
    """Reads a field as a query sees it: a reference is its id, and an email is its address."""
    outer, _, inner = field.partition(".")

    def read(record: Record) -> Any:
        value = record.get(outer)
        if isinstance(value, dict):
            value = value.get(inner) or value.get("value") or value.get("Address")
        return value.lower() if fold and isinstance(value, str) else value

    return read


class Company:
    def __init__(self, clock: Clock, settings: Record) -> None:
        self.clock, self.settings = clock, settings
        self.tables = {
            kind: Table(**{name: reader(name) for name in _INDEXED if name in fields})
            for kind, fields in ENTITIES.items()
        }
        # Parties share one series of ids, and so do transactions.
        self._numbers = {kind: count(1) for kind in ENTITIES}
        self._numbers |= dict.fromkeys(PARTIES, count(1)) | dict.fromkeys(TRANSACTIONS, count(1))
        self._document_numbers = count(1001)
        income = {"Name": "Services", "AccountType": "Income", "AccountSubType": "ServiceFeeIncome"}
        account = {"value": self.save("Account", income)["Id"]}
        self._default_item = self.save("Item", {"Name": "Services", "Type": "Service", "IncomeAccountRef": account})

    def now(self) -> str:
        return timestamp(datetime.fromtimestamp(self.clock.now(), ZONE))

    def get(self, kind: str, id: object) -> Record:
        if not (record := self.tables[kind].get(str(id))):
            raise fault("610", "Object Not Found : Something you're trying to use has been made inactive or deleted.")
        return record

    def save(self, kind: str, given: Record) -> Record:
        """Create a record, or update the one whose Id is given. Unless it is sparse, an update wipes what it omits."""
        old = self._current(kind, given) if given.get("Id") else None
        values = checked(kind, given, ENTITIES[kind])
        if old and str(given.get("sparse")).lower() == "true":
            values = {name: value for name, value in old.items() if name not in given} | values
        rule = {"Account": self._account, "Item": self._item, "Invoice": self._invoice, "Payment": self._payment}
        record = rule.get(kind, self._party)(values, old)
        record["Id"] = old["Id"] if old else str(next(self._numbers[kind]))
        self._apply(kind, old, record)
        return self._store(kind, record, old)

    def void(self, kind: str, given: Record) -> Record:
        old, zero = self._transaction(kind, given), Decimal(0)
        note = " - ".join(filter(None, ("Voided", old.get("PrivateNote"))))
        record = old | {"TotalAmt": zero, "PrivateNote": note}
        if kind == "Invoice":
            record |= {"Balance": zero, "Line": [line | {"Amount": zero} for line in old["Line"]]}
        else:
            record |= {"UnappliedAmt": zero, "Line": []}
        self._apply(kind, old, record)
        return self._store(kind, record, old)

    def delete(self, kind: str, given: Record) -> Record:
        old = self._transaction(kind, given)
        self._apply(kind, old, None)
        self.tables[kind].remove(old["Id"])
        return {"domain": "QBO", "status": "Deleted", "Id": old["Id"]}

    def send(self, id: str, address: str | None) -> Record:
        old = self.get("Invoice", id)
        if not (address := address or old.get("BillEmail", {}).get("Address")):
            raise fault("2020", "An email address is needed to send an invoice.", "BillEmail")
        delivery = {"DeliveryType": "Email", "DeliveryTime": self.now()}
        sent = {"EmailStatus": "EmailSent", "BillEmail": {"Address": address}, "DeliveryInfo": delivery}
        return self._store("Invoice", old | sent, old)

    def _transaction(self, kind: str, given: Record) -> Record:
        if kind not in TRANSACTIONS:
            raise fault("500", f"A {kind} cannot be deleted or voided, only made inactive.")
        return self._current(kind, given)

    def _current(self, kind: str, given: Record) -> Record:
        _require(given, "Id", "SyncToken")
        if (old := self.get(kind, given["Id"]))["SyncToken"] != str(given["SyncToken"]):
            raise fault("5010", "Stale Object Error : You and someone else were working on this at the same time.")
        return old

    def _store(self, kind: str, record: Record, old: Record | None) -> Record:
        now = self.now()
        record |= {
            "domain": "QBO",
            "sparse": False,
            "SyncToken": str(int(old["SyncToken"]) + 1) if old else "0",
            "MetaData": {"CreateTime": old["MetaData"]["CreateTime"] if old else now, "LastUpdatedTime": now},
        }
        self.tables[kind].put(record["Id"], record)
        return record

    def _named(self, values: Record, old: Record | None, field: str, *kinds: str) -> Record:
        _require(values, field)
        active = values.get("Active", True)
        name = values[field].removesuffix(INACTIVE_SUFFIX) if old and not old["Active"] else values[field]
        rivals = (other for kind in kinds for other in self.tables[kind].find(field, name.lower()))
        if active and (rival := next((other for other in rivals if other is not old), None)):
            raise fault("6240", f"The name supplied already exists. : Id={rival['Id']}")
        name += "" if active else INACTIVE_SUFFIX
        return values | {field: name, "FullyQualifiedName": name, "Active": active}

    def _party(self, values: Record, old: Record | None) -> Record:
        parts = (values.get(part) for part in ("Title", "GivenName", "MiddleName", "FamilyName", "Suffix"))
        values.setdefault("DisplayName", " ".join(filter(None, parts)) or values.get("CompanyName"))
        currency = old["CurrencyRef"] if old else self._currency(values, {"value": self.settings["home_currency"]})
        if self._currency(values, currency) != currency:
            raise fault("6000", "A customer's currency cannot be changed.")
        kept = {"CurrencyRef": currency, "Balance": old["Balance"] if old else Decimal(0)}
        return self._named(values, old, "DisplayName", *PARTIES) | kept

    def _account(self, values: Record, old: Record | None) -> Record:
        _require(values, "AccountType")
        return self._named(values, old, "Name", "Account")

    def _item(self, values: Record, old: Record | None) -> Record:
        _require(values, "Type", "IncomeAccountRef")
        values["IncomeAccountRef"] = _reference(self._follow("Account", values["IncomeAccountRef"]))
        return self._named(values, old, "Name", "Item")

    def _currency(self, values: Record, otherwise: Record) -> Record:
        """With multicurrency off, a currency that was sent is ignored without a word."""
        return dict(values.get("CurrencyRef", otherwise) if self.settings["multicurrency"] else otherwise)

    def _follow(self, kind: str, reference: Record) -> Record:
        if not (record := self.tables[kind].get(reference["value"])):
            raise fault("2500", f"Invalid Reference Id : {kind} {reference['value']} was not found.")
        if not record.get("Active", True):
            raise fault("6250" if kind == "Customer" else "610", f"The {kind} has been made inactive.")
        return record

    def _header(self, values: Record) -> Record:
        _require(values, "CustomerRef")
        customer = self._follow("Customer", values["CustomerRef"])
        if self._currency(values, customer["CurrencyRef"]) != customer["CurrencyRef"]:
            raise fault("6000", "The currency of the transaction must match the customer's.")
        parties = {"CustomerRef": _reference(customer), "CurrencyRef": customer["CurrencyRef"]}
        return {"TxnDate": self.now()[:10]} | values | parties

    def _invoice(self, values: Record, old: Record | None) -> Record:
        invoice = self._header(values)
        given = [line for line in values.get("Line", ()) if line.get("DetailType") != "SubTotalLineDetail"]
        lines: list[Record] = [self._line(line) | {"Id": str(n), "LineNum": n} for n, line in enumerate(given, 1)]
        if not lines:
            raise fault("2020", "Required parameter Line is missing in the request", "Line")
        if (total := sum(line["Amount"] for line in lines if "SalesItemLineDetail" in line)) < 0:
            raise fault("6000", "Enter a transaction amount that is 0 or greater.")
        custom = self.settings["custom_numbers"]
        if number := invoice.get("DocNumber"):
            if custom and any(other is not old for other in self.tables["Invoice"].find("DocNumber", number.lower())):
                raise fault("6140", "You must specify a different number. This number has already been used.")
        elif not custom:
            invoice["DocNumber"] = (old and old.get("DocNumber")) or str(next(self._document_numbers))
        invoice.setdefault("DueDate", (date.fromisoformat(invoice["TxnDate"]) + timedelta(days=30)).isoformat())
        paid = old["TotalAmt"] - old["Balance"] if old else 0
        return (
            {"EmailStatus": "NotSet"}
            | invoice
            | {
                "Line": [*lines, {"DetailType": "SubTotalLineDetail", "Amount": total, "SubTotalLineDetail": {}}],
                "TotalAmt": total,
                "Balance": max(0, total - paid),
                "LinkedTxn": old["LinkedTxn"] if old else [],
            }
        )

    def _line(self, line: Record) -> Record:
        if line.get("DetailType") == "DescriptionOnly":
            return line
        _require(line, "DetailType", "Amount", "SalesItemLineDetail")
        if line["DetailType"] != "SalesItemLineDetail":
            raise fault("2010", "The DetailType does not match the line's detail.", "DetailType")
        detail = line["SalesItemLineDetail"]
        priced = detail.get("Qty", 0) * detail.get("UnitPrice", 0)
        if priced and money("Amount", f"{priced:f}") != line["Amount"]:
            raise fault("6070", "Amount is not equal to UnitPrice * Qty.", "Amount")
        item = self._follow("Item", detail["ItemRef"]) if "ItemRef" in detail else self._default_item
        return line | {"SalesItemLineDetail": detail | {"ItemRef": _reference(item)}}

    def _payment(self, values: Record, old: Record | None) -> Record:
        payment: Record = {"Line": []} | self._header(values)
        _require(payment, "TotalAmt")
        for line in payment["Line"]:
            _require(line, "Amount", "LinkedTxn")
            if [link.get("TxnType") for link in line["LinkedTxn"]] != ["Invoice"] or line["Amount"] < 0:
                raise fault("6000", "Each line of a payment pays one invoice.")
        applied, before = _applied(payment), _applied(old)
        for id, amount in applied.items():
            invoice = self._follow("Invoice", {"value": id})
            if invoice["CustomerRef"]["value"] != payment["CustomerRef"]["value"]:
                raise fault("6000", "The invoice belongs to another customer.")
            if amount > invoice["Balance"] + before[id]:
                raise fault("6000", "A payment cannot be more than the invoice's balance.")
        if (unapplied := payment["TotalAmt"] - sum(applied.values())) < 0:
            raise fault("6000", "The lines of a payment cannot be more than its total.")
        return payment | {"UnappliedAmt": unapplied}

    def _apply(self, kind: str, old: Record | None, new: Record | None) -> None:
        """Move the balances that a transaction's change touches."""
        for record, sign in ((old, -1), (new, 1)):
            if record is None or kind not in TRANSACTIONS:
                continue
            customer = self.get("Customer", record["CustomerRef"]["value"])
            customer["Balance"] += sign * record["TotalAmt"] * (1 if kind == "Invoice" else -1)
            self.tables["Customer"].put(customer["Id"], customer)
            for id, amount in _applied(record).items() if kind == "Payment" else ():
                link = {"TxnId": record["Id"], "TxnType": "Payment"}
                if invoice := self.tables["Invoice"].get(id):
                    links = [other for other in invoice["LinkedTxn"] if other != link] + [link] * (sign > 0)
                    balance = min(invoice["Balance"] - sign * amount, invoice["TotalAmt"])
                    self._store("Invoice", invoice | {"Balance": balance, "LinkedTxn": links}, invoice)


def _require(values: Record, *names: str) -> None:
    for name in names:
        if values.get(name) is None:
            raise fault("2020", f"Required parameter {name} is missing in the request", name)


def _reference(record: Record) -> Record:
    return {"value": record["Id"], "name": record["FullyQualifiedName"]}


def _applied(payment: Record | None) -> Counter[str]:
    amounts: Counter[str] = Counter()
    for line in payment["Line"] if payment else ():
        amounts[line["LinkedTxn"][0].get("TxnId", "")] += line["Amount"]
    return amounts
