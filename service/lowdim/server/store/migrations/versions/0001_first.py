"""Models, their chunks, aliases and jobs."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, ForeignKey, Integer, LargeBinary, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    """Make the first tables."""
    op.create_table(
        "models",
        Column("id", Text, primary_key=True),
        Column("method", Text, nullable=False),
        Column("name", Text),
        Column("created_at", BigInteger, nullable=False),
        Column("format", Integer, nullable=False),
        Column("parts", Text, nullable=False),
        Column("checksum", BigInteger, nullable=False),
        Column("request_key", Text, unique=True),
        Column("fingerprint", Text),
        Column("summary", LargeBinary, nullable=False),
    )
    op.create_table(
        "chunks",
        Column("model_id", Text, ForeignKey("models.id", ondelete="CASCADE"), primary_key=True),
        Column("part", Text, primary_key=True),
        Column("number", Integer, primary_key=True),
        Column("checksum", BigInteger, nullable=False),
        Column("data", LargeBinary, nullable=False),
    )
    op.create_table(
        "aliases",
        Column("alias", Text, primary_key=True),
        Column("model_id", Text, ForeignKey("models.id"), nullable=False),
    )
    op.create_table(
        "jobs",
        Column("id", Text, primary_key=True),
        Column("status", Text, nullable=False),
        Column("progress", Double, nullable=False),
        Column("model_id", Text),
        Column("error", Text),
        Column("owner", Text),
        Column("request_key", Text),
        Column("fingerprint", Text),
        Column("created_at", BigInteger, nullable=False),
        Column("heartbeat", BigInteger, nullable=False),
    )
    op.create_index("models_by_time", "models", ["created_at", "id"])
    op.create_index("models_by_method", "models", ["method", "created_at", "id"])
    op.create_index("models_by_name", "models", ["name", "created_at", "id"])
    op.create_index("aliases_by_model", "aliases", ["model_id"])
    op.create_index("jobs_by_time", "jobs", ["created_at", "id"])
    op.create_index("jobs_by_owner", "jobs", ["owner"])
    op.create_index("jobs_by_key", "jobs", ["request_key"])
    if op.get_bind().dialect.name == "postgresql":  # Floats do not compress, and trying is slow.
        op.execute("ALTER TABLE chunks ALTER COLUMN data SET STORAGE EXTERNAL")
