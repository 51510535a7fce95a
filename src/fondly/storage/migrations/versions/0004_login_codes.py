"""Sign-in codes for the web app."""

import sqlalchemy as sa
from alembic import op

from fondly.storage.columns import Instant, Key

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "login_codes",
        sa.Column("code_hash", Key, nullable=False),
        sa.Column("organization_id", Key, nullable=False),
        sa.Column("user_id", Key, nullable=False),
        sa.Column("expires_at", Instant, nullable=False),
        sa.ForeignKeyConstraint(
            ["organization_id"],
            ["organizations.id"],
            name="fk_login_codes_organization_id",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("code_hash", name="pk_login_codes"),
    )
