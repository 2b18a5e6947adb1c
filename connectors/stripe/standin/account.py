"""A Stripe account's objects, and the rules of billing."""

from collections.abc import Callable
from decimal import ROUND_HALF_UP, Decimal
from itertools import count
from operator import itemgetter

from semio_runtime.connectors.stripe.standin import params as p
from semio_runtime.connectors.stripe.standin.params import STRING, checked, invalid
from semio_runtime.connectors.stripe.standin.search import email_words, metadata_pairs
from semio_runtime.sandbox.standin import Clock
from semio_runtime.sandbox.tables import Table
from semio_runtime.sandbox.wire import Record, Refusal

MAX_AMOUNT = 99_999_999
MAX_LINES = 250
MINIMUM_CHARGE = 50

_PREFIXES = {
    "customer": "cus",
    "invoice": "in",
    "invoiceitem": "ii",
    "invoice_payment": "inpay",
    "payment_intent": "pi",
    "refund": "re",
    "event": "evt",
}
# Amounts in these currencies are multiples of this many minor units.
_STEPS = {"isk": 100, "ugx": 100, **dict.fromkeys(("bhd", "jod", "kwd", "omr", "tnd"), 10)}
_ADDRESS = dict.fromkeys(("line1", "line2", "city", "state", "postal_code", "country"), STRING)
_CUSTOMER = {
    "email": p.email,
    "name": p.text(256),
    "business_name": p.text(150),
    "individual_name": p.text(150),
    "phone": p.text(20),
    "description": STRING,
    "balance": p.integer,
    "address": p.mapping(**_ADDRESS),
    "shipping": p.anything,
    "invoice_settings": p.mapping(default_payment_method=STRING, footer=STRING),
    "metadata": p.metadata,
}
_TERMS = {
    "collection_method": p.one_of("charge_automatically", "send_invoice"),
    "days_until_due": p.natural,
    "due_date": p.natural,
    "effective_at": p.natural,
    "auto_advance": p.boolean,
    "description": p.text(1500),
    "footer": STRING,
    "number": p.text(26),
    "metadata": p.metadata,
}
_INVOICE = _TERMS | {
    "customer": STRING,
    "currency": p.currency,
    "pending_invoice_items_behavior": p.one_of("exclude", "include"),
}
_ITEM = {
    "customer": STRING,
    "invoice": STRING,
    "currency": p.currency,
    "amount": p.integer,
    "unit_amount_decimal": p.decimal,
    "quantity": p.natural,
    "quantity_decimal": p.decimal,
    "description": STRING,
    "period": p.mapping(start=p.natural, end=p.natural),
    "metadata": p.metadata,
}
_REFUND = {
    "payment_intent": STRING,
    "charge": STRING,
    "amount": p.natural,
    "reason": p.one_of("duplicate", "fraudulent", "requested_by_customer"),
    "metadata": p.metadata,
}


def _by(*names: str) -> dict[str, Callable[[Record], str]]:
    return {name: itemgetter(name) for name in names}


class Account:
    """A stored object is never changed in place, so an event can keep the version that it reports."""

    def __init__(self, clock: Clock, settings: Record) -> None:
        self.clock, self.settings = clock, settings
        self.tables = {
            "customer": Table(**_by("email"), words=email_words, metadata=metadata_pairs),
            "invoice": Table(**_by("customer", "number"), metadata=metadata_pairs),
            "invoiceitem": Table(**_by("customer", "invoice")),
            "invoice_payment": Table(**_by("invoice")),
            "payment_intent": Table(**_by("customer", "latest_charge")),
            "refund": Table(**_by("payment_intent", "charge")),
            "event": Table(),
        }
        self._numbers = count(1)
        self._invoice_numbers = count(1)

    def now(self) -> int:
        return int(self.clock.now())

    def get(self, kind: str, id: str, param: str = "id") -> Record:
        """An unknown id is a 404 in the path, and a 400 in a parameter."""
        if not (record := self.tables[kind].get(id)):
            raise invalid(f"No such {kind}: '{id}'", param, "resource_missing", 404 if param == "id" else 400)
        return record

    def by_id(self, id: str) -> Record | None:
        return next(filter(None, (table.get(id) for table in self.tables.values())), None)

    def items(self, invoice: Record) -> list[Record]:
        return self.tables["invoiceitem"].find("invoice", invoice["id"])

    def create_customer(self, given: Record) -> Record:
        blank = dict.fromkeys(("email", "name", "phone", "description", "address", "currency"))
        return self._add("customer", _merged(blank | {"balance": 0}, checked(given, _CUSTOMER)), "created")

    def update_customer(self, given: Record, id: str) -> Record:
        return self._store(_merged(self.get("customer", id), checked(given, _CUSTOMER)), "updated")

    def delete_customer(self, given: Record, id: str) -> Record:
        return self._remove(self.get("customer", id))

    def create_invoice(self, given: Record) -> Record:
        values = checked(given, _INVOICE, "customer")
        customer = self.get("customer", values["customer"], "customer")
        sweep = values.pop("pending_invoice_items_behavior", None) == "include"
        values["currency"] = values.get("currency") or customer["currency"] or self.settings["default_currency"]
        self._check_currency(customer, values["currency"])
        blank = {
            **dict.fromkeys(("number", "description", "due_date", "effective_at", "hosted_invoice_url")),
            **dict.fromkeys(("subtotal", "total", "amount_due", "amount_paid", "amount_remaining"), 0),
            "status": "draft",
            "status_transitions": dict.fromkeys(("finalized_at", "paid_at", "voided_at", "marked_uncollectible_at")),
            "collection_method": "charge_automatically",
            "auto_advance": False,
            "billing_reason": "manual",
            "customer_email": customer["email"],
            "customer_name": customer["name"],
            "starting_balance": customer["balance"],
        }
        invoice = self._add("invoice", self._with_terms(blank, values), "created")
        if not sweep:
            return invoice
        for item in self.tables["invoiceitem"].find("customer", customer["id"]):
            if item["invoice"] is None and item["currency"] == invoice["currency"]:
                self._store(item | {"invoice": invoice["id"]})
        return self._total(invoice)

    def update_invoice(self, given: Record, id: str) -> Record:
        invoice, values = self.get("invoice", id), checked(given, _TERMS)
        if invoice["status"] != "draft" and values.keys() - {"metadata", "description", "footer", "auto_advance"}:
            raise invalid("Finalized invoices can't be updated in this way", code="invoice_not_editable")
        return self._store(self._with_terms(invoice, values), "updated")

    def delete_invoice(self, given: Record, id: str) -> Record:
        invoice = self._invoice(id, "You can only delete draft invoices.", "draft")
        for item in self.items(invoice):
            self._remove(item)
        return self._remove(invoice)

    def create_item(self, given: Record) -> Record:
        values = checked(given, _ITEM, "customer")
        customer = self.get("customer", values["customer"], "customer")
        invoice = self._editable(values["invoice"]) if values.get("invoice") else None
        if not (currency := values.get("currency") or (invoice or customer)["currency"]):
            raise invalid("Missing required param: currency.", "currency", "parameter_missing")
        self._check_currency(customer, currency)
        price = _price(values, currency)
        if invoice:
            if invoice["customer"] != customer["id"]:
                raise invalid("The invoice belongs to another customer.", "invoice")
            if invoice["currency"] != currency:
                raise invalid("You cannot combine currencies on a single invoice.", "currency")
            if len(self.items(invoice)) >= MAX_LINES:
                raise invalid(f"An invoice can have at most {MAX_LINES} items.", "invoice")
        blank = {"invoice": None, "description": None, "date": self.now()}
        item = self._add("invoiceitem", _merged(blank, values | price | {"currency": currency}), "created")
        if not customer["currency"]:
            self._store(customer | {"currency": currency})
        if invoice:
            self._total(invoice)
        return item

    def delete_item(self, given: Record, id: str) -> Record:
        item = self.get("invoiceitem", id)
        invoice = item["invoice"] and self._editable(item["invoice"])
        deleted = self._remove(item)
        if invoice:
            self._total(invoice)
        return deleted

    def finalize(self, given: Record, id: str) -> Record:
        values = checked(given, {"auto_advance": p.boolean})
        invoice = self._invoice(id, "This invoice is already finalized, you can't re-finalize it.", "draft")
        customer = self.get("customer", invoice["customer"], "customer")
        owed = invoice["total"] + customer["balance"]
        if owed > MAX_AMOUNT:
            raise invalid("The amount due is more than can be charged.", code="amount_too_large")
        # Whatever is too small to charge, or is a credit, waits on the customer's balance.
        due = owed if owed >= MINIMUM_CHARGE else 0
        if owed - due != customer["balance"]:
            self._store(customer | {"balance": owed - due}, "updated")
        issued = {
            "number": invoice["number"] or f"SAMPLE-{next(self._invoice_numbers):04}",
            "hosted_invoice_url": f"https://invoice.example.com/{id}",
            "effective_at": invoice["effective_at"] or self.now(),
            "starting_balance": customer["balance"],
            "amount_due": due,
            "amount_remaining": due,
        }
        invoice = self._move(invoice | values | issued, "open", "finalized")
        if not due:
            return self._move(invoice, "paid", "paid")
        intent = {"amount": due, "amount_received": 0, "status": "requires_payment_method", "latest_charge": None}
        intent = self._add("payment_intent", intent | {name: invoice[name] for name in ("customer", "currency")})
        self._add_payment(invoice, {"type": "payment_intent", "payment_intent": intent["id"]})
        return invoice

    def send(self, given: Record, id: str) -> Record:
        checked(given, {})
        invoice = self._invoice(id, "A void invoice cannot be sent.", "draft", "open", "paid", "uncollectible")
        if invoice["collection_method"] != "send_invoice":
            raise invalid("You can only manually send an invoice if its collection method is 'send_invoice'.")
        return self._store(self.finalize({}, id) if invoice["status"] == "draft" else invoice, "sent")

    def void(self, given: Record, id: str) -> Record:
        checked(given, {})
        invoice = self._invoice(id, "You can only void open or uncollectible invoices.", "open", "uncollectible")
        self._cancel_payment(invoice)
        return self._move(invoice, "void", "voided")

    def mark_uncollectible(self, given: Record, id: str) -> Record:
        checked(given, {})
        invoice = self._invoice(id, "You can only mark open invoices as uncollectible.", "open")
        return self._move(invoice, "uncollectible", "marked_uncollectible")

    def pay(self, given: Record, id: str) -> Record:
        values = checked(given, {"paid_out_of_band": p.boolean, "payment_method": STRING, "off_session": p.boolean})
        invoice = self._invoice(id, "Invoice is already paid or void.", "draft", "open", "uncollectible")
        if not values.get("paid_out_of_band"):
            settings = self.get("customer", invoice["customer"], "customer").get("invoice_settings") or {}
            _charge(values.get("payment_method") or settings.get("default_payment_method"))
        if invoice["status"] == "draft" and (invoice := self.finalize({}, id))["status"] == "paid":
            return invoice
        due = invoice["amount_due"]
        if values.get("paid_out_of_band"):
            self._cancel_payment(invoice)
            record = {"type": "payment_record", "payment_record": f"pr_{next(self._numbers):014}"}
            payment = self._add_payment(invoice, record) | {"is_default": False}
        else:
            payment, intent = self._default_payment(invoice)
            charged = {"status": "succeeded", "amount_received": due, "latest_charge": f"ch_{next(self._numbers):014}"}
            self._store(intent | charged, "succeeded")
        transitions = {"canceled_at": None, "paid_at": self.now()}
        self._store(payment | {"status": "paid", "amount_paid": due, "status_transitions": transitions}, "paid")
        return self._move(invoice | {"amount_paid": due, "amount_remaining": 0}, "paid", "paid")

    def create_refund(self, given: Record) -> Record:
        values = checked(given, _REFUND, *(() if given.get("charge") else ("payment_intent",)))
        if values.get("payment_intent"):
            intent = self.get("payment_intent", values["payment_intent"], "payment_intent")
        elif not (intent := next(iter(self.tables["payment_intent"].find("latest_charge", values["charge"])), {})):
            raise invalid(f"No such charge: '{values['charge']}'", "charge", "resource_missing")
        if intent["status"] != "succeeded":
            raise invalid("This PaymentIntent does not have a successful charge to refund.", "payment_intent")
        earlier = self.tables["refund"].find("payment_intent", intent["id"])
        left = intent["amount_received"] - sum(refund["amount"] for refund in earlier if refund["status"] != "failed")
        if not left:
            raise invalid("The charge has already been refunded.", code="charge_already_refunded")
        if not 0 < (amount := values.get("amount", left) or 0) <= left:
            raise invalid("The refund must be positive, and no more than the unrefunded amount.", "amount")
        refund = {
            "amount": amount,
            "currency": intent["currency"],
            "payment_intent": intent["id"],
            "charge": intent["latest_charge"],
            "status": self.settings["refund_status"],
        }
        return self._add("refund", _merged({"reason": None}, values | refund), "created")

    def _with_terms(self, invoice: Record, values: Record) -> Record:
        if (days := values.pop("days_until_due", None)) is not None:
            if values.get("due_date"):
                raise invalid("You may only specify one of these parameters: days_until_due, due_date.", "due_date")
            values["due_date"] = self.now() + days * 86_400
        elif values.get("due_date") and values["due_date"] <= self.now():
            raise invalid("Invalid timestamp: must be an integer Unix timestamp in the future.", "due_date")
        if values.get("number") and self.tables["invoice"].find("number", values["number"]):
            raise invalid("Invoice number is already set on another invoice.", "number")
        invoice = _merged(invoice, values)
        sent = invoice["collection_method"] == "send_invoice"
        if sent != bool(invoice["due_date"]):
            raise invalid("A due date is needed with, and valid only with, 'send_invoice'.", "days_until_due")
        if sent and not invoice["customer_email"]:
            raise invalid("Missing email. To be sent an invoice, the customer must have a valid email.")
        return invoice

    def _check_currency(self, customer: Record, currency: str) -> None:
        if self.settings["single_currency_customers"] and customer["currency"] not in (None, currency):
            raise invalid("You cannot combine currencies on a single customer.", "currency")

    def _invoice(self, id: str, otherwise: str, *statuses: str) -> Record:
        if (invoice := self.get("invoice", id))["status"] not in statuses:
            raise invalid(otherwise)
        return invoice

    def _editable(self, id: str) -> Record:
        if (invoice := self.get("invoice", id, "invoice"))["status"] != "draft":
            raise invalid("Only the items of a draft invoice can be changed.", "invoice", "invoice_not_editable")
        return invoice

    def _total(self, invoice: Record) -> Record:
        total = sum(item["amount"] for item in self.items(invoice))
        due = max(0, total + invoice["starting_balance"])
        amounts = {"subtotal": total, "total": total, "amount_due": due, "amount_remaining": due}
        return self._store(invoice | amounts, "updated")

    def _move(self, invoice: Record, status: str, event: str) -> Record:
        transitions = invoice["status_transitions"] | {f"{event}_at": self.now()}
        return self._store(invoice | {"status": status, "status_transitions": transitions}, event)

    def _add_payment(self, invoice: Record, payment: Record) -> Record:
        fields = {
            "invoice": invoice["id"],
            "currency": invoice["currency"],
            "amount_requested": invoice["amount_due"],
            "amount_paid": None,
            "is_default": True,
            "status": "open",
            "status_transitions": {"canceled_at": None, "paid_at": None},
            "payment": payment,
        }
        return self._add("invoice_payment", fields)

    def _default_payment(self, invoice: Record) -> tuple[Record, Record]:
        payment = self.tables["invoice_payment"].find("invoice", invoice["id"])[0]
        return payment, self.get("payment_intent", payment["payment"]["payment_intent"])

    def _cancel_payment(self, invoice: Record) -> None:
        for record in self._default_payment(invoice):
            self._store(record | {"status": "canceled"})

    def _add(self, kind: str, fields: Record, event: str | None = None) -> Record:
        id = f"{_PREFIXES[kind]}_{next(self._numbers):014}"
        return self._store({"id": id, "object": kind, "created": self.now()} | fields, event)

    def _store(self, record: Record, event: str | None = None) -> Record:
        self.tables[record["object"]].put(record["id"], record)
        if event:
            self._announce(record, event)
        return record

    def _remove(self, record: Record) -> Record:
        self.tables[record["object"]].remove(record["id"])
        self._announce(record, "deleted")
        return {"id": record["id"], "object": record["object"], "deleted": True}

    def _announce(self, record: Record, event: str) -> None:
        self._add("event", {"type": f"{record['object']}.{event}", "data": record})


def _merged(record: Record, values: Record) -> Record:
    """Metadata is merged key by key; an empty value drops its key, and empty metadata drops them all."""
    sent = values.get("metadata", {})
    metadata = {} if sent is None else record.get("metadata", {}) | sent
    return record | values | {"metadata": {key: value for key, value in metadata.items() if value}}


def _price(values: Record, currency: str) -> Record:
    amount, unit = values.get("amount"), values.pop("unit_amount_decimal", None)
    quantities = [values[name] for name in ("quantity", "quantity_decimal") if values.get(name) is not None]
    if len(quantities) > 1 or (amount is None) == (unit is None) or (amount is not None and quantities):
        raise invalid("Specify either amount, or unit_amount_decimal with at most one quantity.", "amount")
    quantity = Decimal(quantities[0] if quantities else 1)
    if amount is None:
        amount = int((unit * quantity).to_integral_value(ROUND_HALF_UP))
    if abs(amount) > MAX_AMOUNT:
        raise invalid(f"Amount must be no more than {MAX_AMOUNT} minor units.", "amount", "amount_too_large")
    if amount % _STEPS.get(currency, 1):
        raise invalid(f"Amounts in {currency} must be evenly divisible by {_STEPS[currency]}.", "amount")
    pricing = {"unit_amount_decimal": str(amount if unit is None else unit)}
    return {"amount": amount, "quantity": int(quantity), "quantity_decimal": str(quantity), "pricing": pricing}


def _charge(payment_method: str | None) -> None:
    if not payment_method:
        raise invalid("There is no default payment method set on this customer or invoice.")
    if "Declined" in payment_method:
        declined = {"type": "card_error", "code": "card_declined", "message": "Your card was declined."}
        raise Refusal(402, {"error": declined})
