"""The first tables."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "semio_facts",
        Column("name", Text, primary_key=True),
        Column("value", Text, nullable=False),
    )
    op.create_table(
        "semio_runs",
        Column("id", Text, primary_key=True),
        Column("job", Text, nullable=False),
        Column("day", Text, nullable=False),
        Column("host", Text, nullable=False),
        Column("pid", Integer, nullable=False),
        Column("expires", Double, nullable=False),
        Column("reserved", Text, nullable=False),
        Column("spent", Text, nullable=False),
        Column("draft", Text, nullable=False),
    )
    op.create_table(
        "semio_ledger",
        Column("key", Text, primary_key=True),
        Column("job", Text, nullable=False),
        Column("goal", Text, nullable=False),
        Column("type", Text, nullable=False),
        Column("connection", Text, nullable=False),
        Column("target", Text, nullable=False),
        Column("inputs", Text, nullable=False),
        Column("receipt", Text, nullable=False),
        Column("state", Text, nullable=False),
        Column("owner", Text),
        Column("attempt", Integer, nullable=False),
        Column("twin", Text),
        Column("people", Text),
        Column("record_id", Text),
        Column("created", Boolean, nullable=False),
        Column("sealed", LargeBinary),
        Column("reason", Text, nullable=False),
        Column("updated", Double, nullable=False),
        Index("semio_ledger_twin", "twin"),
        Index("semio_ledger_record", "record_id"),
    )
    op.create_table(
        "semio_values",
        Column("kind", Text, primary_key=True),
        Column("name", Text, primary_key=True),
        Column("people", Text),
        Column("expires", Double),
        Column("sealed", LargeBinary, nullable=False),
        Index("semio_values_expires", "expires"),
    )
    op.create_table("semio_erased", Column("person", Text, primary_key=True))
    op.create_table(
        "semio_paces",
        Column("name", Text, primary_key=True),
        Column("free_at", Double, nullable=False),
    )
    op.create_table(
        "semio_spending",
        Column("day", Text, primary_key=True),
        Column("job", Text, primary_key=True),
        Column("credits", Text, nullable=False),
    )
    op.create_table(
        "semio_certificates",
        Column("id", Text, primary_key=True),
        Column("sealed", LargeBinary, nullable=False),
    )
    op.create_table(
        "semio_chain",
        Column("sequence", Integer, primary_key=True, autoincrement=False),
        Column("document", Text, nullable=False),
    )
    op.create_table(
        "semio_receipts",
        Column("sequence", Integer, primary_key=True, autoincrement=False),
        Column("id", Text, nullable=False),
        Column("run", Text, nullable=False),
        Column("job", Text, nullable=False),
        Column("status", Text, nullable=False),
        Column("started", Text, nullable=False),
        Column("estimate", Text, nullable=False),
        Column("actual", Text, nullable=False),
        Column("calls", BigInteger, nullable=False),
        Column("is_sum", Boolean, nullable=False),
        Index("semio_receipts_id", "id", unique=True),
    )
    op.create_table(
        "semio_costs",
        Column("sequence", Integer, primary_key=True),
        Column("connection", Text, primary_key=True),
        Column("vendor", Text, nullable=False),
        Column("estimate", Text, nullable=False),
        Column("actual", Text, nullable=False),
        Column("calls", BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
