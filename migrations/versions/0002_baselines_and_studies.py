"""Add baselines' weights, average rewards, tags and studies"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def _key_to(table: str, column: str) -> sa.Column:
    return sa.Column(column, sa.String(32), sa.ForeignKey(f"{table}.id", ondelete="CASCADE"), primary_key=True)


def upgrade() -> None:
    op.add_column("runs", sa.Column("weights", sa.JSON()))
    op.add_column("runs", sa.Column("average", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.create_table("tags", _key_to("runs", "run_id"), sa.Column("text", sa.Text(), primary_key=True))
    op.create_index("ix_tags_text", "tags", ["text"])
    op.create_table(
        "studies",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
    )
    op.create_table(
        "study_runs",
        _key_to("studies", "study_id"),
        _key_to("runs", "run_id"),
        sa.Column("place", sa.BigInteger(), nullable=False),
    )
    op.create_index("ix_study_runs_run_id", "study_runs", ["run_id"])
