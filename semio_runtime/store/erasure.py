"""Forgetting a person, who is known here only by a keyed hash."""

from collections.abc import Iterable

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from semio_runtime.store.database import Database, batches
from semio_runtime.store.schema import erased, ledger, sealed_values

BLANKED = {"sealed": None, "reason": ""}
"""What an entry loses. It keeps its state and its ids, so that the row is never written again."""

_KINDS_OF_MANY_PEOPLE = ("preview", "rows")
_ERASED = select(erased.c.person).where(erased.c.person.in_(bindparam("among", expanding=True)))


class Erasure:
    def __init__(self, database: Database) -> None:
        self._database = database

    def forget(self, *person_hashes: str) -> None:
        """Leave nothing of these people that the key could read, and put them on the suppression list."""
        with self._database.write() as connection:
            for batch in batches(person_hashes):
                if new := set(batch) - erased_among(connection, batch):
                    connection.execute(insert(erased), [{"person": person} for person in new])
                connection.execute(update(ledger).where(ledger.c.person.in_(batch)).values(BLANKED))
                theirs = sealed_values.c.person.in_(batch) | sealed_values.c.kind.in_(_KINDS_OF_MANY_PEOPLE)
                connection.execute(delete(sealed_values).where(theirs))
        self._database.purge()

    def erased(self, person_hashes: Iterable[str]) -> set[str]:
        with self._database.read() as connection:
            return erased_among(connection, person_hashes)


def erased_among(connection: Connection, person_hashes: Iterable[str]) -> set[str]:
    return {person for batch in batches(person_hashes) for person in connection.scalars(_ERASED, {"among": batch})}
