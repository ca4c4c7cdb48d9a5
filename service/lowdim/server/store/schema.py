"""The tables as they are now. `migrations` is how a database gets there."""

from sqlalchemy import BigInteger, Column, Double, ForeignKey, Index, Integer, LargeBinary, MetaData, Table, Text

REVISION = "0003"

metadata = MetaData()

models = Table(
    "models",
    metadata,
    Column("id", Text, primary_key=True),
    Column("method", Text, nullable=False),
    Column("name", Text),
    Column("created_at", BigInteger, nullable=False),  # Times are microseconds since 1970.
    Column("format", Integer, nullable=False),
    Column("parts", Text, nullable=False),  # JSON: each part's size in bytes.
    Column("checksum", BigInteger, nullable=False),
    Column("request_key", Text, unique=True),
    Column("fingerprint", Text),
    Column("summary", LargeBinary, nullable=False),
    Index("models_by_time", "created_at", "id"),
    Index("models_by_method", "method", "created_at", "id"),
    Index("models_by_name", "name", "created_at", "id"),
)

chunks = Table(
    "chunks",
    metadata,
    Column("model_id", Text, ForeignKey("models.id", ondelete="CASCADE"), primary_key=True),
    Column("part", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("checksum", BigInteger, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

aliases = Table(
    "aliases",
    metadata,
    Column("alias", Text, primary_key=True),
    Column("model_id", Text, ForeignKey("models.id"), nullable=False),
    Index("aliases_by_model", "model_id"),
)

spent_keys = Table(
    "spent_keys",
    metadata,
    Column("request_key", Text, primary_key=True),
    Column("fingerprint", Text, nullable=False),
    Column("deleted_at", BigInteger, nullable=False),
    Index("spent_keys_by_time", "deleted_at"),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("status", Text, nullable=False),
    Column("progress", Double, nullable=False),
    Column("model_id", Text),
    Column("error", Text),
    Column("owner", Text),  # The server process that runs it, until it ends.
    Column("request_key", Text),
    Column("fingerprint", Text),
    Column("created_at", BigInteger, nullable=False),
    Column("heartbeat", BigInteger, nullable=False),
    Column("result", Text),  # JSON: the reply, where the work makes no model.
    Index("jobs_by_time", "created_at", "id"),
    Index("jobs_by_owner", "owner"),
    Index("jobs_by_key", "request_key"),
)
