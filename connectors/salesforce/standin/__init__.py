"""A stand-in for one Salesforce org."""

from semio_runtime.connectors.salesforce.standin.rest import Salesforce

STAND_IN = Salesforce
