import json

import pytest

from semio_runtime import Semio
from semio_runtime.governance.certificates import admit
from semio_runtime.model.certificates import Certificate
from semio_runtime.model.errors import Rejected
from semio_runtime.model.jobs import Job
from tests.support.plan_edits import without
from tests.support.workspaces import flagship, make_workspace

URL = "http://127.0.0.1:9"


@pytest.fixture
def reopen(tmp_path):
    """The same workspace, and so the same key, with other settings."""

    def make(vendors=("salesforce", "stripe"), job=None, **options):
        return make_workspace(tmp_path, URL, vendors=vendors, jobs={"invoice_lead": job or flagship()}, **options)

    return make


def admitted(semio, certificate):
    return admit(semio.workspace, semio.planner, certificate, semio.keyring)


def test_one_plan_has_one_certificate_which_survives_json_with_sorted_keys(reopen):
    certificate = reopen().certify("invoice_lead")
    semio = reopen()
    assert semio.certify("invoice_lead") == certificate
    loaded = Certificate.model_validate_json(json.dumps(certificate.model_dump(mode="json"), sort_keys=True))
    assert list(loaded.plan.job.goals) == ["lead", "customer", "invoice"]
    assert admitted(semio, loaded) is loaded


def test_a_plan_that_fails_a_check_gets_none(reopen):
    semio = reopen()
    plan = semio.plan("invoice_lead")
    with pytest.raises(Rejected, match="acyclic"):
        semio.certify(without(plan, plan.steps[0].id))


def test_it_holds_no_secret_and_no_unused_contract(reopen):
    certificate = reopen(connections={"stripe": {"token": {"value": "sk_test_planted"}}}).certify("invoice_lead")
    text = certificate.model_dump_json()
    assert not [word for word in ("planted", "127.0.0.1", "delete_customer", "crm.opportunity") if word in text]


def test_it_is_still_admitted_after_an_unrelated_connector_is_added(reopen):
    certificate = reopen().certify("invoice_lead")
    cheaper = "tools: [{tool: acme.get_lead, cost: 0, inputs: [{type: core.email@1}], outputs: [{type: crm.lead@1}]}]"
    later = reopen(vendors=("salesforce", "stripe", "quickbooks"), connectors={"acme/connector.yaml": cheaper})
    assert admitted(later, certificate) is certificate


def test_it_is_proved_again_when_policy_moves_and_refused_once_policy_forbids_it(reopen):
    certificate = reopen().certify("invoice_lead")
    renewed = admitted(reopen(policy={"max_cost": 100}), certificate)
    assert (renewed.id != certificate.id, renewed.plan) == (True, certificate.plan)
    with pytest.raises(Rejected, match=r"policy\.connections\.stripe\.effects forbids it"):
        admitted(reopen(policy={"connections": {"stripe": {"effects": "read"}}}), certificate)


def test_it_follows_the_jobs_file(reopen):
    certificate = reopen().certify("invoice_lead")
    assert admitted(reopen(job=flagship() + "limits: {max_writes: 1}\n"), certificate).plan.job.limits.max_writes == 1
    with pytest.raises(Rejected, match="needs `status`"):
        admitted(reopen(job=flagship() + "where: {status: qualified}\n"), certificate)


def test_a_job_built_in_code_is_not_replaced_by_the_file_with_its_id(reopen):
    semio = reopen()
    certificate = semio.certify(Job.model_validate(semio.job("invoice_lead").model_dump() | {"description": "Mine."}))
    assert admitted(semio, certificate) is certificate


def test_a_changed_contract_is_noticed(reopen):
    certificate = reopen().certify("invoice_lead")
    lossy = "adapters: [{from: crm.lead@1, to: billing.customer@1, anchor: email, confidence: 0.5, cost: 1}]"
    with pytest.raises(Rejected, match="its contract says"):
        admitted(reopen(connectors={"acme/connector.yaml": lossy}), certificate)


def test_a_missing_credential_or_connection_refuses_it(reopen, monkeypatch):
    monkeypatch.setenv("SAMPLE_KEY", "sk_test_sample")
    semio = reopen(connections={"stripe": {"token": {"env": "SAMPLE_KEY"}}})
    certificate = semio.certify("invoice_lead")
    monkeypatch.delenv("SAMPLE_KEY")
    for attempt in (lambda: admitted(semio, certificate), lambda: semio.certify("invoice_lead")):
        with pytest.raises(Rejected, match=r"credentials: The connection stripe .* SAMPLE_KEY"):
            attempt()
    with pytest.raises(Rejected):
        admitted(reopen(vendors=("salesforce",)), certificate)


def test_a_goal_at_all_connections_does_not_miss_one_added_later(reopen):
    erase = "{id: invoice_lead, inputs: {email: core.email@1}, goals: {gone: {delete: billing.customer@1, at: all}}}"
    options = {"job": erase, "policy": {"effects": "delete"}}
    certificate = reopen(**options).certify("invoice_lead")
    assert admitted(reopen(vendors=("hubspot", "stripe"), **options), certificate).plan == certificate.plan
    with pytest.raises(Rejected, match="leaves out quickbooks"):
        admitted(reopen(vendors=("quickbooks", "stripe"), **options), certificate)


def test_an_alteration_or_another_key_is_refused_and_a_rotated_key_is_not(reopen, tmp_path):
    semio = reopen()
    certificate = semio.certify("invoice_lead")
    other = make_workspace(tmp_path / "other", URL)
    with pytest.raises(Rejected, match="not trusted"):
        admitted(other, certificate)

    rotated = Semio.open(tmp_path)
    rotated.keyring.rotate()
    assert admitted(rotated, certificate) is certificate
    assert admitted(semio, rotated.certify("invoice_lead")).signature.key != certificate.signature.key

    goals = certificate.plan.job.goals
    goals["lead"] = goals.pop("lead")
    with pytest.raises(Rejected, match="order"):
        admitted(semio, certificate)
    goals["invoice"].set["amount"] = "1.00"
    with pytest.raises(Rejected, match="changed after it was signed"):
        admitted(semio, certificate)
