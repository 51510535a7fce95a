"""The titles and summaries of episodes."""

import sqlalchemy as sa
from alembic import op

from fondly.storage.columns import Instant, Json, Key

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "episode_titles",
        sa.Column("id", Key, nullable=False),
        sa.Column("end_user_id", Key, nullable=False),
        sa.Column("agent_id", Key),
        sa.Column("message_ids", Json, nullable=False),
        sa.Column("size", sa.Integer, nullable=False),
        sa.Column("title", sa.Text),
        sa.Column("summary", sa.Text),
        sa.Column("lease_until", Instant),
        sa.PrimaryKeyConstraint("id", name="pk_episode_titles"),
        sa.ForeignKeyConstraint(
            ["end_user_id"], ["end_users.id"], name="fk_episode_titles_end_user_id", ondelete="CASCADE"
        ),
    )
    op.create_index("ix_episode_titles_end_user_id", "episode_titles", ["end_user_id"])
    unwritten = sa.text("title IS NULL")
    op.create_index(
        "ix_episode_titles_unwritten",
        "episode_titles",
        ["id"],
        sqlite_where=unwritten,
        postgresql_where=unwritten,
    )
