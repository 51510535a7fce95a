"""What live sockets follow, what taking back needs, failed turns, and dates that recur."""

import sqlalchemy as sa
from alembic import op

from fondly.storage.columns import Instant, Json, Key

revision = "0009"
down_revision = "0008"


def _owned(table: str, column: str, owner: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint([column], [f"{owner}.id"], name=f"fk_{table}_{column}", ondelete="CASCADE")


def upgrade() -> None:
    op.add_column("conversations", sa.Column("turn_answers_seq", sa.Integer))
    op.add_column("messages", sa.Column("error", Json))
    op.add_column("messages", sa.Column("edited_at", Instant))
    op.add_column("relations", sa.Column("earlier_notes", Json))
    op.add_column("facts", sa.Column("yearly", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("facts", sa.Column("ended_by", Key))
    dated = sa.text("occurs_at IS NOT NULL")
    op.create_index(
        "ix_facts_dated", "facts", ["yearly", "occurs_at"], sqlite_where=dated, postgresql_where=dated
    )
    op.create_table(
        "signals",
        sa.Column("number", sa.Integer, nullable=False, autoincrement=False),
        sa.Column("topic", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("number", name="pk_signals"),
    )
    op.create_table(
        "conversation_changes",
        sa.Column("conversation_id", Key, nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("change", Json, nullable=False),
        sa.PrimaryKeyConstraint("conversation_id", "number", name="pk_conversation_changes"),
        _owned("conversation_changes", "conversation_id", "conversations"),
    )
    op.create_table(
        "drafts",
        sa.Column("conversation_id", Key, nullable=False),
        sa.Column("end_user_id", Key, nullable=False),
        sa.Column("turn_seq", sa.Integer, nullable=False),
        sa.Column("progress", Json),
        sa.Column("stop", sa.Boolean, nullable=False),
        sa.Column("heard_sentences", sa.Integer),
        sa.PrimaryKeyConstraint("conversation_id", name="pk_drafts"),
        _owned("drafts", "conversation_id", "conversations"),
        _owned("drafts", "end_user_id", "end_users"),
    )
