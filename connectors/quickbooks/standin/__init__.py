"""A stand-in for one QuickBooks Online company, which answers to any realm id."""

from semio_runtime.connectors.quickbooks.standin.rest import QuickBooks

STAND_IN = QuickBooks
