"""Agents' knowledge, and tool calls that no reply holds yet."""

import sqlalchemy as sa
from alembic import op

from fondly.storage.columns import Instant, Json, Key

revision = "0003"
down_revision = "0002"


def _owner(table: str, column: str, parent: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(
        [column], [f"{parent}.id"], name=f"fk_{table}_{column}", ondelete="CASCADE"
    )


def upgrade() -> None:
    op.create_table(
        "knowledge_versions",
        sa.Column("agent_id", Key, nullable=False),
        sa.Column("seq", sa.BigInteger, nullable=False),
        sa.Column("epoch", sa.BigInteger, nullable=False),
        _owner("knowledge_versions", "agent_id", "agents"),
        sa.PrimaryKeyConstraint("agent_id", name="pk_knowledge_versions"),
    )
    op.create_table(
        "knowledge_entries",
        sa.Column("id", Key, nullable=False),
        sa.Column("agent_id", Key, nullable=False),
        sa.Column("title", sa.Text, nullable=False),
        sa.Column("digest", Key, nullable=False),
        sa.Column("characters", sa.Integer, nullable=False),
        sa.Column("passages", sa.Integer, nullable=False),
        sa.Column("created_at", Instant, nullable=False),
        _owner("knowledge_entries", "agent_id", "agents"),
        sa.PrimaryKeyConstraint("id", name="pk_knowledge_entries"),
        sa.UniqueConstraint("agent_id", "digest", name="uq_knowledge_entries_agent_id_digest"),
    )
    op.create_table(
        "knowledge_passages",
        sa.Column("agent_id", Key, nullable=False),
        sa.Column("seq", sa.BigInteger, nullable=False, autoincrement=False),
        sa.Column("entry_id", Key, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("encoder", sa.BigInteger, nullable=False),
        sa.Column("token_count", sa.Integer, nullable=False),
        sa.Column("terms", sa.LargeBinary, nullable=False),
        sa.Column("vector", sa.LargeBinary, nullable=False),
        sa.Column("tokens", sa.LargeBinary, nullable=False),
        _owner("knowledge_passages", "agent_id", "agents"),
        _owner("knowledge_passages", "entry_id", "knowledge_entries"),
        sa.PrimaryKeyConstraint("agent_id", "seq", name="pk_knowledge_passages"),
    )
    op.create_index("ix_knowledge_passages_entry_id", "knowledge_passages", ["entry_id"])
    op.create_table(
        "unanswered_calls",
        sa.Column("message_id", Key, nullable=False),
        sa.Column("conversation_id", Key, nullable=False),
        sa.Column("calls", Json, nullable=False),
        sa.Column("forget_epoch", sa.BigInteger, nullable=False),
        _owner("unanswered_calls", "message_id", "messages"),
        _owner("unanswered_calls", "conversation_id", "conversations"),
        sa.PrimaryKeyConstraint("message_id", name="pk_unanswered_calls"),
    )
    op.create_index("ix_unanswered_calls_conversation_id", "unanswered_calls", ["conversation_id"])
