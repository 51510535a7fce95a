"""The titles and summaries that a model has written, or has yet to write."""

import sqlalchemy as sa

from fondly.storage.columns import Instant, Json, Key
from fondly.storage.schema import DERIVED, metadata, owner, required

# A query must spell this as the partial index does, for the database to use it.
UNWRITTEN = sa.text("title IS NULL")

episode_titles = sa.Table(
    "episode_titles",
    metadata,
    sa.Column("id", Key, primary_key=True),
    owner("end_user_id", "end_users", index=True),
    # Whose model writes it. Null for the default model.
    sa.Column("agent_id", Key),
    # All that the model is shown. It fits only an episode that holds them all, which keeps it in scope.
    required("message_ids", Json),
    # How many messages the episode had.
    required("size", sa.Integer),
    # Null until it is written, and empty if the model wouldn't write one.
    sa.Column("title", sa.Text),
    sa.Column("summary", sa.Text),
    sa.Column("lease_until", Instant),
    sa.Index("ix_episode_titles_unwritten", "id", sqlite_where=UNWRITTEN, postgresql_where=UNWRITTEN),
    info=DERIVED,
)
