import httpx
import pytest

BASES = {
    "salesforce": "/salesforce/services/data/v67.0",
    "stripe": "/stripe/v1",
    "hubspot": "/hubspot/crm/objects/2026-09",
    "quickbooks": "/quickbooks/v3/company/42",
}


@pytest.fixture
def control(sandbox):
    return sandbox.control


@pytest.fixture(scope="module")
def clients(shared_sandbox):
    """A signed-in client for each vendor, at the base of its API."""
    headers = {"Authorization": "Bearer sandbox"}
    with httpx.HTTPTransport() as transport:
        yield {
            vendor: httpx.Client(base_url=shared_sandbox.url + base, headers=headers, transport=transport)
            for vendor, base in BASES.items()
        }


@pytest.fixture
def api(request, sandbox, clients):
    """The client for the test module's VENDOR."""
    return clients[request.module.VENDOR]
