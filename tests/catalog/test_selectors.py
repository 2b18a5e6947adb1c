from decimal import Decimal

import pytest

from semio_runtime.catalog.selectors import matches, paths, search
from semio_runtime.model.errors import BadOutput


@pytest.mark.parametrize(
    ("expression", "value", "result"),
    [
        ("lowercase(trim(@))", " A ", "a"),
        ("uppercase(@)", None, None),
        ("decimal(@)", Decimal("1.2E+3"), "1200"),
        ("from_minor(@, 'usd')", 123456789012345678, "1234567890123456.78"),
        ("from_minor(@, 'JPY')", 1200, "1200"),
        ("to_minor(@, 'KWD')", "1.005", 1005),
        ("to_minor(@, `2`)", "19.99", 1999),
        ("from_unix(@)", 0, "1970-01-01T00:00:00Z"),
        ("from_unix_ms(@)", "1500", "1970-01-01T00:00:01.500000Z"),
        ("to_unix(@)", "1970-01-02", 86400),
        ("timestamp(@)", "2030-01-31T23:00:00.000-0200", "2030-02-01T01:00:00Z"),
        ("date(@)", "2030-01-31T23:00:00-02:00", "2030-01-31"),
        ("date(@)", "", None),
        ("join_names(a, b, c)", {"a": "Sample", "c": "Lead"}, "Sample Lead"),
        ("join_names(a, b)", {"a": " "}, None),
        ("if(@, 'a', 'b')", 0, "a"),
        ("null_if(@, 'n/a')", "n/a", None),
        ("to_boolean(@)", "False", False),
        ("to_number(@)", "0.10", Decimal("0.10")),
        ("to_string(@)", Decimal("12.10"), "12.10"),
        ("sum(@)", [Decimal("0.1"), Decimal("0.2")], Decimal("0.3")),
        ("type(@)", Decimal("0.1"), "number"),
        ("max_by(@, &n).n", [{"n": Decimal("0.1")}, {"n": 2}], 2),
        ("sort_by(@, &n)[0].n", [{"n": 2}, {"n": Decimal("0.1")}], Decimal("0.1")),
        ("[?n == `0.1`] | length(@)", [{"n": Decimal("0.10")}], 1),
    ],
)
def test_functions(expression, value, result):
    assert search(expression, value) == result


@pytest.mark.parametrize("expression", ["from_unix(@)", "abs(@)", "date(@)", "to_minor('1.005', 'USD')", "@ > `1`"])
def test_a_failure_does_not_quote_the_data(expression):
    with pytest.raises(BadOutput) as caught:
        search(expression, "planted")
    assert "planted" not in str(caught.value)


@pytest.mark.parametrize(
    "selector",
    ["r", "r[0]", "r[*]", "r | [0]", "r[?n] | [0]", "r[0].{n: n}", "r[0] | {n: n}", "w[0].inner[0]", "w[0].inner[*]"],
)
def test_no_selector_hides_a_second_match(selector):
    one, two = {"n": 1}, {"n": 2}
    assert matches(selector, {"r": [one, two], "w": [{"inner": [one]}, {"inner": [two]}]}) == [one, two]
    assert matches(selector, {"r": []}) == []


def test_paths_are_what_an_expression_reads():
    assert paths("properties.email | lowercase(@)") == (("properties", "email"),)
    assert set(paths("rows[?kind == 'a'].total || 'x'")) == {("rows", "kind"), ("rows", "total")}
