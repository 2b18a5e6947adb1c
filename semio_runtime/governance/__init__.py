"""Signing, sealing and redaction."""
