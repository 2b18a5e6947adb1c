from decimal import Decimal

import pytest

from semio_runtime.model.errors import BadOutput, Refused

CONTRACTS = """
types:
  - $id: acme.order@1
    additionalProperties: false
    properties:
      id: {type: integer}
      ref: {$ref: core.entity_ref@1}
      email: {$ref: core.email@1}
      total: {$ref: core.amount@1}
      weight: {type: number}
      paid: {type: boolean}
      state: {type: string, enum: [open, other]}
      lines: {$ref: billing.line.list@1}
      notes: {type: object, additionalProperties: {type: integer}}
    required: [id, email]
x-order: &order
  {type: acme.order@1, selector: data, vendor_type: Order, values: {state: {Fresh: open, New: open, "*": other}}}
tools:
  - {tool: acme.get_order, outputs: [*order, {type: core.count@1, selector: count}]}
  - {tool: acme.list_orders, listing: all, outputs: [*order]}
"""
ORDER = {"id": 7, "email": "josé@example.com"}


@pytest.fixture
def workspace(load):
    return load(CONTRACTS)


def extract(workspace, record, tool="acme.get_order", fields=None):
    return workspace.records.extract(workspace.catalog.tools[tool], 0, {"data": record}, fields)


def test_a_record_is_lifted_into_its_types_own_form(workspace):
    theirs = {
        "id": "7",
        "ref": 8,
        "total": Decimal("12.10"),
        "weight": Decimal("0.5"),
        "paid": "true",
        "state": "fresh",
    }
    theirs |= {"lines": [{"amount": 3, "description": None, "undeclared": "x"}], "notes": None, "undeclared": 1}
    ours = {"ref": "8", "total": "12.10", "weight": Decimal("0.5"), "paid": True, "state": "open"}
    assert extract(workspace, ORDER | theirs) == [ORDER | ours | {"lines": [{"amount": "3"}], "@type": "Order"}]
    assert workspace.records.extract(workspace.catalog.tools["acme.get_order"], 1, {"count": 0}) == [0]


def test_only_the_fields_asked_for_are_read(workspace):
    assert extract(workspace, {"id": 7, "total": "junk", "state": "?"}, fields=["id", "state"]) == [
        {"id": 7, "state": "other", "@type": "Order"}
    ]


def test_a_listed_record_may_lack_a_required_field_but_not_its_id(workspace):
    assert extract(workspace, [{"id": 7, "email": ""}], "acme.list_orders") == [{"id": 7, "@type": "Order"}]
    with pytest.raises(BadOutput, match="`id` is missing"):
        extract(workspace, [{"email": "a@example.com"}], "acme.list_orders")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"email": None}, "`email` is missing"),
        ({"email": "planted"}, "`email` of acme.order@1 must be an email address"),
        ({"id": "planted"}, "`id` of acme.order@1 must be a whole number"),
        ({"total": "planted"}, "Money in major units"),
        ({"total": "12\n"}, "Money in major units"),
        ({"lines": [{"description": "planted"}]}, "`lines.0.amount` is missing"),
        ({"notes": {"planted": "planted"}}, r"`notes.\*` of"),
    ],
)
def test_a_misfit_names_the_field_and_never_the_value(workspace, change, message):
    with pytest.raises(BadOutput, match=message) as caught:
        extract(workspace, ORDER | change)
    assert "planted" not in str(caught.value)


def test_a_partial_record_need_not_have_required_fields(workspace):
    workspace.records.check("acme.order.list@1", [{"id": 1}], partial=True)
    with pytest.raises(ValueError, match=r"`0\.email` is missing"):
        workspace.records.check("acme.order.list@1", [{"id": 1}])


def test_a_picklist_is_written_back_as_its_first_vendor_value(workspace):
    tool = workspace.catalog.tools["acme.get_order"]
    assert workspace.records.to_vendor(tool, "state", "open") == "Fresh"
    with pytest.raises(Refused):
        workspace.records.to_vendor(tool, "state", "other")
