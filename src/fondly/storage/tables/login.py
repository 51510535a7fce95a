"""Codes that sign an operator in to the web app."""

import sqlalchemy as sa

from fondly.storage.columns import Instant, Key
from fondly.storage.tables.base import metadata, owner, required

login_codes = sa.Table(
    "login_codes",
    metadata,
    sa.Column("code_hash", Key, primary_key=True),
    owner("organization_id", "organizations"),
    # The customer's id of the person whom the operator chats as.
    required("user_id", Key),
    required("expires_at", Instant),
)
