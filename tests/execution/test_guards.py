"""Guards compare values by what they mean, and hold a row that they cannot test."""

import pytest

from tests.support.workspaces import add_leads, perform

TYPES = {"other": "core.email@1", "amount": "core.amount@1", "limit": "core.amount@1", "text": "core.text@1"}
CASES = [
    ("{amount: $limit}", {"amount": "1200", "limit": "1200.0"}, "done"),
    ("{amount: {ne: $limit}}", {"amount": "5"}, "held"),
    ("{amount: $limit}", {"amount": "5"}, "held"),
    ("{lead.company: [Other, $text]}", {"text": "Example"}, "done"),
    ("{lead.company: {not_in: [$text]}}", {"text": "Example"}, "skipped"),
    ("{lead.email: {ne: $other}}", {"other": "LEAD@example.com"}, "skipped"),
    ("{lead.email: {not_in: [Lead@Example.com]}}", {}, "skipped"),
    ("{lead.created_at: '2020-01-01T13:00:00+01:00'}", {}, "done"),
    ("{text: {gt: 5}}", {"text": "NaN"}, "held"),
    ("{amount: {gt: 5}, text: a, limit: {gt: 5}}", {"text": "b"}, "skipped"),
]


def guarded(where):
    optional = "".join(f", {name}: {{type: {kind}, required: false}}" for name, kind in TYPES.items() if name in where)
    goals = "goals: {lead: {get: crm.lead@1, at: salesforce}}"
    return f"inputs: {{email: core.email@1{optional}}}\nabout: email\nwhere: {where}\n{goals}"


def test_what_each_guard_makes_of_its_row(workspace, sandbox):
    add_leads(sandbox, "lead@example.com", CreatedDate="2020-01-01T12:00:00.000+0000")
    semio = workspace(jobs={f"job{n}": guarded(where) for n, (where, _, _) in enumerate(CASES)})
    found = [
        (where, perform(semio, f"job{n}", {"email": "lead@example.com"} | inputs).rows[0].outcome)
        for n, (where, inputs, _) in enumerate(CASES)
    ]
    assert found == [(where, outcome) for where, _, outcome in CASES]


@pytest.mark.parametrize("preview", [False, True])
def test_no_rows_is_a_run_with_nothing_to_do(workspace, sandbox, preview):
    result = perform(workspace(), "month_end_invoices", rows=[], preview=preview)
    assert (result.ok, result.rows, sandbox.control.requests()) == (True, [], [])
