"""`semio plan` and `semio tools`."""

import pytest

from semio_runtime import Plan, Semio

CONTRACTS = """
types:
  - {$id: acme.ticket@1, type: object, properties: {id: {type: string}}, required: [id], x_keys: [id]}
x-finds: &finds {effect: read, inputs: [{name: email, type: core.email@1}], outputs: [{type: acme.ticket@1}]}
tools:
  - {<<: *finds, tool: acme.find_cheaply, cost: 0.1, latency_ms: 900}
  - {<<: *finds, tool: acme.find_quickly, cost: 5, latency_ms: 10}
  - {<<: *finds, tool: acme.find_badly, cost: 6, latency_ms: 950}
"""
TICKET = ("--have", "core.email@1", "--want", "acme.ticket@1")


@pytest.fixture
def contracts(tmp_path, monkeypatch):
    (tmp_path / "connectors").mkdir()
    (tmp_path / "connectors" / "acme.yaml").write_text(CONTRACTS)
    monkeypatch.chdir(tmp_path)


def test_the_json_is_the_plan(semio, here):
    assert Plan.model_validate(semio("plan", "invoice_lead", "--json").json) == Semio.open().plan("invoice_lead")


def test_the_plan_lists_its_steps_in_order_and_calls_no_vendor(semio, here, sandbox):
    steps = Semio.open().plan("invoice_lead").steps
    out = semio("plan", "invoice_lead").out
    assert [line.split()[0] for line in out.splitlines()[2 : 2 + len(steps)]] == [step.id for step in steps]
    assert f"Estimate: {sum(step.cost for step in steps):g} credits" in out
    assert sandbox.control.counts().requests == 0


@pytest.mark.parametrize(("prefer", "tools"), [("cost", ["cheaply", "quickly"]), ("latency", ["quickly", "cheaply"])])
def test_prefer_picks_the_plan_and_orders_the_frontier(semio, contracts, prefer, tools):
    tools = [f"acme.find_{name}" for name in tools]
    assert semio("plan", *TICKET, "--prefer", prefer, "--json").json["steps"][0]["tool"] == tools[0]
    frontier = semio("plan", *TICKET, "--prefer", prefer, "--all", "--json").json
    assert [plan["steps"][0]["tool"] for plan in frontier] == tools
    assert [
        line.split()[-1] for line in semio("plan", *TICKET, "--prefer", prefer, "--all").out.splitlines()[2:]
    ] == tools


def test_explain_gives_each_steps_reason_once(semio, here):
    explanation = semio("plan", "invoice_lead", "--explain", "--json").json["explanation"]
    tree = semio("plan", "invoice_lead", "--explain").out
    assert [tree.count(step["why"]) for step in explanation["steps"]] == [1] * 4
    assert "└──" in tree


def test_explain_prices_the_alternative(semio, contracts):
    alternatives = semio("plan", *TICKET, "--explain").out.partition("Alternatives")[2]
    assert "without acme.find_cheaply: 5 credits, 10 ms, 0% risk acme.find_quickly" in " ".join(alternatives.split())


def test_mermaid_prints_only_the_diagram(semio, here):
    opened = Semio.open()
    assert semio("plan", "invoice_lead", "--mermaid").out.strip() == opened.mermaid(opened.plan("invoice_lead")).strip()


def test_no_plan_gives_its_obstacles(semio, here):
    ended = semio("plan", "erase_person", "--json")
    assert (ended.code, ended.json["error"]["type"]) == (2, "NoPlan")
    assert {obstacle["kind"] for obstacle in ended.json["error"]["obstacles"]} == {"forbidden"}
    assert "Forbidden:" in semio("plan", "erase_person").err


def test_tools_are_found_by_type_and_family(semio, here):
    found = semio("tools", "--takes", "core.email@1", "--gives", "billing.*", "--json").json
    assert {tool["name"].partition(".")[0] for tool in found} == {"stripe", "quickbooks"}
    assert all("core.email@1" in tool["takes"] for tool in found)
    assert len(semio("tools", "--json").json) > len(found)
    assert found[0]["name"] in semio("tools", "--gives", "billing.*").out


def test_tools_of_vendors_that_are_not_connected_are_only_counted(semio, contracts):
    out = semio("tools", "--takes", "core.email@1").out
    assert "acme.find_quickly" in out
    assert "stripe." not in out
    assert "Connecting hubspot, quickbooks, salesforce, stripe" in out


def test_have_lists_what_can_be_reached(semio, contracts):
    assert "acme.ticket@1" in [each["type"] for each in semio("tools", "--have", "core.email@1", "--json").json]
    assert "acme.ticket@1" not in semio("tools", "--have", "core.amount@1").out
