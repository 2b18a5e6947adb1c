import pytest

from tests.support.audit import Audit, audit

EMAIL = "a@example.com"
ROWS = [
    {"email": EMAIL, "reference": "R-1", "amount": "10.00", "currency": "USD"},
    {"email": EMAIL, "reference": "R-2", "amount": "20", "currency": "usd"},
]


def bill(control, vendor, invoices, customers=1):
    """Each invoice is its description, then the amounts of its lines."""
    if vendor == "stripe":
        id = control.seed(vendor, "customer", [{"email": EMAIL.upper()}] * customers)[0]
        records = [
            {"customer": id, "status": "open", "description": text, "lines": [{"amount": a * 100} for a in amounts]}
            for text, *amounts in invoices
        ]
    else:
        people = [{"DisplayName": str(n), "PrimaryEmailAddr": {"Address": EMAIL}} for n in range(customers)]
        id = control.seed(vendor, "customer", people)[0]
        line = {"DetailType": "SalesItemLineDetail", "SalesItemLineDetail": {}}
        records = [
            {"CustomerRef": {"value": id}, "PrivateNote": text, "Line": [line | {"Amount": a} for a in amounts]}
            for text, *amounts in invoices
        ]
    control.seed(vendor, "invoice", records)
    return id


@pytest.mark.parametrize("vendor", ["stripe", "quickbooks"])
@pytest.mark.parametrize(
    ("invoices", "customers", "expected"),
    [
        ([("", 20), ("Order R-1", 10)], 1, Audit()),
        ([("", 10), ("", 20)], 3, Audit(duplicate_customers=2)),
        ([("", 10), ("", 20), ("", 20)], 1, Audit(duplicate_invoices=1)),
        ([("", 10), ("", 10)], 1, Audit(duplicate_invoices=1, missing_rows=1)),
        ([("R-1", 10), ("R-1", 20)], 1, Audit(duplicate_invoices=1, missing_rows=1)),
        ([("R-1", 20), ("R-2", 10)], 1, Audit(wrong_totals=2)),
        ([("", 10), ("", 20, 20)], 1, Audit(duplicate_lines=1, wrong_totals=1)),
        ([], 1, Audit(missing_rows=2)),
    ],
)
def test_each_kind_of_damage_is_counted(control, vendor, invoices, customers, expected):
    bill(control, vendor, invoices, customers)
    result = audit(control, vendor, ROWS)
    assert (result, result.clean) == (expected, expected == Audit())


def test_drafts_pending_items_and_strangers_are_not_overlooked(sandbox, control):
    customer = bill(control, "stripe", [("R-1", 10)])
    [stranger] = control.seed("stripe", "customer", [{"email": "b@example.com"}])
    control.seed("stripe", "invoice", [{"customer": customer, "lines": [{"amount": 2000}]}, {"customer": stranger}])
    control.seed("stripe", "invoiceitem", [{"customer": customer, "amount": 2000}])
    assert audit(sandbox, "stripe", ROWS) == Audit(duplicate_invoices=1, duplicate_lines=1, missing_rows=1)


def test_rows_that_share_a_reference_are_one_invoice(control):
    bill(control, "stripe", [("", 10, 20)])
    assert audit(control, "stripe", [row | {"reference": "R"} for row in ROWS]) == Audit()
