"""Stripe: its contracts and its stand-in."""
