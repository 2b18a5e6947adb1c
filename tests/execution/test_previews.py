"""A preview writes nothing, and applying it writes exactly what it listed."""

from decimal import Decimal

import pytest

from semio_runtime.model.errors import Forbidden
from tests.support.audit import Audit, audit, sample_rows, seed_leads
from tests.support.workspaces import flagship, outcomes, perform

ROWS = sample_rows(5, customers=2)
ROWS[-1] |= {"currency": "EUR", "amount": "7.50"}


@pytest.fixture(autouse=True)
def leads(sandbox):
    seed_leads(sandbox, ROWS)


def test_preview_then_apply(workspace, sandbox):
    semio = workspace()
    sandbox.control.seed("stripe", "customer", [{"email": "buyer1@example.com"}])
    shown = perform(semio, "invoice_lead", rows=ROWS, preview=True)

    assert sandbox.control.requests("stripe", "POST") == []
    assert [write.goal for write in shown.preview.writes] == ["customer", *["invoice"] * 5]
    assert shown.preview.totals == {"EUR": Decimal("7.50"), "USD": Decimal("40.06")}
    assert "buyer0" not in shown.preview.model_dump_json()

    applied = perform(semio, "invoice_lead", rows=ROWS[::-1], apply=shown.preview.id)
    assert (outcomes(applied), applied.receipt.approval) == ({"done": 5}, shown.preview.id)
    assert outcomes(perform(semio, "invoice_lead", rows=ROWS, apply=shown.preview.id)) == {"already_done": 5}
    assert audit(sandbox, "stripe", ROWS) == Audit()


@pytest.mark.parametrize(
    "rows",
    [ROWS[:-1], [*ROWS, ROWS[0] | {"reference": "more"}], [*ROWS[:-1], ROWS[-1] | {"amount": "750"}]],
    ids=["fewer", "more", "changed"],
)
def test_other_rows_stop_before_any_write(workspace, sandbox, rows):
    semio = workspace()
    preview = perform(semio, "invoice_lead", rows=ROWS, preview=True).preview
    with pytest.raises(Forbidden, match="no longer those of preview"):
        perform(semio, "invoice_lead", rows=rows, apply=preview.id)
    assert sandbox.control.requests("stripe", "POST") == []


def test_an_interrupted_apply_can_be_finished(workspace, sandbox):
    semio = workspace()
    preview = perform(semio, "invoice_lead", rows=ROWS, preview=True).preview
    sandbox.control.fault("error", "stripe", "POST", "/v1/invoices", status=400, times=2)

    assert outcomes(perform(semio, "invoice_lead", rows=ROWS, apply=preview.id)) == {"done": 3, "failed": 2}
    assert outcomes(perform(semio, "invoice_lead", rows=ROWS, apply=preview.id)) == {"already_done": 3, "done": 2}


def test_an_expired_preview_writes_nothing(workspace):
    semio = workspace(policy={"approval": {"effects": ["create"], "expires_hours": 1e-9}})
    preview = perform(semio, "invoice_lead", rows=ROWS).preview
    with pytest.raises(Forbidden, match="expired"):
        perform(semio, "invoice_lead", rows=ROWS, apply=preview.id)


@pytest.mark.parametrize(
    ("approval", "needed"),
    [
        ({"effects": ["create"]}, True),
        ({"effects": ["delete"], "connections": ["salesforce"]}, False),
        ({"connections": ["stripe"]}, True),
        ({"over": {"USD": 40, "EUR": 10}}, True),
        ({"over": {"USD": 41}}, True),
        ({"over": {"USD": 41, "EUR": 10}}, False),
    ],
)
def test_policy_asks_for_approval(workspace, sandbox, approval, needed):
    semio = workspace(policy={"approval": approval})
    result = perform(semio, "invoice_lead", rows=ROWS)
    if needed:
        assert (outcomes(result), sandbox.control.requests("stripe", "POST")) == ({"held": 5}, [])
        assert result.preview.needs_approval
        result = perform(semio, "invoice_lead", rows=ROWS, apply=result.preview.id)
    assert outcomes(result) == {"done": 5}
    assert audit(sandbox, "stripe", ROWS) == Audit()


def test_a_retried_preview_cannot_put_other_writes_under_its_id(workspace):
    semio = workspace()
    seen = perform(semio, "invoice_lead", rows=ROWS[:1], preview=True, run_id="one").preview
    perform(semio, "invoice_lead", rows=ROWS, preview=True, run_id="one")
    with pytest.raises(Forbidden, match="no longer those of preview"):
        perform(semio, "invoice_lead", rows=ROWS, apply=seen.id)


def test_an_amount_that_a_preview_cannot_know_needs_approval(workspace):
    again = "  again: {create: billing.invoice@1, at: stripe, distinct: true, from: customer,\n"
    again += "          set: {amount: $invoice.amount, currency: USD}}"
    semio = workspace(jobs={"invoice_lead": flagship() + again}, policy={"approval": {"over": {"USD": 15}}})
    assert "earlier write" in perform(semio, "invoice_lead", ROWS[0]).preview.needs_approval[0]
