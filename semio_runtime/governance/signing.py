"""Ed25519 signatures, which anyone can check with a public key alone.

A signed document is a JSON object whose `signature` covers the RFC 8785 form of all its other members.
"""

from collections.abc import Collection, Mapping

import rfc8785
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from semio_runtime.model.base import Json
from semio_runtime.model.errors import Rejected
from semio_runtime.model.signatures import Signature

_SCHEME = "ed25519:"


def public_key(private: Ed25519PrivateKey) -> str:
    return _SCHEME + private.public_key().public_bytes_raw().hex()


def canonical(data: Json) -> bytes:
    """Return the one spelling of JSON data that is signed or digested. Decimals must already be text."""
    return rfc8785.dumps(data)


def payload_of(document: Mapping[str, Json]) -> bytes:
    return canonical({name: value for name, value in document.items() if name != "signature"})


def check(payload: bytes, signature: Signature, trusted: Collection[str]) -> None:
    """Raise Rejected unless one of the `trusted` public keys signed exactly `payload`."""
    if signature.key not in set(trusted):
        raise Rejected(f"The signer is not trusted: {signature.key[:80]!r} is not among the trusted public keys.")
    try:
        value = bytes.fromhex(signature.value)
        if value.hex() != signature.value:
            raise InvalidSignature
        Ed25519PublicKey.from_public_bytes(bytes.fromhex(signature.key.removeprefix(_SCHEME))).verify(value, payload)
    except (InvalidSignature, ValueError):
        raise Rejected("The signature does not match: something was changed after it was signed.") from None
