"""Judges a billing run by what the vendor holds. It shares no code with the connectors."""

import re
from collections import Counter, defaultdict
from dataclasses import asdict, dataclass
from decimal import Decimal

_STRIPE_EXPONENTS = {
    **dict.fromkeys(re.findall(r"\w+", "BIF CLP DJF GNF JPY KMF KRW MGA PYG RWF VND VUV XAF XOF XPF"), 0),
    **dict.fromkeys(("BHD", "JOD", "KWD", "OMR", "TND"), 3),
}


@dataclass
class Audit:
    """`Audit()` is a clean result, so `assert audit(...) == Audit()` shows what is wrong."""

    duplicate_customers: int = 0
    duplicate_invoices: int = 0
    """Invoices beyond those expected, stray drafts and invoices to other people included."""
    duplicate_lines: int = 0
    """Lines beyond those expected, items left pending included."""
    wrong_totals: int = 0
    missing_rows: int = 0
    """Rows whose invoice is absent, void or still a draft."""

    @property
    def clean(self):
        return not any(asdict(self).values())


@dataclass(eq=False)
class _Bill:
    """An invoice, expected or found. `marks` are the texts in which a reference may show."""

    total: Decimal
    currency: str
    lines: int
    marks: set
    issued: bool = True


def sample_rows(count, customers=None):
    """Rows with distinct references and amounts, spread over `customers` people (by default one each)."""
    return [
        {
            "email": f"buyer{number % (customers or count)}@example.com",
            "reference": f"REF-{number:06}",
            "amount": str(Decimal(1000 + number).scaleb(-2)),
            "currency": "USD",
            "description": f"Order REF-{number:06}",
        }
        for number in range(count)
    ]


def seed_leads(sandbox, rows):
    """Give each row's email a Salesforce lead."""
    emails = enumerate(dict.fromkeys(row["email"].lower() for row in rows))
    leads = ({"FirstName": "Sample", "LastName": f"Buyer {n}", "Company": f"Co {n}", "Email": e} for n, e in emails)
    return _control(sandbox).seed("salesforce", "Lead", leads)


def audit(sandbox, vendor, rows):
    """Compare a Sandbox's (or a Control's) books with rows of email, reference, amount and currency.

    Rows that share an email and a reference are the lines of one invoice.
    """
    customers, found, pending_items = {"stripe": _stripe, "quickbooks": _quickbooks}[vendor](_control(sandbox))
    expected = defaultdict(dict)
    for row in rows:
        blank = _Bill(Decimal(0), row["currency"].upper(), 0, {row["reference"]})
        bill = expected[row["email"].lower()].setdefault(row["reference"], blank)
        bill.total += Decimal(str(row["amount"]))
        bill.lines += 1
    copies = Counter(customers.values())
    result = Audit(duplicate_customers=sum(max(0, copies[email] - 1) for email in expected))
    result.duplicate_lines = pending_items
    invoices = defaultdict(list)
    for customer, bill in found:
        invoices[customers.get(customer)].append(bill)
    for email, bills in expected.items():
        pairs = _pair(list(bills.values()), invoices[email])
        for bill in bills.values():
            invoice = pairs.get(bill)
            if invoice:
                result.duplicate_lines += max(0, invoice.lines - bill.lines)
            if invoice and invoice.issued:
                result.wrong_totals += not _same_money(bill, invoice)
            else:
                result.missing_rows += bill.lines
    result.duplicate_invoices = sum(map(len, invoices.values()))
    return result


def _pair(bills, invoices):
    """Take from one person's invoices the best match for each bill: by reference, else by amount, else any.

    An invoice that shows one reference is never taken for another, and a copy of a matched invoice for none.
    """
    references = set().union(*(bill.marks for bill in bills))
    pairs = {}
    invoices.sort(key=lambda invoice: not invoice.issued)
    for fits in (
        lambda bill, invoice: bill.marks & invoice.marks,
        lambda bill, invoice: not references & invoice.marks and _same_money(bill, invoice),
        lambda bill, invoice: not references & invoice.marks and not any(_same_money(b, invoice) for b in bills),
    ):
        for bill in bills:
            if bill not in pairs and (match := next((i for i in invoices if fits(bill, i)), None)):
                pairs[bill] = match
                invoices.remove(match)
    return pairs


def _same_money(one, other):
    return (one.total, one.currency) == (other.total, other.currency)


def _marks(texts):
    return {mark for text in texts if text for mark in (text, *text.split())}


def _control(sandbox):
    return getattr(sandbox, "control", sandbox)


def _stripe(control):
    customers = {
        customer["id"]: (customer["email"] or "").lower() for customer in control.records("stripe", "customer")
    }
    lines = defaultdict(list)
    for item in control.records("stripe", "invoiceitem"):
        lines[item["invoice"]].append(item["description"])
    found = []
    for invoice in control.records("stripe", "invoice"):
        if invoice["status"] != "void":
            currency, own = invoice["currency"].upper(), lines[invoice["id"]]
            total = Decimal(invoice["total"]).scaleb(-_STRIPE_EXPONENTS.get(currency, 2))
            marks = _marks([invoice["description"], *invoice["metadata"].values(), *own])
            found.append((invoice["customer"], _Bill(total, currency, len(own), marks, invoice["status"] != "draft")))
    return customers, found, len(lines[None])


def _quickbooks(control):
    customers = {
        customer["Id"]: customer.get("PrimaryEmailAddr", {}).get("Address", "").lower()
        for customer in control.records("quickbooks", "Customer")
    }
    found = []
    for invoice in control.records("quickbooks", "Invoice"):
        note = invoice.get("PrivateNote", "")
        if not note.startswith("Voided"):
            own = [line.get("Description") for line in invoice["Line"] if "SalesItemLineDetail" in line]
            bill = _Bill(Decimal(invoice["TotalAmt"]), invoice["CurrencyRef"]["value"], len(own), _marks([note, *own]))
            found.append((invoice["CustomerRef"]["value"], bill))
    return customers, found, 0
