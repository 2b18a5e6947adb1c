"""Compares the vendor's record with the Change. A write is done only when the vendor shows it."""

import re
import unicodedata
from contextlib import suppress
from decimal import Decimal
from typing import Literal

from semio_runtime.catalog.keywords import schema_of
from semio_runtime.execution.rows import Outputs
from semio_runtime.execution.writes.identity import canonical
from semio_runtime.execution.writes.money import GIVEN_BACK, SUBSCRIPTION
from semio_runtime.model.base import Json, Record
from semio_runtime.model.changes import NO_CURRENCY, Change, Money
from semio_runtime.model.guards import ordered
from semio_runtime.model.jobs import Job
from semio_runtime.model.types import AMOUNT, PHONE, TIMESTAMP, UNDONE_STATUSES, SemanticType
from semio_runtime.sdk import Implementation

Standing = Literal["made", "unfinished", "undone"]

LEFT_A_DRAFT = "as a draft, which bills nobody"


def record_in(outputs: Outputs) -> Record:
    """The record that a write gave; empty if it gave none."""
    record: Json = outputs[0][0] if outputs and outputs[0] else None
    return record if isinstance(record, dict) else {}


def id_in(outputs: Outputs) -> str | None:
    record = record_in(outputs)
    return str(record["id"]) if "id" in record else None


def money_in(record: Record, type_id: str) -> Money | None:
    """What creating the record moved, as a Change counts it: net, and below zero if it was given back."""
    amount = record.get("subtotal", record.get("amount"))
    if amount is None or "currency" not in record or type_id == SUBSCRIPTION:
        return None
    return Money(-Decimal(amount) if type_id in GIVEN_BACK else Decimal(amount), record["currency"])


class Comparison:
    """Compares one tool's records with what was sent. It sees only the fields that the tool's answer provides."""

    def __init__(self, implementation: Implementation) -> None:
        self._implementation, self._tool = implementation, implementation.tool
        self._catalog = implementation.call.catalog
        self._output = next(iter(self._tool.outputs), None)
        self._type = self._catalog.types.get(self._output.type if self._output else "") or SemanticType(id="")

    def standing(self, record: Record) -> Standing:
        """A billing record may exist and yet bill nobody: it is a draft, or was voided, deleted or canceled."""
        status = record.get("status") if self._type.family == "billing" else None
        return "undone" if status in UNDONE_STATUSES else "unfinished" if status == "draft" else "made"

    def mismatch(self, change: Change, outputs: Outputs, job: Job) -> str | None:
        """Say how the record differs from the Change. Only values that are not personal are quoted."""
        record = record_in(outputs)
        # An answer that holds only the id says nothing of the fields.
        if self._output is None or change.effect == "delete" or not record.keys() - {"id", "@type"}:
            return None
        name = f"{change.connection} shows {record.get('id', 'the record')}"
        if change.effect == "create" and self.standing(record) == "undone":
            return f"{name} as {record['status']}; to issue it again, {job.how_to_reissue}"
        if change.effect == "create" and self._tool.bound and self.standing(record) == "unfinished":
            return f"{name} {LEFT_A_DRAFT}"
        is_voiding = self._tool.bound and change.action in ("void", "undo")
        if is_voiding and record.get("status") and self.standing(record) != "undone":
            return f"{name} as {record['status']}, so it was not voided"
        differences = []
        for field, asked in self._expected(change, record).items():
            shown = record.get(field)
            # A field that the contract does not map may simply be no part of the answer.
            told = field in record or field in self._output.fields
            same = type(shown) is str and shown == asked
            if (
                told
                and not same
                and field in self._output.provides
                and self.form(field, asked) != self.form(field, shown)
            ):
                hidden = self._type.properties[field].personal
                quoted = f"`{field}` {'empty' if shown is None else shown}, not {asked}"
                differences.append(f"another `{field}` than was sent" if hidden else quoted)
        return f"{name} with {' and '.join(differences)}" if differences else None

    def form(self, field: str, value: Json) -> str:
        """The value in a form that ignores what vendors alter harmlessly, such as case, spacing and trailing zeros."""
        type_id = self._type.properties[field].type if field in self._type.properties else None
        if value is None or value is False or value in ("", []):
            return ""
        value = self._implementation.spelled_by_vendor(field, value)
        if isinstance(value, list):
            return canonical(sorted(self.form(field, each) for each in value))
        if isinstance(value, dict):
            members = {name: self.form("", each) for name, each in value.items() if name != "@type"}
            return canonical({name: each for name, each in members.items() if each})
        if field in self._type.properties and self._type.properties[field].identifier:
            return self._implementation.spellings(str(value))[0]
        declared = schema_of(self._type, field).get("type")
        is_number = declared == "number" or (isinstance(value, int | float | Decimal) and not isinstance(value, bool))
        if is_number or self._catalog.is_a(type_id, AMOUNT) or self._catalog.is_a(type_id, TIMESTAMP):
            with suppress(ValueError):
                exact = ordered(value)
                return f"{exact.normalize():f}" if isinstance(exact, Decimal) else str(int(exact.timestamp()))
        if self._catalog.is_a(type_id, PHONE):
            return re.sub(r"\D", "", str(value))
        return " ".join(unicodedata.normalize("NFC", str(value)).casefold().split())

    def _expected(self, change: Change, record: Record) -> Record:
        """The fields that the record must show.

        A new invoice or payment must come to the Change's money, before the tax that the vendor adds. Its lines are not
        compared one by one, since a vendor may show a discount as a line of its own.
        """
        if change.effect != "create" or self._type.family != "billing":
            return change.after
        expected = {name: value for name, value in change.after.items() if name != "lines"}
        money = change.money
        # A subscription's money is what all its periods commit to, and no field shows that.
        if money is None or change.type == SUBSCRIPTION:
            return expected
        net = "amount" if record.get("subtotal") is None else "subtotal"
        if "amount" in expected:
            expected[net] = expected.pop("amount")
        if money.amount and money.currency != NO_CURRENCY:
            amount = abs(money.amount) if change.type in GIVEN_BACK else money.amount
            expected = {net: f"{amount:f}", "currency": money.currency} | expected
        if net == "subtotal" and (gross := change.arguments.get("total")) is not None:
            expected["amount"] = gross
        return expected
