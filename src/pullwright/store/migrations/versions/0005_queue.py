"""The jobs' table becomes the queue, and a charge says whether it is still a reservation."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("step", sa.Text))
    op.add_column("jobs", sa.Column("progress", sa.Text))
    op.add_column("jobs", sa.Column("worker", sa.Text))
    op.add_column("jobs", sa.Column("due_at", sa.Double, nullable=False, server_default="0"))
    op.add_column("jobs", sa.Column("waits", sa.Integer, nullable=False, server_default="0"))
    op.add_column("jobs", sa.Column("trouble", sa.Text))
    op.create_index("ix_jobs_trouble", "jobs", ["trouble"])
    op.add_column("workers", sa.Column("slots", sa.Integer))
    op.add_column("threads", sa.Column("stopped_at", sa.Double, nullable=False, server_default="0"))
    op.add_column("charges", sa.Column("open_until", sa.Double, nullable=False, server_default="0"))
