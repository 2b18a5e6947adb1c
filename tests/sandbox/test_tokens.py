import pytest

DAY = 86_400
ENDPOINTS = {
    "salesforce": ("/services/oauth2/token", "/limits", 7200),
    "hubspot": ("/oauth/2026-09/token", "/contacts", 1800),
    "quickbooks": ("/oauth2/v1/tokens/bearer", "/companyinfo/42", 3600),
}


@pytest.fixture
def grant(sandbox, clients):
    def ask(vendor, token="sandbox", secret="sandbox", grant_type="refresh_token"):
        url, form = f"{sandbox.url}/{vendor}{ENDPOINTS[vendor][0]}", {"grant_type": grant_type, "refresh_token": token}
        if vendor == "quickbooks":
            return clients[vendor].post(url, data=form, auth=("sandbox", secret)).json()
        return clients[vendor].post(url, data=form | {"client_id": "sandbox", "client_secret": secret}).json()

    return ask


@pytest.fixture
def works(clients):
    def read(vendor, tokens):
        headers = {"Authorization": f"Bearer {tokens['access_token']}"}
        return {200: True, 401: False}[clients[vendor].get(ENDPOINTS[vendor][1], headers=headers).status_code]

    return read


@pytest.mark.parametrize("vendor", ENDPOINTS)
def test_access_tokens_end_by_the_clock_or_on_demand(control, grant, works, vendor):
    first = grant(vendor)
    control.advance(ENDPOINTS[vendor][2] - 60)
    assert works(vendor, first)
    control.advance(60)
    assert not works(vendor, first)
    second = grant(vendor, first["refresh_token"])
    assert works(vendor, second)
    control.expire_tokens(vendor)
    assert not works(vendor, second)
    assert works(vendor, {"access_token": "sandbox"})


@pytest.mark.parametrize("vendor", ENDPOINTS)
def test_wrong_credentials_are_told_apart(grant, vendor):
    assert grant(vendor, secret="other")["error"] == "invalid_client"
    assert grant(vendor, token="other")["error"] == "invalid_grant"
    assert grant(vendor, grant_type="password")["error"] == "unsupported_grant_type"


def test_salesforce_client_credentials_give_no_expiry_and_no_refresh_token(sandbox, grant):
    tokens = grant("salesforce", grant_type="client_credentials")
    assert tokens["instance_url"] == f"{sandbox.url}/salesforce"
    assert not tokens.keys() & {"expires_in", "refresh_token"}


def test_salesforce_revokes_the_grant_when_a_spent_token_is_reused(grant, works):
    tokens = grant("salesforce")
    assert grant("salesforce")["error"] == "invalid_grant"
    assert grant("salesforce", tokens["refresh_token"])["error"] == "invalid_grant"
    assert not works("salesforce", tokens)


def test_salesforce_without_rotation_returns_no_refresh_token(control, grant, works):
    control.configure("salesforce", rotate_refresh_tokens=False)
    assert "refresh_token" not in grant("salesforce")
    assert works("salesforce", grant("salesforce"))


def test_quickbooks_rotates_daily_and_lapses_when_unused(control, grant):
    assert grant("quickbooks")["refresh_token"] == "sandbox"
    control.advance(DAY)
    newest = grant("quickbooks")["refresh_token"]
    assert grant("quickbooks")["error"] == "invalid_grant"
    assert grant("quickbooks", newest)["refresh_token"] == newest
    control.advance(101 * DAY)
    assert grant("quickbooks", newest)["error"] == "invalid_grant"
