import pytest

SETTINGS = "connections: {us: {connector: salesforce}, eu: {connector: salesforce}, hubspot: {}}"
OVERLAYS = """
overlays:
  - connector: salesforce
    type: crm.lead@1
    fields: {score: {vendor: Score__c, type: integer, tier: useful, writable: true}}
    values: {status: {Hot: qualified}}
  - {connection: eu, type: crm.lead@1, fields: {vat: {vendor: VAT__c, writable: true}},
     values: {status: {Hot: working}}}
"""
LEAD = {"Id": "1", "Email": "a@example.com", "Status": "Hot", "Score__c": 9, "VAT__c": "X1"}


def test_custom_fields_and_values_reach_the_type_the_reads_and_the_writes(load):
    workspace = load(OVERLAYS, settings=SETTINGS)
    catalog = workspace.catalog
    fields = catalog.types["crm.lead@1"].properties
    assert (fields["score"].personal, fields["vat"].personal) == (False, True)
    us, eu = (catalog.tool_at("salesforce.ensure_lead", name) for name in ("us", "eu"))
    read = [workspace.records.lifter(tool, 0, ["status", "score", "vat"])(LEAD) for tool in (us, eu)]
    assert read == [
        {"status": "qualified", "score": 9, "@type": "Lead"},
        {"status": "working", "score": 9, "vat": "X1", "@type": "Lead"},
    ]
    assert (us.writes["score"], "vat" in us.writes, eu.writes["vat"]) == ("Score__c", False, "VAT__c")
    assert workspace.records.to_vendor(us, "status", "qualified") == "Hot"
    assert "vat" in catalog.tools["salesforce.ensure_lead"].outputs[0].provides
    others = [tool for tool in catalog.tools.values() if tool.connector != "salesforce"]
    assert not any("score" in output.provides for tool in others for output in tool.outputs)


def test_a_field_is_found_where_the_connector_keeps_its_fields(load):
    catalog = load("overlays: [{connector: hubspot, type: crm.lead@1, fields: {score: my_score}}]").catalog
    assert catalog.tools["hubspot.ensure_lead"].outputs[0].fields["score"] == "properties.my_score"


def test_a_job_cannot_set_another_connections_field(refusal):
    job = "goals: {lead: {update: crm.lead@1, at: us, set: {vat: X1}}}"
    assert "`vat` is not something that" in refusal(OVERLAYS, settings=SETTINGS, job=job)


@pytest.mark.parametrize(
    ("overlay", "message"),
    [
        ("connector: salesforse, type: crm.lead@1", "Did you mean salesforce?"),
        ("connection: asia, type: crm.lead@1", "not a connection"),
        ("connector: stripe, type: crm.lead@1", "no tool of stripe gives"),
        ("connector: hubspot, type: crm.lead@1, values: {status: {A: hot}}", "Use one of: new"),
        ("connector: hubspot, type: crm.lead@1, fields: {email: {vendor: e, tier: core}}", "already has `email`"),
    ],
)
def test_a_wrong_overlay_is_refused(refusal, overlay, message):
    assert message in refusal(f"overlays: [{{{overlay}}}]")
