"""The two walkthroughs of the Semio paper, from contracts in its spelling."""

import pytest
import yaml

from semio_runtime.model.errors import NoPlan
from semio_runtime.model.jobs import Job

LEAD_TO_INVOICE = """
tool: salesforce.get_lead
inputs: [{name: email, type: core.email@1, required: true}]
outputs: [{type: crm.lead@1, mode: one}]
provides_keys: [id, email]
requires_keys: [email]
jmespath_selector: "records[0]"
---
from: crm.lead@1
to: billing.customer@1
anchor: email
transform:
  - map: lead.email -> customer.email
  - map: lead.id -> customer.external_id
---
tool: stripe.create_invoice
inputs: [{name: customer, type: billing.customer@1, required: true}]
outputs: [{type: billing.invoice@1}]
"""

VERSIONED_NAMES = """
tool: salesforce@1/get_lead@1
outputs: [{type: crm.lead@1, keys: [id, email]}]
---
adapter: {from: crm.lead@1, to: billing.customer@1, anchor: email, confidence: 0.9, cost: 1.0}
---
tool: quickbooks@1/create_invoice@1
inputs: [{name: customer, type: billing.customer@1, required: true}]
outputs: [{type: billing.invoice@1}]
"""

STATUS = """
types:
  - {$id: acme.verdict@1, type: boolean}
tools:
  - tool: acme.get_lead
    inputs: [{name: email, type: core.email@1, required: true}]
    outputs: [{type: crm.lead@1, mode: one}]
    provides_keys: [id, email]
    supports_select: true
    select_fields: [id, email]
  - tool: acme.get_lead_details
    inputs: [{name: lead, type: crm.lead@1, required: true}]
    outputs: [{type: crm.lead@1, mode: one}]
    requires_keys: [id]
    supports_select: true
    select_fields: [id, email, status, owner]
  - tool: acme.check_lead_status
    inputs: [{name: lead, type: crm.lead@1, required: true, fields: [status]}]
    outputs: [{type: acme.verdict@1}]
"""


@pytest.mark.parametrize(
    ("text", "lookup", "write"),
    [
        (LEAD_TO_INVOICE, "salesforce.get_lead", "stripe.create_invoice"),
        (VERSIONED_NAMES, "salesforce@1/get_lead@1", "quickbooks@1/create_invoice@1"),
    ],
    ids=["paper", "guide"],
)
def test_an_email_becomes_an_invoice_once_the_write_is_named(contracts, text, lookup, write):
    semio = contracts(text)
    with pytest.raises(NoPlan) as raised:
        semio.plan(have=["core.email@1"], want=["billing.invoice@1"])
    obstacle = raised.value.obstacles[0]
    assert obstacle.kind == "needs_write"
    assert write in obstacle.cause

    plan = semio.plan(Job.model_validate(yaml.safe_load(obstacle.fix.partition("\n")[2])))
    assert [step.tool for step in plan.steps] == [lookup, "crm.lead@1->billing.customer@1", write]
    assert [step.gives[0].type for step in plan.steps] == ["crm.lead@1", "billing.customer@1", "billing.invoice@1"]


def test_a_lookup_is_inserted_for_status(contracts):
    semio = contracts(STATUS)
    plan = semio.plan(have=["core.email@1"], want=["acme.verdict@1"])
    assert [step.tool for step in plan.steps] == ["acme.get_lead", "acme.get_lead_details", "acme.check_lead_status"]
    assert plan.steps[0].gives[0].fields == ("email", "id")
    assert "status" in plan.steps[1].gives[0].fields
    assert semio.explain(plan).steps[1].why == (
        "Inserted to add `status`, which get_lead lacks: check_lead_status needs crm.lead@1 with `status`."
    )


def test_no_lookup_is_inserted_where_nothing_needs_the_field(contracts):
    plan = contracts(STATUS).plan(have=["core.email@1"], want=["crm.lead@1"])
    assert [step.tool for step in plan.steps] == ["acme.get_lead"]
