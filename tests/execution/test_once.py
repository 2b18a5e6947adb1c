"""Writes happen once. Every verdict is what reached the vendor."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from semio_runtime import Semio
from semio_runtime.model.errors import Forbidden, InputError, SetupError
from tests.support.audit import Audit, audit, sample_rows, seed_leads
from tests.support.workspaces import (
    add_leads,
    cancel_at_first_fault,
    flagship,
    invoice_inputs,
    outcomes,
    perform,
    ready_made,
)

WRITES = [
    ("stripe", "/v1/customers"),
    ("stripe", "/v1/invoices"),
    ("stripe", "*/add_lines"),
    ("stripe", "*/finalize"),
    ("quickbooks", "*/customer"),
    ("quickbooks", "*/invoice"),
]
ROW = invoice_inputs()
TWO_DAYS = 2 * 86_400


@pytest.fixture
def billing(workspace, sandbox):
    add_leads(sandbox, ROW["email"])
    return lambda vendor="stripe", **options: workspace(jobs={"invoice_lead": flagship(vendor)}, **options)


def without_ledger(semio):
    semio.store.close()
    shutil.rmtree(semio.workspace.root / ".semio")
    return Semio.open(semio.workspace.root)


@pytest.mark.parametrize("vendor", ["stripe", "quickbooks"])
def test_a_second_run_makes_no_call(billing, sandbox, vendor):
    semio = billing(vendor)
    first = perform(semio, "invoice_lead", ROW)
    sandbox.control.clear_requests()
    second = perform(
        Semio.open(semio.workspace.root), "invoice_lead", ROW | {"amount": "1200", "email": "LEAD@example.com"}
    )

    assert (outcomes(first), outcomes(second)) == ({"done": 1}, {"already_done": 1})
    assert second.rows[0].records["invoice"]["id"] == first.rows[0].records["invoice"]["id"]
    assert (sandbox.control.requests(), second.receipt.actual) == ([], 0)
    assert audit(sandbox, vendor, [ROW]) == Audit()


@pytest.mark.parametrize("fault", ["lose_answer", "drop_request", "error", "error_after"])
@pytest.mark.parametrize(("vendor", "path"), WRITES)
def test_one_fault_at_any_write_is_ridden_out(billing, sandbox, vendor, path, fault):
    sandbox.control.fault(fault, vendor, "POST", path, status=500)
    result = perform(billing(vendor), "invoice_lead", ROW)

    assert sandbox.control.counts(vendor).faults == 1
    assert outcomes(result) == {"done": 1}
    assert audit(sandbox, vendor, [ROW]) == Audit()


@pytest.mark.parametrize(("vendor", "path"), WRITES)
def test_an_unknown_write_is_found_after_the_vendor_forgot_its_key(billing, sandbox, vendor, path):
    semio = billing(vendor)
    sandbox.control.fault("delay_after", vendor, "POST", path)
    assert outcomes(cancel_at_first_fault(semio.prepare("invoice_lead", ROW), sandbox)) == {"unknown": 1}
    assert [case.key for case in semio.cases()] == ["INV-1"]

    sandbox.control.clear_faults()
    sandbox.control.advance(TWO_DAYS)
    assert perform(semio, "invoice_lead", ROW).ok
    assert audit(sandbox, vendor, [ROW]) == Audit()
    assert semio.cases() == []


@pytest.mark.parametrize("vendor", ["stripe", "quickbooks"])
def test_a_deleted_ledger_bills_nobody_again(billing, sandbox, vendor):
    semio = billing(vendor)
    perform(semio, "invoice_lead", ROW)
    sandbox.control.advance(TWO_DAYS)

    semio = without_ledger(semio)
    assert outcomes(perform(semio, "invoice_lead", ROW | {"amount": "5"})) == {"held": 1}
    assert outcomes(perform(semio, "invoice_lead", ROW)) == {"already_done": 1}
    assert audit(sandbox, vendor, [ROW]) == Audit()


@pytest.mark.parametrize("vendor", ["stripe", "quickbooks"])
def test_a_deleted_ledger_does_not_bill_another_customer_under_the_same_key(billing, sandbox, vendor):
    semio = billing(vendor)
    add_leads(sandbox, "known@example.com", LastName="Known")
    add_leads(sandbox, "new@example.com", LastName="New")
    known = invoice_inputs("known@example.com", "INV-2")
    perform(semio, "invoice_lead", rows=[ROW, known])
    sandbox.control.advance(TWO_DAYS)

    semio = without_ledger(semio)
    moved = [ROW | {"email": known["email"]}, known | {"email": "new@example.com"}]
    assert outcomes(perform(semio, "invoice_lead", rows=moved)) == {"held": 2}
    assert audit(sandbox, vendor, [ROW, known]) == Audit()

    semio.resolve("INV-2", "retry")
    assert outcomes(perform(semio, "invoice_lead", rows=moved)) == {"held": 2}
    assert audit(sandbox, vendor, [ROW, known]) == Audit()


def test_a_missing_key_refuses_the_run(billing):
    semio = billing()
    perform(semio, "invoice_lead", ROW)
    (semio.workspace.root / ".semio" / "key").unlink()
    with pytest.raises(SetupError, match="key"):
        perform(Semio.open(semio.workspace.root), "invoice_lead", ROW)


@pytest.mark.parametrize("vendor", ["stripe", "quickbooks"])
def test_two_runs_at_once_share_the_work(billing, sandbox, vendor):
    rows = sample_rows(60, customers=7)
    seed_leads(sandbox, rows)
    root = billing(vendor).workspace.root
    with ThreadPoolExecutor(2) as pool:
        results = list(
            pool.map(lambda order: perform(Semio.open(root), "invoice_lead", rows=order), [rows, rows[::-1]])
        )

    assert all(result.ok for result in results)
    assert audit(sandbox, vendor, rows) == Audit()


def test_other_inputs_under_one_key_are_held_before_any_write(billing, sandbox):
    semio = billing()
    add_leads(sandbox, "other@example.com")
    result = perform(semio, "invoice_lead", rows=[ROW, ROW, ROW | {"email": "other@example.com"}])
    later = perform(semio, "invoice_lead", ROW | {"amount": "1200.01"})

    assert [row.outcome for row in result.rows] == ["done", "already_done", "held"]
    assert "other inputs" in later.rows[0].reason
    assert len(sandbox.control.records("stripe", "customer")) == 1
    assert audit(sandbox, "stripe", [ROW]) == Audit()


def test_moving_the_job_to_another_vendor_bills_nothing_again(billing, sandbox):
    perform(billing("stripe"), "invoice_lead", ROW)
    result = perform(billing("quickbooks"), "invoice_lead", ROW)

    assert "another account" in result.rows[0].reason
    assert sandbox.control.requests("quickbooks", "POST") == []


def test_a_trial_in_the_sandbox_marks_no_live_row_done(billing, sandbox):
    perform(billing(), "invoice_lead", ROW)
    sandbox.control.reset()
    add_leads(sandbox, ROW["email"])
    live = billing(connections={"stripe": {"environment": "live"}})
    assert outcomes(perform(live, "invoice_lead", ROW)) == {"done": 1}


def test_a_key_input_that_feeds_the_write_can_be_renamed(workspace, sandbox):
    add_leads(sandbox, ROW["email"])
    job = re.sub(r"  description: .*\n", "", flagship().replace("$description", "$reference"))
    row = {name: value for name, value in ROW.items() if name != "description"}
    assert outcomes(perform(workspace(jobs={"invoice_lead": job}), "invoice_lead", row)) == {"done": 1}

    semio = workspace(jobs={"invoice_lead": re.sub(r"(?<!core.)reference", "order", job)})
    row["order"] = row.pop("reference")
    assert outcomes(perform(semio, "invoice_lead", row)) == {"already_done": 1}
    assert outcomes(perform(semio, "invoice_lead", row | {"amount": "7"})) == {"held": 1}


def test_a_renamed_job_does_not_issue_again_what_was_undone(workspace, sandbox):
    add_leads(sandbox, ROW["email"])
    renamed = flagship().replace("id: invoice_lead", "id: renamed")
    semio = workspace(jobs={"renamed": renamed}, policy={"destructive": True})
    perform(semio, "undo_invoices", {"receipt": perform(semio, "invoice_lead", ROW).receipt.id})

    reason = perform(semio, "renamed", ROW).rows[0].reason
    assert reason.endswith(f"was undone; to issue it again, {semio.workspace.job('renamed').how_to_reissue}")
    assert outcomes(perform(semio, "renamed", ROW | {"amount": "7"})) == {"done": 1}
    assert [invoice["status"] for invoice in sandbox.control.records("stripe", "invoice")] == ["void", "open"]


def test_a_renamed_job_bills_nothing_again_unless_it_is_distinct(workspace, sandbox):
    add_leads(sandbox, ROW["email"])
    renamed = flagship().replace("id: invoice_lead", "id: renamed")
    distinct = flagship().replace("id: invoice_lead", "id: extra").replace("{create:", "{distinct: true, create:")
    semio = workspace(jobs={"renamed": renamed, "extra": distinct})

    runs = [("invoice_lead", ROW), ("renamed", ROW | {"amount": "7"}), ("renamed", ROW), ("extra", ROW)]
    assert [perform(semio, *run).rows[0].outcome for run in runs] == ["done", "held", "already_done", "done"]
    assert len(sandbox.control.records("stripe", "invoice")) == 2


@pytest.mark.parametrize(
    ("vendor", "path", "wrong"), [(*WRITES[1], "amount"), (*WRITES[2], "description"), (*WRITES[5], "amount")]
)
def test_a_refusal_lets_corrected_data_through(billing, sandbox, vendor, path, wrong):
    semio = billing(vendor)
    sandbox.control.fault("error", vendor, "POST", path, status=403)
    assert outcomes(perform(semio, "invoice_lead", ROW | {wrong: "7"})) == {"failed": 1}
    assert outcomes(perform(semio, "invoice_lead", ROW)) == {"done": 1}
    assert audit(sandbox, vendor, [ROW]) == Audit()


def test_one_customer_for_an_email_in_two_spellings(workspace, sandbox):
    """Stripe's list minds case, and its search lags."""
    semio = workspace()
    for period, email in enumerate(["Mixed@Example.com", "mixed@example.com"]):
        row = {"email": email, "currency": "USD", "contract": "C", "period": str(period), "amount": "5"}
        assert perform(semio, "month_end_invoices", rows=[row]).ok
    assert len(sandbox.control.records("stripe", "customer")) == 1


NOTES = {
    "notes/connector.yaml": """
connector: {auth: {kind: bearer}}
types: [{$id: notes.note@1, type: object, properties: {id: {type: string}}, required: [id], x_keys: [id]}]
tools:
  - tool: notes.create_note
    inputs: [{name: text, type: core.text@1}]
    outputs: [{type: notes.note@1}]
    request: {method: POST, path: /v1/customers, encoding: form, body: {name: "{text}"}}
"""
}
NOTE_JOB = """
id: note
inputs: {text: core.text@1, reference: core.text@1}
key: [reference]
goals: {note: {create: notes.note@1, at: notes, set: {text: $text}}}
"""


@pytest.mark.parametrize(("decision", "outcome", "made"), [("done", "already_done", 1), ("retry", "done", 2)])
def test_a_write_with_no_safe_repeat_waits_for_a_person(workspace, sandbox, decision, outcome, made):
    connection = {"connector": "notes", "base_url": f"{sandbox.url}/stripe", "token": {"value": "sandbox"}}
    semio = workspace(connectors=NOTES, jobs={"note": NOTE_JOB}, connections={"notes": connection})
    inputs = {"text": "hello", "reference": "N-1"}
    sandbox.control.fault("lose_answer", "stripe", "POST")

    assert [perform(semio, "note", inputs).rows[0].outcome for _ in range(2)] == ["unknown", "unknown"]
    assert len(sandbox.control.requests("stripe", "POST")) == 1

    semio.resolve("N-1", decision)
    assert outcomes(perform(semio, "note", inputs)) == {outcome: 1}
    assert len(sandbox.control.records("stripe", "customer")) == made


def test_a_person_picks_among_several_matches(billing, sandbox):
    semio = billing()
    (second,) = add_leads(sandbox, ROW["email"], LastName="Second")
    held = perform(semio, "invoice_lead", ROW)
    assert second in held.rows[0].reason
    assert sandbox.control.requests("stripe", "POST") == []

    semio.resolve(semio.cases()[0].id, "pick", record=second)
    assert outcomes(perform(semio, "invoice_lead", ROW)) == {"done": 1}
    assert sandbox.control.records("stripe", "customer")[0]["name"] == "Sample Second"
    with pytest.raises(InputError, match="No held or unknown row"):
        semio.resolve("INV-1", "done")


def test_key_run_creates_once_a_run_and_not_on_its_retry(workspace, sandbox):
    add_leads(sandbox, ROW["email"])
    job = re.sub(r"  reference: .*\n", "", flagship().replace("key: [reference]", "key: run"))
    semio = workspace(jobs={"invoice_lead": job})
    inputs = {name: value for name, value in ROW.items() if name != "reference"}

    assert [perform(semio, "invoice_lead", inputs, run_id=run).rows[0].outcome for run in "aab"] == [
        "done",
        "already_done",
        "done",
    ]
    assert len(sandbox.control.records("stripe", "invoice")) == 2


@pytest.mark.parametrize("key", ["[email, contract, period, revision]", "[contract, revision]"])
def test_a_key_that_gains_or_loses_a_part_is_refused_once_the_job_has_written(workspace, sandbox, key):
    rows = [{"email": "a@example.com", "currency": "USD", "contract": "C", "period": "2027-03", "amount": "5"}]
    first = ready_made("month_end_invoices")
    reshaped = first.replace("[contract, period, revision]", key).replace("$lines,", "$lines, description: $period,")
    assert perform(workspace(jobs={"month_end_invoices": reshaped}), "month_end_invoices", rows=rows, preview=True).ok
    assert perform(workspace(), "month_end_invoices", rows=rows).ok

    with pytest.raises(Forbidden, match=r"has written under the key \[contract, period\]"):
        perform(workspace(jobs={"month_end_invoices": reshaped}), "month_end_invoices", rows=rows)
    assert len(sandbox.control.records("stripe", "invoice")) == 1
