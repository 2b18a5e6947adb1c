"""Brings a store up to this release's format. Alembic is slow to import, so this is imported only when needed."""

import threading
from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection

_alembic_globals = threading.Lock()


def upgrade(connection: Connection) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    with _alembic_globals:
        command.upgrade(config, "head")
