"""Who signed something, and the proof."""

from semio_runtime.model.base import Model


class Signature(Model):
    key: str
    """The signer's public key: `ed25519:` and its 32 bytes in hex."""
    value: str
    """The 64 bytes of the signature, in hex."""
