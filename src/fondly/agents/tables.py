"""Agents."""

import sqlalchemy as sa

from fondly.storage.columns import Instant, Json, Key
from fondly.storage.schema import metadata, owner, required

agents = sa.Table(
    "agents",
    metadata,
    sa.Column("id", Key, primary_key=True),
    owner("organization_id", "organizations", index=True),
    required("config", Json),
    required("signing_secret", sa.Text),
    required("created_at", Instant),
    required("updated_at", Instant),
)
