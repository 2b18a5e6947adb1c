import pytest

ANSWER = {"records": [{"Id": "1", "Email": "a@example.com", "Status": "New"}, {"Id": "2", "Email": "b@example.com"}]}


def test_a_bare_contract_with_a_versioned_name_looks_its_record_up_by_key(load):
    tool = load("tool: crm@1/get_lead@1\noutputs:\n  - {type: crm.lead@1, keys: [id, email]}").catalog.tools[
        "crm@1/get_lead@1"
    ]
    assert (tool.connector, tool.effect, tool.outputs[0].provides) == ("crm", "read", ("id", "email"))
    assert [(each.name, each.type) for each in tool.inputs] == [("email", "core.email@1")]


def test_keys_selection_and_selector_may_stand_beside_the_outputs(load):
    tools = load(
        """
        tool: acme.query_accounts
        inputs: [{name: email, type: core.email@1, required: true}]
        outputs: [{type: crm.account@1, mode: one}]
        provides_keys: [id, email, external_id]
        requires_keys: [email]
        supports_select: true
        select_fields: [name, company, status]
        jmespath_selector: "records[0]"
        ---
        {tool: acme.find_account, out: crm.account@1, keys: [email]}
        """
    ).catalog.tools
    [output] = tools["acme.query_accounts"].outputs
    assert set(output.provides) == {"id", "email", "external_id", "name", "company", "status"}
    assert output.selector == "records[0]"
    assert tools["acme.find_account"].outputs[0].provides == ("email", "id")


@pytest.mark.parametrize(
    "selector", ["", "jmespath_selector: records[0]", "jmespath_selector: records", "jmespath_selector: '@'"]
)
def test_mappings_from_the_first_record_still_count_every_match(load, selector):
    workspace = load(
        f"""
        tool: acme.get_lead
        {selector}
        outputs:
          - type: crm.lead@1
            fields:
              id: records[0].Id
              email: lowercase(records[0].Email)
              status: records[0].Status | lowercase(@)
        """
    )
    assert workspace.records.extract(workspace.catalog.tools["acme.get_lead"], 0, ANSWER) == [
        {"id": "1", "email": "a@example.com", "status": "new"},
        {"id": "2", "email": "b@example.com"},
    ]


def test_what_a_record_input_needs_and_uses(load):
    tools = load(
        """
        tools:
          - {tool: acme.get_details, inputs: [{type: crm.lead@1}], requires_keys: [id], outputs: [{type: crm.lead@1}]}
          - tool: acme.find_twin
            inputs: [{name: lead, type: crm.lead@1, uses: [phone]}]
            request: {path: /people, query: {email: "{lead.email}", phone: "{lead.phone}"}}
            outputs: [{type: crm.contact.list@1}]
          - tool: acme.add_note
            inputs: [{name: lead, type: crm.lead@1}]
            request: {method: POST, path: "/leads/{lead.id}", body: {to: "{lead.email}", text: "Hi {lead.name}"}}
          - {tool: acme.frobnicate, inputs: [{name: lead, type: crm.lead@1}]}
        """
    ).catalog.tools
    details, twin, note, unknown = (tools[f"acme.{n}"] for n in ("get_details", "find_twin", "add_note", "frobnicate"))
    assert (details.enriches, details.inputs[0].fields) == ("lead", ("id",))
    assert (twin.inputs[0].fields, twin.inputs[0].uses) == (("email",), ("phone",))
    assert (twin.outputs[0].type, twin.outputs[0].mode) == ("crm.contact@1", "many")
    assert (note.effect, note.inputs[0].fields, note.inputs[0].uses) == ("create", ("id", "name"), ("email",))
    assert unknown.effect != "read"
    assert unknown.inputs[0].uses == details.outputs[0].provides


def test_a_tools_connector_is_its_folders_block_then_its_prefix_then_its_folder(load):
    catalog = load(
        "connector: {name: helpdesk}",
        files={
            "connectors/acme/more.yml": "tool: other.get_a",
            "connectors/misc/b.json": '{"tools": [{"tool": "other.get_b"}, {"tool": "get_c"}]}',
        },
    ).catalog
    assert [catalog.tools[name].connector for name in ("other.get_a", "other.get_b", "get_c")] == [
        "helpdesk",
        "other",
        "misc",
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("latency: 3", "Did you mean latency_ms?"),
        ("effect: raed", "Did you mean read?"),
        ("cost: -1", "greater than or equal to 0"),
        ("inputs: [{name: a, type: core.email@1, requird: false}]", "Did you mean required?"),
        ("inputs: [{name: a}]", "`type` is missing"),
        ("inputs: [{type: core.email@1}, {type: core.email@1}]", "same name"),
        ("inputs: [{type: crm.lead@1, fields: [emial]}]", "Did you mean email?"),
        ("outputs: [{type: crm.lead@2}]", "Did you mean crm.lead@1?"),
        ("outputs: [{type: crm.lead@1, fields: {emial: Email}}]", "Did you mean email?"),
        ("outputs: [{type: crm.lead@1, fields: {email: 'lowercas(E)'}}]", "Did you mean lowercase"),
        ("outputs: [{type: crm.lead@1, fields: {email: 'trim(a, b)'}}]", "takes 1 argument, not 2"),
        ("outputs: [{type: crm.lead@1, selector: 'a[['}]", "not valid JMESPath"),
        ("outputs: [{type: crm.lead@1, fields: {id: 'r[0].Id', name: owner}}]", "could not be counted"),
        ("outputs: [{type: crm.lead@1, values: {status: {Hot: qualifed}}}]", "Did you mean qualified"),
        ("request: {path: '/a/{nothing}'}", "`nothing` is not an input"),
        ("request: {path: /a, paging: {kind: url, next: 'a..b'}}", "not valid JMESPath"),
        ("requires_keys: [email]", "`email` is not a key that an input"),
        ("provides_keys: [id]", "the tool has none"),
        ("action: void", "belongs on a write"),
        ("function: missing.py:run", "there is no file missing.py"),
        ("description: {a: b}", "put it in quotes"),
    ],
)
def test_a_wrong_contract_is_refused_on_its_line(refusal, line, message):
    error = refusal(f"tools:\n  - tool: acme.get_thing\n    {line}")
    assert error.startswith("connectors/acme/connector.yaml:3: ")
    assert message in error


def test_a_misspelt_section_is_refused(refusal):
    assert "Did you mean adapters?" in refusal("adaptors: []")
