"""The idempotency keys of updates whose models have been deleted."""

from alembic import op
from sqlalchemy import BigInteger, Column, Text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    """Add the table."""
    op.create_table(
        "spent_keys",
        Column("request_key", Text, primary_key=True),
        Column("fingerprint", Text, nullable=False),
        Column("deleted_at", BigInteger, nullable=False),
    )
    op.create_index("spent_keys_by_time", "spent_keys", ["deleted_at"])
