"""Encoded passages and facts."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from fondly.storage.columns import Key

revision = "0002"
down_revision = "0001"


def _code_columns() -> list[sa.Column[Any]]:
    return [
        sa.Column("encoder", sa.BigInteger, nullable=False),
        sa.Column("token_count", sa.Integer, nullable=False),
        sa.Column("terms", sa.LargeBinary, nullable=False),
        sa.Column("vector", sa.LargeBinary, nullable=False),
        sa.Column("tokens", sa.LargeBinary, nullable=False),
    ]


def _owner(table: str, column: str, parent: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(
        [column], [f"{parent}.id"], name=f"fk_{table}_{column}", ondelete="CASCADE"
    )


def upgrade() -> None:
    op.create_table(
        "memories",
        sa.Column("end_user_id", Key, nullable=False),
        sa.Column("seq", sa.BigInteger, nullable=False, autoincrement=False),
        sa.Column("message_id", Key, nullable=False),
        sa.Column("conversation_id", Key, nullable=False),
        sa.Column("agent_id", Key, nullable=True),
        sa.Column("private", sa.Boolean, nullable=False),
        sa.Column("name", sa.Text, nullable=True),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("emotions", sa.Text, nullable=False),
        sa.Column("traits", sa.LargeBinary, nullable=False),
        *_code_columns(),
        _owner("memories", "end_user_id", "end_users"),
        _owner("memories", "message_id", "messages"),
        sa.PrimaryKeyConstraint("end_user_id", "seq", name="pk_memories"),
    )
    op.create_index("ix_memories_message_id", "memories", ["message_id"])
    op.create_table(
        "fact_memories",
        sa.Column("fact_id", Key, nullable=False),
        sa.Column("end_user_id", Key, nullable=False),
        *_code_columns(),
        _owner("fact_memories", "fact_id", "facts"),
        _owner("fact_memories", "end_user_id", "end_users"),
        sa.PrimaryKeyConstraint("fact_id", name="pk_fact_memories"),
    )
    op.create_index("ix_fact_memories_end_user_id", "fact_memories", ["end_user_id"])
