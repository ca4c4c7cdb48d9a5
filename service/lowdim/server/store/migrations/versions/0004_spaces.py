"""Spaces, expiry and the history of aliases.

Running servers of release 1.0.0 go on working, in the default space: every new column has a default, no key changes,
and the database itself records the moves of aliases.
"""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Integer, Text, false

revision = "0004"
down_revision = "0003"

_RECORD = "INSERT INTO alias_moves (alias, model_id, moved_at) VALUES (NEW.alias, NEW.model_id, {now})"
_MADE = "CREATE TRIGGER alias_made AFTER INSERT ON aliases FOR EACH ROW"
_MOVED = "CREATE TRIGGER alias_moved AFTER UPDATE ON aliases FOR EACH ROW WHEN (OLD.model_id <> NEW.model_id)"


def upgrade() -> None:
    """Put all that is stored in the default space, and begin each alias's history with its model."""
    for table in ("models", "aliases", "jobs"):
        op.add_column(table, Column("space", Text, nullable=False, server_default="default"))
    op.add_column("models", Column("expires_at", BigInteger))
    op.add_column("jobs", Column("started_by", Text))
    op.add_column("jobs", Column("is_private", Boolean, nullable=False, server_default=false()))
    for name, columns in {"time": [], "method": ["method"], "name": ["name"]}.items():
        op.drop_index(f"models_by_{name}")
        op.create_index(f"models_by_{name}", "models", ["space", *columns, "created_at", "id"])
    op.create_index("models_by_expiry", "models", ["expires_at"])
    op.create_index("jobs_by_space", "jobs", ["space", "created_at", "id"])
    op.create_table(
        "alias_moves",
        Column("number", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        Column("alias", Text, ForeignKey("aliases.alias", ondelete="CASCADE"), nullable=False),
        Column("model_id", Text, nullable=False),
        Column("moved_at", BigInteger, nullable=False),
    )
    op.create_index("alias_moves_by_alias", "alias_moves", ["alias", "number"])
    op.execute(
        "INSERT INTO alias_moves (alias, model_id, moved_at) "
        "SELECT alias, model_id, created_at FROM aliases JOIN models ON models.id = model_id"
    )
    _record_moves()


def _record_moves() -> None:
    if op.get_bind().dialect.name == "sqlite":  # Its clock has milliseconds, which are rounded up.
        record = _RECORD.format(now="CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) * 1000 + 999")
        action = f"BEGIN {record}; END"
    else:
        record = _RECORD.format(now="extract(epoch FROM clock_timestamp()) * 1000000")
        op.execute(
            f"CREATE OR REPLACE FUNCTION record_alias_move() RETURNS trigger LANGUAGE plpgsql "
            f"AS $$BEGIN {record}; RETURN NULL; END$$"
        )
        action = "EXECUTE FUNCTION record_alias_move()"
    for trigger in (_MADE, _MOVED):
        op.execute(f"{trigger} {action}")
