"""Each vendor's own Python SDK, pointed at a sandbox and at nothing else."""

import os
from unittest import mock

import requests


def salesforce_sdk(sandbox):
    from simple_salesforce import Salesforce

    class ToSandbox(requests.adapters.HTTPAdapter):
        """The SDK insists on https and keeps only the host of its instance URL."""

        def send(self, request, **options):
            request.url = f"{sandbox.url}/salesforce{request.path_url}"
            return super().send(request, **options)

    session = requests.Session()
    session.trust_env = False
    session.mount("https://", ToSandbox())
    return Salesforce(instance_url=sandbox.url, session_id="sandbox", session=session, version="67.0")


def stripe_sdk(sandbox, max_network_retries=0):
    import stripe

    stripe.enable_telemetry = False
    addresses = {"api": f"{sandbox.url}/stripe"}
    return stripe.StripeClient("sandbox", base_addresses=addresses, max_network_retries=max_network_retries).v1


def hubspot_sdk(sandbox):
    from hubspot import HubSpot

    return HubSpot(access_token="sandbox", host=f"{sandbox.url}/hubspot")


def quickbooks_sdk(sandbox):
    """Signs in with the first refresh token."""
    from intuitlib.client import AuthClient
    from quickbooks import QuickBooks

    class OnLoopback(QuickBooks):
        def process_request(self, *arguments, **options):
            with mock.patch.dict(os.environ, OAUTHLIB_INSECURE_TRANSPORT="1"):
                return super().process_request(*arguments, **options)

    base = f"{sandbox.url}/quickbooks"
    auth = AuthClient("sandbox", "sandbox", base, environment=f"{base}/.well-known/openid_configuration")
    client = OnLoopback(auth_client=auth, refresh_token="sandbox", company_id="1", minorversion=75, use_decimal=True)
    client.api_url_v3 = f"{base}/v3"
    return client
