from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from semio_runtime.governance import signing
from semio_runtime.governance.keyring import Keyring
from semio_runtime.model.errors import Rejected, SetupError


@pytest.fixture
def keyring(tmp_path):
    return Keyring.open(tmp_path)


def test_sealing_is_exact_and_hides_the_value(keyring):
    value = {"amount": Decimal("1200.10"), "ratio": 0.1, "id": 2**70, "text": ["mira@example.com", "é\0\ud800", None]}
    assert repr(keyring.unseal_text(keyring.seal_text(value))) == repr(value)
    assert b"mira" not in keyring.seal(value)
    assert keyring.seal(value) != keyring.seal(value)


def test_a_changed_or_foreign_sealed_value_is_refused(keyring, tmp_path):
    sealed = keyring.seal("value")
    for damaged in (sealed[:-1] + bytes([sealed[-1] ^ 1]), sealed[:8]):
        with pytest.raises(Rejected):
            keyring.unseal(damaged)
    with pytest.raises(SetupError, match="does not hold"):
        Keyring.open(tmp_path / "other").unseal(sealed)


def test_hashes_depend_on_the_key_and_on_where_parts_divide(keyring, tmp_path):
    other = Keyring.open(tmp_path / "other")
    assert len({keyring.hash("ab", "c"), keyring.hash("a", "bc"), keyring.hash("abc"), other.hash("abc")}) == 4


def test_a_signature_needs_its_payload_and_a_trusted_signer(keyring, tmp_path):
    signature = keyring.sign(b"payload")
    signing.check(b"payload", signature, keyring.public_keys())
    with pytest.raises(Rejected, match="changed"):
        signing.check(b"payload!", signature, keyring.public_keys())
    with pytest.raises(Rejected, match="not trusted"):
        signing.check(b"payload", signature, Keyring.open(tmp_path / "other").public_keys())


def test_rotation_keeps_the_old_and_reaches_processes_that_are_running(keyring, tmp_path):
    sealed, hashed, signature = keyring.seal(1), keyring.hash("a"), keyring.sign(b"")
    rotated = Keyring.open(tmp_path)
    rotated.rotate()
    assert (rotated.unseal(sealed), rotated.hash("a")) == (1, hashed)
    assert rotated.public_keys() == (signature.key, rotated.sign(b"").key)
    assert keyring.unseal(rotated.seal(2)) == 2


def test_those_who_make_the_key_at_once_agree(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: Keyring.open(tmp_path).export(), range(8)))) == 1


def test_a_worker_gets_the_key_from_the_environment(keyring, tmp_path, monkeypatch):
    monkeypatch.setenv("SEMIO_KEY", keyring.export() + "\n")
    assert Keyring.open(tmp_path / "worker").hash("a") == keyring.hash("a")
    assert not (tmp_path / "worker").exists()
    monkeypatch.setenv("SEMIO_KEY", keyring.export()[:-1])
    with pytest.raises(SetupError, match=r"^SEMIO_KEY does not hold a whole Semio key"):
        Keyring.open(tmp_path)
