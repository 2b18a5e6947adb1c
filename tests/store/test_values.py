from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from decimal import Decimal

import pytest

from semio_runtime.store import Store
from tests.support.stores import CERTIFICATE, entry, opened


def test_values_are_replaced_deleted_and_expire(store, sql):
    store.values.put("cursor", "a", 1)
    store.values.put("cursor", "a", {"amount": Decimal("1.10")}, expires_s=60)
    store.values.put("token", "a", "old", expires_s=-1)
    assert str(store.values.get("cursor", "a")["amount"]) == "1.10"
    assert store.values.get("token", "a") is None
    store.values.delete("cursor", "a")
    assert sql("SELECT * FROM semio_values") == []


def test_a_lock_excludes_other_users_of_the_store(store, tmp_path, url):
    def count(using):
        for _ in range(10):
            with using.values.locked("count", "n"), using.values.locked("count", "other"):
                using.values.put("count", "n", (using.values.get("count", "n") or 0) + 1)

    with Store.open(tmp_path, url) as other, ThreadPoolExecutor(4) as pool:
        list(pool.map(count, [store, store, other, other]))
    assert store.values.get("count", "n") == 40
    assert not list(tmp_path.glob(".semio/*.lock"))


def test_slices_of_one_limit_follow_each_other(store):
    waits = [store.pacing.reserve(name, 100) for name in ("stripe", "stripe", "hubspot", "stripe")]
    assert waits == pytest.approx([0, 100, 0, 200], abs=20)


def test_erasure_blanks_one_person_and_keeps_their_ids(store):
    run, sealed = opened(store), store.keyring.seal("mira@example.com")
    claims = [entry(who, run, people=who, sealed=sealed, reason="why", record_id="in_1") for who in ("mira", "noor")]
    in_flight = store.ledger.commit(run, claims, []).claimed["mira"]
    kept = [("reads", "1", "mira"), ("reads", "2", "noor"), ("reads", "3", "noor mira"), ("preview", "4", None)]
    for kind, name, person in kept:
        store.values.put_all(kind, {name: ("something", person)})

    store.erasure.forget("mira")
    store.erasure.forget("mira", "someone")
    assert store.ledger.read(["mira"])["mira"].sealed is None
    store.ledger.commit(run, [], [replace(in_flight, state="done")])
    store.values.put_all("reads", {"1": ("something", "mira")})

    mira, noor = (store.ledger.read([who])[who] for who in ("mira", "noor"))
    assert (mira.state, mira.record_id, mira.sealed, mira.reason, noor.sealed) == ("done", "in_1", None, "", sealed)
    assert [name for kind, name, _ in kept if store.values.get(kind, name)] == ["2", "4"]
    assert store.erasure.erased(["mira", "noor"]) == {"mira"}


def test_erased_bytes_leave_the_files_of_a_sqlite_store(tmp_path):
    def on_disk(marker):
        return any(marker in path.read_bytes() for path in tmp_path.glob(".semio/*"))

    with Store.open(tmp_path) as store:
        run = opened(store)
        for size in (1, 5000, 3):
            for number in range(40):
                person = "mira" if number % 4 == 0 else "noor"
                store.ledger.replace(entry(str(number), run, people=person, sealed=f"<{person}>".encode() * size))
        assert on_disk(b"<mira>")
        store.erasure.forget("mira")
        assert on_disk(b"<noor>")
        assert not on_disk(b"<mira>")
        assert not on_disk(CERTIFICATE.plan.job.description.encode())
