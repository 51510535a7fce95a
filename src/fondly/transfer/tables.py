"""What has been imported."""

import sqlalchemy as sa

from fondly.storage.columns import Key
from fondly.storage.schema import metadata, owner

# A row outlives what it stands for, so that importing a file again doesn't undo a deletion.
imported_items = sa.Table(
    "imported_items",
    metadata,
    owner("end_user_id", "end_users", primary_key=True),
    # A message's hexadecimal digest, or the prefixed id that something had in an export.
    sa.Column("mark", Key, primary_key=True),
)
