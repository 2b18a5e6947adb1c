import json
from pathlib import Path

import jsonschema_rs
import pytest

from semio_runtime.catalog.documents import Source
from semio_runtime.catalog.schemas import json_schemas

REPOSITORY = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def schemas():
    return json_schemas()


def test_the_published_schemas_are_current(schemas):
    published = {path.name: json.loads(path.read_text()) for path in (REPOSITORY / "schemas").iterdir()}
    assert published == schemas, "run: python -m semio_runtime.catalog.schemas schemas"


@pytest.mark.parametrize(("folder", "name"), [("connectors", "connector"), ("flows", "job")])
def test_the_shipped_files_fit_their_schema(schemas, folder, name):
    validator = jsonschema_rs.validator_for(schemas[f"{name}.schema.json"])
    found = [data for path in (REPOSITORY / folder).rglob("*.yaml") for _, data in Source(path, path.name).documents()]
    assert found
    for data in found:
        validator.validate(json.loads(json.dumps(data)))


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("semio", {"id": 1, "connections": {"stripe": {"token": "sandbox"}}}, {"policy": {"efects": "read"}}),
        ("job", {"key": "a", "goals": {"a": {"get": "a.b@1"}}}, {"goals": {"a": {"on_none": "skipp"}}}),
        ("deployments", {"deployments": [{"name": "a", "job": "b", "schedule": {"cron": "c"}}]}, {"deployment": []}),
        ("connector", {"tool": "a.b", "keys": ["id"]}, {"types": [{"$id": "a.b@1", "x_pi": True}]}),
    ],
)
def test_a_schema_takes_short_forms_and_refuses_slips(schemas, name, right, wrong):
    validator = jsonschema_rs.validator_for(schemas[f"{name}.schema.json"])
    assert (validator.is_valid(right), validator.is_valid(wrong)) == (True, False)
