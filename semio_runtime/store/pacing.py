"""One rate limit shared among processes, as slices of time that never overlap."""

from sqlalchemy import insert, select, update

from semio_runtime.store.database import Database
from semio_runtime.store.schema import paces


class Pacing:
    def __init__(self, database: Database) -> None:
        self._database = database

    def reserve(self, name: str, seconds: float) -> float:
        """Take the next free `seconds` of the limit `name`, and return how long it is until they begin."""
        named = paces.c.name == name
        query = select(self._database.now, select(paces.c.free_at).where(named).scalar_subquery())
        with self._database.write() as connection:
            now, free_at = connection.execute(query).one()
            start = max(now, free_at or now)
            change = insert(paces).values(name=name) if free_at is None else update(paces).where(named)
            connection.execute(change, {"free_at": start + seconds})
        return float(start - now)
