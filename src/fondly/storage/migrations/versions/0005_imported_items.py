"""What has been imported."""

import sqlalchemy as sa
from alembic import op

from fondly.storage.columns import Key

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "imported_items",
        sa.Column("end_user_id", Key, nullable=False),
        sa.Column("mark", Key, nullable=False),
        sa.PrimaryKeyConstraint("end_user_id", "mark", name="pk_imported_items"),
        sa.ForeignKeyConstraint(
            ["end_user_id"], ["end_users.id"], name="fk_imported_items_end_user_id", ondelete="CASCADE"
        ),
    )
