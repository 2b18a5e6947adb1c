import re

import pytest

from semio_runtime.model.errors import InputError, NoPlan
from semio_runtime.model.jobs import Job

RIVALS = """
types: [{$id: acme.score@1, type: integer}]
tools:
  - {tool: acme.find_lead, cost: 1, latency_ms: 300, inputs: [{type: core.email@1}], outputs: [{type: crm.lead@1}]}
  - {tool: acme.get_fast, cost: 4, latency_ms: 20, inputs: [{type: core.email@1}], outputs: [{type: crm.lead@1}]}
  - {tool: acme.get_score, cost: 1, inputs: [{name: id, type: crm.lead_id@1}], outputs: [{type: acme.score@1}]}
"""


def test_the_derivation_says_what_supplies_each_input_and_why(everything):
    explanation = everything.explain(everything.plan("invoice_qualified_lead"))
    steps = {each.step: each for each in explanation.steps}
    assert [(goal.name, goal.step) for goal in explanation.goals][-1] == ("invoice", "create_invoice")
    assert steps["find_lead"].why == "Chosen because the goal `lead` wants crm.lead@1 with `status` for its guard."
    assert steps["lead_to_customer"].why.startswith("Inserted because ensure_customer can use billing.customer@1")
    assert [(each.source, each.type) for each in steps["ensure_customer"].supplies] == [
        ("email of find_lead", "core.email@1"),
        ("lead_to_customer", "billing.customer@1"),
    ]
    assert explanation.alternatives[1].condition.endswith("so that `customer` goes without its `customer`")


def test_every_ready_made_job_can_be_explained_and_drawn(everything):
    for name in everything.workspace.jobs:
        plan = everything.plan(name)
        assert [each.step for each in everything.explain(plan).steps] == [step.id for step in plan.steps]
        assert all(step.id in everything.mermaid(plan) for step in plan.steps)


def test_alternatives_have_their_figures(contracts):
    semio = contracts(RIVALS)
    explanation = semio.explain(semio.plan(have=["core.email@1"], want=["acme.score@1"]))
    assert [(each.condition, each.tools, each.cost, each.latency_ms) for each in explanation.alternatives] == [
        ("without acme.find_lead", ("acme.get_fast", "acme.get_score"), 5, 20),
        ("without acme.get_score", None, None, None),
        ("least latency", ("acme.get_fast", "acme.get_score"), 5, 20),
    ]


def test_mermaid_has_an_arrow_for_each_binding(contracts):
    semio = contracts(RIVALS)
    assert semio.mermaid(semio.plan(have=["core.email@1"], want=["acme.score@1"])).splitlines() == [
        "flowchart TD",
        '    i0(["email<br>core.email@1"])',
        '    s0["find_lead<br>read at acme"]',
        '    i0 -->|"email"| s0',
        '    s1["get_score<br>read at acme"]',
        '    s0 -->|"id"| s1',
        '    g0(["score<br>acme.score@1"])',
        "    s1 --> g0",
    ]


@pytest.mark.parametrize("name", ['"]) --> x\nclick x "y"', "<b>`*a*`</b>", "%%{init}%% #35; _a_ 1. a@example.com"])
def test_a_users_text_stays_text_in_mermaid(contracts, name):
    semio = contracts(RIVALS)
    plan = semio.planner.plan(
        Job.model_validate({"inputs": {"a": "core.email@1"}, "goals": {name: {"get": "crm.lead@1"}}})
    )
    label = re.search(r'g0\(\["((?:[\w .]|#\d+;)*)<br>crm\.lead@1"\]\)\n', semio.mermaid(plan))[1]
    assert re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label) == name


def test_tools_are_found_by_type_or_family(everything):
    def names(**pattern):
        return {offer.name for offer in everything.tools(**pattern)}

    assert names(gives="crm.lead@1") == names(gives="crm.lead") < names(gives="crm.*")
    assert {"salesforce.find_lead", "hubspot.list_leads"} <= names(gives="crm.lead@1")
    assert names(takes="crm.lead@1", gives="billing.*") == {"crm.lead@1->billing.customer@1"}
    with pytest.raises(InputError, match=r"Did you mean crm\.\*"):
        everything.tools(gives="cmr.*")


def test_what_is_reachable_is_exactly_what_can_be_wanted(vendors):
    semio = vendors(policy={"connections": {"stripe": {"clear": ["email"]}, "hubspot": {"clear": ["email"]}}})
    reached = {reach.type: reach.connections for reach in semio.reachable(["core.email@1"])}
    assert (reached["crm.lead@1"], reached["billing.invoice.list@1"]) == (("hubspot",), ("stripe",))
    for name, known in semio.workspace.catalog.types.items():
        if known.properties:
            try:
                planned = bool(semio.plan(have=["core.email@1"], want=[name]))
            except NoPlan:
                planned = False
            assert planned == (name in reached), name
