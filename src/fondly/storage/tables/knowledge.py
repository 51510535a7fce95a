"""What agents can look up, and the tool calls that no reply holds yet."""

import sqlalchemy as sa

from fondly.storage.columns import Instant, Json, Key
from fondly.storage.tables.base import epoch, metadata, owner, required
from fondly.storage.tables.memories import embedding_columns

# What a cached index is checked against: passages appended, and passages removed or encoded again.
knowledge_versions = sa.Table(
    "knowledge_versions",
    metadata,
    owner("agent_id", "agents", primary_key=True),
    required("seq", sa.BigInteger, 0),
    epoch("epoch"),
)

knowledge_entries = sa.Table(
    "knowledge_entries",
    metadata,
    sa.Column("id", Key, primary_key=True),
    owner("agent_id", "agents"),
    required("title", sa.Text),
    # Of the title and the text, so that adding the same again is harmless.
    required("digest", Key),
    required("characters", sa.Integer),
    required("passages", sa.Integer),
    required("created_at", Instant),
    sa.UniqueConstraint("agent_id", "digest"),
)

knowledge_passages = sa.Table(
    "knowledge_passages",
    metadata,
    owner("agent_id", "agents", primary_key=True),
    sa.Column("seq", sa.BigInteger, primary_key=True, autoincrement=False),
    owner("entry_id", "knowledge_entries", index=True),
    required("text", sa.Text),
    *embedding_columns(),
)

# Calls made for a message that has no reply yet, written before each is made, so that none is made twice.
unanswered_calls = sa.Table(
    "unanswered_calls",
    metadata,
    owner("message_id", "messages", primary_key=True),
    owner("conversation_id", "conversations", index=True),
    required("calls", Json),
    # The person's, when the calls were made. Once something has been forgotten since, they are not used.
    required("forget_epoch", sa.BigInteger),
)
