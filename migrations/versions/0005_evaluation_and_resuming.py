"""Record why a value is unconfirmed, a plugin's fingerprint, training state, and what a study created and checked"""

from datetime import timedelta

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("runs", sa.Column("continuation", sa.JSON(none_as_null=True)))
    op.add_column("runs", sa.Column("fingerprint", sa.Text()))
    op.add_column("policies", sa.Column("unconfirmed_reason", sa.Text()))
    op.execute("UPDATE policies SET unconfirmed_reason = 'it has not had its final evaluation' WHERE NOT confirmed")
    op.create_table(
        "training_states",
        sa.Column("run_id", sa.String(32), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="fk_training_states_run_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("run_id", name="pk_training_states"),
    )
    op.create_index("ix_runs_queue_order", "runs", ["status", "queued_at", "id"])
    op.add_column("studies", sa.Column("checked_choice", sa.JSON(none_as_null=True)))
    op.add_column("study_runs", sa.Column("created_by_study", sa.Boolean(), nullable=False, server_default=sa.false()))
    _mark_runs_created_by_studies()


def _mark_runs_created_by_studies() -> None:
    """A study and the runs that it creates are inserted by one transaction, so their timestamps all but coincide."""
    runs, studies = (
        sa.table(name, sa.column("id"), sa.column("created_at", sa.DateTime())) for name in ("runs", "studies")
    )
    links = sa.table("study_runs", *map(sa.column, ("study_id", "run_id", "created_by_study")))
    timestamps = sa.select(links.c.study_id, links.c.run_id, studies.c.created_at, runs.c.created_at).where(
        links.c.study_id == studies.c.id, links.c.run_id == runs.c.id
    )
    for study_id, run_id, study_created_at, run_created_at in op.get_bind().execute(timestamps).all():
        if study_created_at - run_created_at < timedelta(seconds=0.5):
            link = (links.c.study_id == study_id) & (links.c.run_id == run_id)
            op.execute(links.update().where(link).values(created_by_study=sa.true()))
