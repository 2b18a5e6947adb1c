"""Sealed JSON by kind and name: cursors, previews, tokens, accounts and stashed rows."""

from contextlib import AbstractContextManager

from sqlalchemy import bindparam, delete, insert, select

from semio_runtime.governance.keyring import Keyring
from semio_runtime.model.base import Json
from semio_runtime.store.database import Database
from semio_runtime.store.erasure import erased_among
from semio_runtime.store.schema import sealed_values

_NAMED = (sealed_values.c.kind == bindparam("kind")) & (sealed_values.c.name == bindparam("name"))


class Values:
    """Kinds and names are stored as they are, so they must not be personal."""

    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._database = database
        self._keyring = keyring
        expired = sealed_values.c.expires <= database.now
        self._get = select(sealed_values.c.sealed).where(_NAMED, sealed_values.c.expires.is_(None) | ~expired)
        self._delete = delete(sealed_values).where(_NAMED | expired)

    def get(self, kind: str, name: str) -> Json:
        """Return None if there is no such value, or it has expired."""
        with self._database.read() as connection:
            sealed = connection.scalar(self._get, {"kind": kind, "name": name})
        return None if sealed is None else self._keyring.unseal(sealed)

    def put(self, kind: str, name: str, value: Json, expires_s: float | None = None, person: str | None = None) -> None:
        """A value about a `person` goes when they are erased, and is not kept if they already were."""
        named, sealed = {"kind": kind, "name": name}, self._keyring.seal(value)
        expires = None if expires_s is None else self._database.now + expires_s
        with self._database.write() as connection:
            connection.execute(self._delete, named)
            if not (person and erased_among(connection, [person])):
                row = {**named, "person": person, "sealed": sealed}
                connection.execute(insert(sealed_values).values(expires=expires), row)

    def delete(self, kind: str, name: str) -> None:
        with self._database.write() as connection:
            connection.execute(self._delete, {"kind": kind, "name": name})

    def locked(self, kind: str, name: str) -> AbstractContextManager[None]:
        """Exclude other threads and processes that lock this value. It is not re-entrant."""
        return self._database.locked(f"value {kind} {name}")
