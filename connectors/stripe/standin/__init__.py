"""A stand-in for one Stripe account."""

from semio_runtime.connectors.stripe.standin.rest import Stripe

STAND_IN = Stripe
