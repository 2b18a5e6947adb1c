import pytest
import yaml

from semio_runtime.catalog import load_workspace
from semio_runtime.model.jobs import Job
from semio_runtime.rows import load_rows

INVOICE = {
    "reference": "core.text@1",
    "email": "core.email@1",
    "amount": "core.amount@1",
    "currency": "core.currency@1",
}
TYPES = """
types:
  - {$id: acme.flag@1, type: boolean}
  - {$id: acme.ratio@1, type: number}
  - {$id: acme.plan@1, type: string, enum: [Basic, Pro]}
"""


@pytest.fixture(scope="session")
def catalog(tmp_path_factory):
    root = tmp_path_factory.mktemp("workspace")
    (root / "connectors/acme").mkdir(parents=True)
    (root / "connectors/acme/connector.yaml").write_text(TYPES)
    return load_workspace(root).catalog


@pytest.fixture
def load(catalog, tmp_path):
    """Loads rows for an invoicing job, which YAML text amends. Text or bytes as `rows` are the content of a file."""

    def load(rows=None, job="{}", inputs=None, name="rows.csv"):
        if isinstance(rows, str | bytes):
            (tmp_path / name).write_bytes(rows.encode() if isinstance(rows, str) else rows)
            rows = tmp_path / name
        definition = {"id": "bill", "inputs": INVOICE, "goals": {"lead": {"get": "crm.lead@1"}}} | yaml.safe_load(job)
        return load_rows(Job.model_validate(definition), catalog, inputs, rows, tmp_path)

    return load
