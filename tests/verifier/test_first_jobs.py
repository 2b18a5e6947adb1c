"""Everyday jobs in which the cheapest plan that is merely well typed would be wrong."""

import pytest

from semio_runtime.model.errors import NoPlan
from semio_runtime.model.jobs import Job
from tests.support.workspaces import flagship, ready_made

OWNER_IS_CHEAP = """
tools:
  - {tool: acme.get_seller, connector: salesforce, cost: 0, relationship: seller,
     inputs: [{name: deal, type: crm.opportunity@1, fields: [id]}], outputs: [{type: crm.contact@1}]}
  - {tool: acme.get_latest_contact, cost: 0, inputs: [], outputs: [{type: crm.contact@1}]}
"""


def tools(plan):
    return [step.tool for step in plan.steps]


def before(plan, step):
    return {earlier for name in step.follows for earlier in (name, *before(plan, plan.step(name)))}


def test_adding_quickbooks_does_not_change_the_plan(vendors):
    plans = [
        vendors(vendors=names, jobs={"invoice_lead": flagship()}).plan("invoice_lead")
        for names in (("salesforce", "stripe"), ("salesforce", "stripe", "quickbooks"))
    ]
    assert plans[0].model_dump_json() == plans[1].model_dump_json()
    assert tools(plans[0])[-2:] == ["stripe.ensure_customer", "stripe.create_invoice"]


def test_two_places_to_write_is_an_error_that_lists_both(everything):
    job = everything.job("invoice_lead").model_dump()
    job["goals"]["invoice"]["at"] = None
    with pytest.raises(NoPlan) as raised:
        everything.plan(Job.model_validate(job))
    [obstacle] = raised.value.obstacles
    assert obstacle.kind == "ambiguous"
    assert "quickbooks.create_invoice at quickbooks and stripe.create_invoice at stripe" in obstacle.cause


def test_a_guard_keeps_its_read_and_comes_before_every_write(everything):
    plan = everything.plan("invoice_qualified_lead")
    lead = plan.step(plan.goals["lead"][0].binding.step)
    assert (lead.connection, "status" in lead.gives[0].fields) == ("salesforce", True)
    assert [lead.id in before(plan, step) for step in plan.steps if step.writes] == [True, True]


def test_a_tight_budget_refuses_rather_than_drop_the_guard(everything):
    job = everything.job("invoice_qualified_lead")
    cost = everything.plan(job).cost
    tight = job.model_copy(update={"limits": job.limits.model_copy(update={"max_credits": cost - 1})})
    with pytest.raises(NoPlan, match=f"Raise it to {cost:g}") as raised:
        everything.plan(tight)
    assert [obstacle.kind for obstacle in raised.value.obstacles] == ["forbidden"]


def test_a_record_is_copied_although_have_and_want_are_one_type(everything):
    plan = everything.plan("sync_qualified")
    assert (plan.listing.tool, tools(plan)) == ("hubspot.changed_leads", ["salesforce.ensure_lead"])
    assert {"id", "status", "updated_at"} <= set(plan.listing.gives[0].fields)
    assert not {"id", "owner"} & set(plan.steps[0].inputs["lead"].fields)


def test_a_view_asks_every_connection_and_shares_reads(everything):
    plan = everything.plan("customer_360")
    assert {name: [answer.connection for answer in answers] for name, answers in plan.goals.items()} == {
        "lead": ["hubspot", "salesforce"],
        "contact": ["hubspot", "salesforce"],
        "customer": ["quickbooks", "stripe"],
        "invoices": ["quickbooks", "stripe"],
    }
    assert len(plan.steps) == 8


@pytest.mark.parametrize("job", ["erase_person", "change_email"])
def test_everything_is_found_before_anything_is_changed(everything, job):
    plan = everything.plan(job)
    reads = {step.id for step in plan.steps if not step.writes}
    writes = [step for step in plan.steps if step.writes]
    assert {step.connection for step in writes} == {"hubspot", "quickbooks", "salesforce", "stripe"}
    assert all(reads <= before(plan, step) for step in writes)


def test_the_old_email_finds_and_the_new_one_is_set(everything):
    plan = everything.plan("change_email")
    for write in (step for step in plan.steps if step.writes):
        [record] = [binding for name, binding in write.inputs.items() if name != "email"]
        assert write.inputs["email"].input == "new"
        assert [binding.input for binding in plan.step(record.step).inputs.values()] == ["old"]


def test_the_owners_email_is_the_cheapest_and_is_never_used(vendors):
    semio = vendors(connectors={"acme/connector.yaml": OWNER_IS_CHEAP})
    plan = semio.plan("invoice_won_deal")
    assert "salesforce.billing_contact" in tools(plan)
    assert not [
        tool for tool in tools(plan) if "owner" in tool or "seller" in tool or "latest" in tool or "user" in tool
    ]

    with pytest.raises(NoPlan, match="not about the job's subject"):
        semio.plan(have=["crm.opportunity_id@1"], want=["crm.contact@1"])


def test_a_write_waits_for_an_earlier_goal_that_gives_it_nothing(vendors):
    text = ready_made("invoice_won_deal").replace("$invoice.number", "Invoiced")
    plan = vendors(jobs={"invoice_won_deal": text}).plan("invoice_won_deal")
    assert plan.goals["invoice"][0].binding.step in before(plan, plan.step(plan.goals["noted"][0].binding.step))


def test_an_undo_needs_its_own_clearance(everything, vendors):
    assert tools(everything.plan("undo_invoices")) == ["stripe.undo_invoice"]
    with pytest.raises(NoPlan, match="Set `destructive: true`"):
        vendors().plan("undo_invoices")
