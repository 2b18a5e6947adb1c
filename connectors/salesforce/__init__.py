"""Salesforce: its contracts and its stand-in."""
