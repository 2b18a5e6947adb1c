import asyncio
from textwrap import dedent

import pytest

from semio_runtime.catalog.functions import resolve
from semio_runtime.model.errors import Refused

HEAD = """\
from datetime import date
from decimal import Decimal
from typing import Annotated
from pydantic import BaseModel
from semio_runtime import tool
Email = Annotated[str, "core.email@1"]
"""


def python(body, name="tools"):
    return {f"connectors/acme/{name}.py": HEAD + dedent(body).lstrip("\n")}


def call(workspace, name, **arguments):
    tool = workspace.catalog.tools[name]
    answer = resolve(tool.function, workspace.root)(**arguments)
    answer = asyncio.run(answer) if asyncio.iscoroutine(answer) else answer
    return [workspace.records.extract(tool, index, answer) for index in range(len(tool.outputs))]


def test_a_model_defines_a_type_and_annotations_the_contract(load):
    body = '''
    from .rates import RATE

    class Quote(BaseModel):
        id: int
        email: Email
        total: Annotated[Decimal, "core.amount@1"]
        until: date | None = None

    @tool(cost=3)
    async def find_quotes(email: Email, base: Annotated[Decimal, "core.amount@1"] | None) -> list[Quote]:
        """Quotes for a person."""
        return [Quote(id=1, email=email, total=(base or 1) * RATE)]
    '''
    workspace = load(
        files=python(body) | {"connectors/acme/rates.py": "import decimal\nRATE = decimal.Decimal('1.10')"}
    )
    tool, quote = workspace.catalog.tools["acme.find_quotes"], workspace.catalog.types["acme.quote@1"]
    assert (tool.effect, tool.cost, tool.description, tool.outputs[0].mode) == (
        "read",
        3,
        "Quotes for a person.",
        "many",
    )
    assert [(each.type, each.required) for each in tool.inputs] == [("core.email@1", True), ("core.amount@1", False)]
    assert quote.required == ("id", "email", "total")
    assert [name for name, field in quote.properties.items() if field.personal] == ["email"]
    assert workspace.locate("tools", tool.name) == "connectors/acme/tools.py:15"
    assert call(workspace, tool.name, email="a@example.com", base="3") == [
        [{"id": 1, "email": "a@example.com", "total": "3.30"}]
    ]
    assert call(workspace, tool.name, email="a@example.com")[0][0]["total"] == "1.10"


def test_a_model_may_be_a_view_of_a_shared_type(load):
    body = """
    class Lead(BaseModel, extra="forbid"):
        email: str
        name: str | None = None

    @tool("acme.greet", effect="create")
    def anything(lead: Annotated[Lead, "crm.lead@1"], idempotency_key: str) -> tuple[Email, date]:
        return lead.email, date(2030, 1, 31)
    """
    workspace = load(files=python(body))
    tool = workspace.catalog.tools["acme.greet"]
    assert [(each.fields, each.uses) for each in tool.inputs] == [(("email",), ("name",))]
    assert tool.repeat.kind == "key"
    lead = {"email": "a@example.com", "@type": "Lead"}
    assert call(workspace, tool.name, lead=lead, idempotency_key="k") == [["a@example.com"], ["2030-01-31"]]
    with pytest.raises(Refused, match="cannot take its `lead`"):
        call(workspace, tool.name, lead={}, idempotency_key="k")


def test_an_edit_is_seen_by_the_next_load(load):
    for address in ("a@example.com", "other@example.com"):
        workspace = load(files=python(f"@tool\ndef get_one() -> Email:\n    return '{address}'"))
        assert call(workspace, "acme.get_one") == [[address]]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("@tool\ndef get_a(name: str) -> Email: ...", "`name` needs a semantic type"),
        ("@tool\ndef get_a(): ...", "needs a return annotation"),
        ("@tool\ndef get_a(*emails: Email) -> Email: ...", "named arguments"),
        ("@tool\ndef get_a() -> Annotated[float, 'core.amount@1']: ...", "use Decimal"),
        ("@tool\ndef get_a() -> Annotated[str, 'core.emial@1']: ...", "Did you mean core.email@1"),
        ("@tool(cots=1)\ndef get_a() -> Email: ...", "Did you mean cost"),
        ("1 / 0", "ZeroDivisionError"),
        ("def (", "SyntaxError"),
        ("import tools", "from . import tools"),
    ],
)
def test_a_wrong_function_is_refused_on_its_line(refusal, body, message):
    error = refusal(files=python(body))
    assert error.startswith("connectors/acme/tools.py:7: ")
    assert message in error


def test_check_runs_examples_and_never_a_write(load, tmp_path):
    body = f"""
    @tool(examples=[{{"inputs": {{"email": "A@example.com"}}, "gives": e}} for e in ("a@example.com", "b@example.com")])
    async def get_lower(email: Email) -> Email:
        return email.lower()

    @tool(examples=[{{}}])
    def create_file() -> None:
        open({str(tmp_path / "written")!r}, "w").close()
    """
    contracts = """
    tools:
      - tool: acme.get_invoice
        outputs: [{type: billing.invoice@1, fields: {id: id, amount: "from_minor(total, 'USD')"}}]
        examples:
          - {answer: {id: 1, total: 1210}, gives: {id: "1", amount: 12.10}}
          - {answer: {id: 1, total: 1210}, gives: {amount: 1210}}
          - {answer: {total: 1210}}
      - {tool: acme.get_lost, function: "tools.py:get_lowr"}
    adapters:
      - from: crm.user@1
        to: crm.contact@1
        examples:
          - {inputs: {id: "1", name: Sample}, gives: {name: Sample, id: null}}
          - {inputs: {id: "1", name: Sample}, gives: {id: "1"}}
    """
    problems = [str(each).removeprefix("connectors/acme/") for each in load(contracts, python(body)).check()]
    assert [problem[:60] for problem in problems] == [
        "tools.py:11: this example needs an `answer`, since a check n",
        "connector.yaml:6: in this example, `amount` comes out other ",
        "connector.yaml:7: this example fails: the answer of acme.get",
        "tools.py: there is no function `get_lowr`. Did you mean get_",
        "tools.py:7: in this example, the result comes out other than",
        "connector.yaml:14: in this example, `id` comes out other tha",
    ]
    assert not (tmp_path / "written").exists()
