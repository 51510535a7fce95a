"""How each agent stands with each person."""

import sqlalchemy as sa

from fondly.storage.columns import Instant, Json
from fondly.storage.schema import metadata, owner, required

relations = sa.Table(
    "relations",
    metadata,
    owner("end_user_id", "end_users", primary_key=True),
    owner("agent_id", "agents", primary_key=True, index=True),
    required("warmth", sa.Double, 0.0),
    required("trust", sa.Double, 0.0),
    required("disclosure", sa.Double, 0.0),
    sa.Column("note", sa.Text),
    # The latest turns that wrote a note, each with the note that it replaced, for taking them back.
    sa.Column("earlier_notes", Json),
    required("recorded", sa.Integer, 0),
    required("turns", sa.Integer, 0),
    required("conversations", sa.Integer, 0),
    required("first_met_at", Instant),
    required("last_seen_at", Instant),
)
