"""Record each worker's host and slots, and when a run joined the queue"""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("workers", sa.Column("host", sa.Text(), nullable=False, server_default=""))
    op.add_column("workers", sa.Column("slots", sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("runs", sa.Column("queued_at", sa.DateTime()))
    op.execute("UPDATE runs SET queued_at = created_at")
