"""The tables as they are now. `migrations` is how a database gets there."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
)

from lowdim.server.keys import DEFAULT_SPACE

REVISION = "0004"

metadata = MetaData()


def qualified(space: str, name: str) -> str:
    """Give a name as it is stored where spaces share a column. No caller's name has a slash.

    The default space's are bare, so release 1.0.0 finds those, and no others.
    """
    return name if space == DEFAULT_SPACE else f"{space}/{name}"


def _space() -> Column[str]:
    return Column("space", Text, nullable=False, server_default=DEFAULT_SPACE)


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
    _space(),
    Column("expires_at", BigInteger),
    Index("models_by_time", "space", "created_at", "id"),
    Index("models_by_method", "space", "method", "created_at", "id"),
    Index("models_by_name", "space", "name", "created_at", "id"),
    Index("models_by_expiry", "expires_at"),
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
    Column("alias", Text, primary_key=True),  # It is `qualified`, as request keys are.
    Column("model_id", Text, ForeignKey("models.id"), nullable=False),
    _space(),
    Index("aliases_by_model", "model_id"),
)

# Triggers on `aliases` add these rows, so no move goes unrecorded, whichever release makes it.
alias_moves = Table(
    "alias_moves",
    metadata,
    Column("number", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("alias", Text, ForeignKey("aliases.alias", ondelete="CASCADE"), nullable=False),
    Column("model_id", Text, nullable=False),
    Column("moved_at", BigInteger, nullable=False),
    Index("alias_moves_by_alias", "alias", "number"),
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
    _space(),
    Column("started_by", Text),  # The name of a key.
    Column("is_private", Boolean, nullable=False, server_default=false()),  # Hidden from keys that may only read.
    Index("jobs_by_space", "space", "created_at", "id"),
    Index("jobs_by_time", "created_at", "id"),
    Index("jobs_by_owner", "owner"),
    Index("jobs_by_key", "request_key"),
)
