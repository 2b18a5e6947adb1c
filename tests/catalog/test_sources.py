import subprocess
import sys

import pytest

from semio_runtime.catalog import find_root, loading
from semio_runtime.model.errors import DefinitionError

STRIPE = "connections: {stripe: {token: sandbox}}"
OWN_TOOL = {"connectors/stripe/own.yaml": "tool: stripe.get_thing"}


def tools_of(catalog, connector):
    return {name for name, tool in catalog.tools.items() if tool.connector == connector}


def test_a_built_in_vendor_is_dormant_until_it_has_a_connection(load):
    assert "stripe" in load().catalog.dormant
    assert "stripe" not in load(settings=STRIPE).catalog.dormant


def test_own_tools_replace_an_unconnected_vendors_and_join_a_connected_ones(load):
    catalog = load(files=OWN_TOOL).catalog
    assert tools_of(catalog, "stripe") == {"stripe.get_thing"} and "stripe" not in catalog.dormant
    assert tools_of(load(settings=STRIPE).catalog, "stripe") > {"stripe.get_thing", "stripe.get_invoice"}
    catalog = load(files={"connectors/stripe/connector.yaml": "connector: {base_url: 'http://127.0.0.1'}"}).catalog
    assert tools_of(catalog, "stripe") == {"stripe.get_thing"}


def test_built_ins_that_no_longer_fit_a_redefined_type_drop_out(load):
    lead = '{"$id": "crm.lead@1", "properties": {"id": {"type": "string"}}}'
    workspace = load(files={"connectors/lead.json": lead})
    assert list(workspace.catalog.types["crm.lead@1"].properties) == ["id"]
    assert {"crm.lead@1->billing.customer@1", "salesforce.ensure_lead"} <= workspace.left_out.keys()
    assert not workspace.left_out.keys() & {*workspace.catalog.tools, *workspace.catalog.adapters}
    assert "stripe.get_invoice" in workspace.catalog.tools


def test_a_restated_plain_type_keeps_its_marks(load):
    types = load("types: [{$id: core.entity_ref@1, type: string}, {$id: core.amount@1, type: string}]").catalog.types
    assert types["crm.lead_id@1"].identifier and not types["core.amount@1"].personal


@pytest.mark.parametrize("definition", ["$id: a.b@1", "tool: a.get_b", "{from: crm.user@1, to: crm.contact@1}"])
def test_a_clash_within_the_workspace_names_both_places(refusal, definition):
    error = refusal(definition, files={"connectors/b/b.yaml": f"# Again.\n{definition}"})
    assert error.startswith("connectors/b/b.yaml:2: ") and "also defined at connectors/acme/connector.yaml:1" in error


@pytest.fixture
def install(tmp_path_factory, monkeypatch):
    site = tmp_path_factory.mktemp("site")

    def install(name, files):
        for path, text in {
            f"{name}-1.dist-info/METADATA": f"Name: {name}\nVersion: 1\n",
            f"{name}-1.dist-info/entry_points.txt": f"[semio.connectors]\n{name} = {name}\n",
            f"{name}/__init__.py": "",
            **{f"{name}/{path}": text for path, text in files.items()},
        }.items():
            (site / path).parent.mkdir(exist_ok=True)
            (site / path).write_text(text)
        monkeypatch.syspath_prepend(site)

    return install


def test_a_pack_brings_types_in_several_versions_adapters_and_functions(load, install):
    types = """
    types:
      - {$id: hr.person@1, properties: {mail: {$ref: core.email@1}}}
      - {$id: hr.person@2, properties: {email: {$ref: core.email@1}}}
    adapters: [{from: hr.person@1, to: hr.person@2, transform: {email: mail}}]
    """
    python = "from datetime import date\nfrom semio_runtime import tool\n@tool\ndef get_day() -> date: ..."
    install("hr_pack", {"types.yaml": types, "days.py": python})
    workspace = load()
    assert "hr.person@1->hr.person@2" in workspace.catalog.adapters
    assert workspace.catalog.tools["hr_pack.get_day"].function == "hr_pack.days:get_day"
    assert workspace.locate("types", "hr.person@2") == "hr_pack/types.yaml:4"


def test_a_clash_between_packs_names_both_until_the_workspace_settles_it(load, refusal, install):
    for name in ("pack_a", "pack_b"):
        install(name, {"types.yaml": "$id: hr.person@1"})
    assert refusal() == "pack_b/types.yaml:1: the type hr.person@1 is also defined at pack_a/types.yaml:1"
    assert load("$id: hr.person@1").locate("types", "hr.person@1") == "connectors/acme/connector.yaml:1"


def test_a_kept_catalog_is_the_same_and_follows_every_change(load, tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "WORTH_KEEPING", 0)
    fresh = load("tool: acme.get_a\ncost: 1")
    with monkeypatch.context() as patch:
        patch.delattr(loading, "assemble")
        kept = load()
    assert kept.catalog == fresh.catalog
    assert kept.locate("tools", "acme.get_a", "cost") == "connectors/acme/connector.yaml:2"
    assert load("tool: acme.get_a\ncost: 2").catalog.tools["acme.get_a"].cost == 2
    assert "stripe" not in load(settings=STRIPE).catalog.dormant
    cache = tmp_path / ".semio" / loading.CACHE_FILE
    cache.write_bytes(cache.read_bytes()[:-100])
    assert load().catalog.tools["acme.get_a"].cost == 2


def test_loading_imports_no_vendor_and_nothing_heavy(tmp_path):
    (tmp_path / "semio.yaml").write_text(STRIPE)
    code = "import sys, semio_runtime.catalog as c; c.load_workspace(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True).split()
    assert "semio_runtime.catalog.workspace" in modules
    assert not [name for name in modules if name.startswith(("semio_runtime.connectors", "httpx", "prefect", "sqlal"))]


def test_the_root_is_the_nearest_workspace_above(tmp_path):
    (tmp_path / "a/b/c").mkdir(parents=True)
    with pytest.raises(DefinitionError, match="semio init"):
        find_root(tmp_path / "a/b/c")
    (tmp_path / "a/connectors").mkdir()
    assert find_root(tmp_path / "a/b/c") == tmp_path / "a"
