"""Whom a fact is about, its date, its place in a prompt and what disputes it; and refused proposals."""

import sqlalchemy as sa
from alembic import op

from fondly.storage.columns import Instant, Key

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("facts", sa.Column("about", sa.Text))
    op.add_column("facts", sa.Column("occurs_at", Instant))
    op.add_column("facts", sa.Column("pinned", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("facts", sa.Column("weighty", sa.Boolean))
    op.add_column("facts", sa.Column("disputed_by", Key))
    op.create_table(
        "refused_facts",
        sa.Column("id", Key, nullable=False),
        sa.Column("end_user_id", Key, nullable=False),
        sa.Column("message_id", Key, nullable=False),
        sa.Column("text", sa.Text),
        sa.Column("quote", sa.Text),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("created_at", Instant, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_refused_facts"),
        sa.ForeignKeyConstraint(
            ["end_user_id"], ["end_users.id"], name="fk_refused_facts_end_user_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["message_id"], ["messages.id"], name="fk_refused_facts_message_id", ondelete="CASCADE"
        ),
    )
    op.create_index("ix_refused_facts_end_user_id", "refused_facts", ["end_user_id"])
    op.create_index("ix_refused_facts_message_id", "refused_facts", ["message_id"])
