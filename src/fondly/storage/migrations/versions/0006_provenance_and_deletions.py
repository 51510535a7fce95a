"""Who stated a fact and who recalls it, refused messages, what was deleted, and credit that is as good as spent."""

import sqlalchemy as sa
from alembic import op

from fondly.storage.columns import Key

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    for table, flag in (("facts", "everyone"), ("messages", "refused"), ("credit_holds", "certain")):
        op.add_column(table, sa.Column(flag, sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("facts", sa.Column("stated_by", sa.Text))
    op.execute("UPDATE facts SET stated_by = 'application' WHERE source = 'customer'")
    # A learnt fact that was then corrected stays as hidden as it was learnt.
    op.execute(
        "UPDATE facts SET everyone = true WHERE scope = 'person' AND source = 'customer' "
        "AND NOT ((agent_id IS NOT NULL OR topic IS NOT NULL) AND updated_at > created_at)"
    )
    refused = sa.text("refused")
    op.create_index(
        "ix_messages_refused", "messages", ["end_user_id"], sqlite_where=refused, postgresql_where=refused
    )
    op.create_table(
        "deleted_items",
        sa.Column("end_user_id", Key, nullable=False),
        sa.Column("id", Key, nullable=False),
        sa.PrimaryKeyConstraint("end_user_id", "id", name="pk_deleted_items"),
        sa.ForeignKeyConstraint(
            ["end_user_id"], ["end_users.id"], name="fk_deleted_items_end_user_id", ondelete="CASCADE"
        ),
    )
