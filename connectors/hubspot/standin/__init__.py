"""A stand-in for one HubSpot account."""

from semio_runtime.connectors.hubspot.standin.rest import HubSpot

STAND_IN = HubSpot
