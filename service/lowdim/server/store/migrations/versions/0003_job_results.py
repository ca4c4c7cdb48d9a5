"""The replies of jobs that make no model. Running servers of earlier releases name their columns, and pass it by."""

from alembic import op
from sqlalchemy import Column, Text

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    """Add the column."""
    op.add_column("jobs", Column("result", Text))
