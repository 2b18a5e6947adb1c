"""Run by Alembic, inside the transaction that `upgrade` was given."""

from alembic import context

from semio_runtime.store.schema import FORMAT_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=FORMAT_TABLE)
context.run_migrations()
