import pytest

from semio_runtime.model.errors import BadOutput

TYPES = """
types:
  - $id: acme.card@1
    properties:
      id: {type: string}
      owner: {$ref: core.user_ref@1}
      email: {$ref: core.email@1}
      company: {type: string}
      label: {type: string}
      boss: {$ref: crm.user@1}
      box: {type: object, properties: {id: {type: string}}}
    x_tiers: {core: [id, owner, email, company, label, boss]}
"""


def adapter(rest, ends="from: crm.lead@1, to: acme.card@1"):
    return f"{TYPES}adapters:\n  - {{{ends}, {rest}}}"


def test_with_no_transform_fields_of_the_same_name_are_carried_but_never_ids(load):
    workspace = load(adapter("anchor: email"))
    made = workspace.catalog.adapters["crm.lead@1->acme.card@1"]
    lead = {"id": "1", "owner": "2", "email": "a@example.com", "company": "Example", "phone": "5"}
    assert workspace.records.adapt(made, lead) == {"email": "a@example.com", "company": "Example"}
    with pytest.raises(BadOutput, match="has no `email`"):
        workspace.records.adapt(made, {"id": "1"})


def test_arrows_name_each_record_by_its_entity_and_replace_the_built_in_adapter(load):
    adapters = load(
        """
        adapter:
          from: crm.lead@1
          to: billing.customer@1
          anchor: email
          transform:
            - map: lead.id -> customer.external_id
            - map: join_names(lead.first_name, lead.last_name) -> customer.name
        """
    ).catalog.adapters
    reads = {name: each.reads for name, each in adapters["crm.lead@1->billing.customer@1"].transform.items()}
    assert reads == {"external_id": ("id",), "name": ("first_name", "last_name"), "email": ("email",)}


DRESSINGS = ["X", "lowercase(X)", "X | trim(@)", "[X][0]", "{a: X}.a", "company || X", "@.X", "if(X, 'a', 'b')"]


@pytest.mark.parametrize("expression", [*DRESSINGS, "values(@)[0]", "* | [0]", "map(&X, [@])[0]", "[@][?X].company"])
def test_no_expression_drops_a_mark_or_moves_an_id(refusal, expression):
    assert "cannot drop a PII mark" in refusal(adapter(f'transform: {{label: "{expression.replace("X", "email")}"}}'))
    error = refusal(adapter(f'transform: {{box: "{expression.replace("X", "id")}"}}'))
    assert "an id means something only" in error


@pytest.mark.parametrize(
    ("ends", "rest", "message"),
    [
        ("from: crm.lead@1, to: billing.customer@1", "transform: {id: id}", "an id means something only"),
        ("from: crm.lead@1, to: acme.card@1", "transform: {owner: id}", "an id means something only"),
        ("from: acme.card@1, to: crm.lead@1", "transform: {id: boss.id}", "an id means something only"),
        ("from: acme.card@1, to: crm.lead@1", "transform: {company: boss.email}", "cannot drop a PII mark"),
        ("from: acme.card@1, to: crm.lead@1", "transform: {company: to_string(boss)}", "cannot drop a PII mark"),
        ("from: crm.lead@1, to: crm.account@1", "anchor: email", "`name` is personal"),
        ("from: crm.lead_id@1, to: billing.customer_id@1", "cost: 1", "an id means something only"),
        ("from: crm.lead@1, to: billing.customer_id@1", "anchor: id", "an id means something only"),
        ("from: core.email@1, to: core.domain@1", "cost: 1", "cannot drop a PII mark"),
        ("from: crm.lead@1, to: acme.card@1", "anchor: mail", "Did you mean email?"),
        ("from: crm.lead@1, to: acme.card@1", "transform: {label: compny}", "Did you mean company?"),
        ("from: crm.lead@1, to: acme.crd@1", "proposed: true", "Did you mean acme.card@1"),
    ],
)
def test_a_wrong_adapter_is_refused_on_its_line(refusal, ends, rest, message):
    error = refusal(adapter(rest, ends))
    assert error.startswith("connectors/acme/connector.yaml:13: ")
    assert message in error


def test_an_adapter_cannot_drop_the_mark_of_a_subtype_that_it_also_takes(refusal):
    subtype = {"connectors/b/b.yaml": "{$id: acme.trader@1, x_extends: crm.lead@1, x_tiers: {pii: [company]}}"}
    assert "acme.trader@1's `company` is personal" in refusal(adapter("anchor: email"), subtype)


def test_a_proposed_adapter_is_left_out(load):
    assert "crm.lead@1->acme.card@1" not in load(adapter("transform: {id: id}, proposed: true")).catalog.adapters
