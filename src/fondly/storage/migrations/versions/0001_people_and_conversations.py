"""People, keys, agents, conversations, facts and relations."""

import sqlalchemy as sa
from alembic import op

from fondly.storage.columns import Key

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "organizations",
        sa.Column("id", Key, nullable=False),
        sa.Column("name", Key, nullable=False),
        sa.Column("resume_max_age_days", sa.Integer(), nullable=True),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_organizations"),
        sa.UniqueConstraint("name", name="uq_organizations_name"),
    )
    op.create_table(
        "store_info",
        sa.Column("name", Key, nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_store_info"),
    )
    op.create_table(
        "agents",
        sa.Column("id", Key, nullable=False),
        sa.Column("organization_id", Key, nullable=False),
        sa.Column("config", sa.JSON, nullable=False),
        sa.Column("signing_secret", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("updated_at", sa.BigInteger, nullable=False),
        sa.ForeignKeyConstraint(
            ["organization_id"], ["organizations.id"], name="fk_agents_organization_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_agents"),
    )
    op.create_index("ix_agents_organization_id", "agents", ["organization_id"], unique=False)
    op.create_table(
        "api_keys",
        sa.Column("id", Key, nullable=False),
        sa.Column("organization_id", Key, nullable=False),
        sa.Column("token_hash", Key, nullable=False),
        sa.Column("name", sa.Text(), nullable=True),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("expires_at", sa.BigInteger, nullable=True),
        sa.Column("revoked_at", sa.BigInteger, nullable=True),
        sa.ForeignKeyConstraint(
            ["organization_id"], ["organizations.id"], name="fk_api_keys_organization_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_api_keys"),
        sa.UniqueConstraint("token_hash", name="uq_api_keys_token_hash"),
    )
    op.create_index("ix_api_keys_organization_id", "api_keys", ["organization_id"], unique=False)
    op.create_table(
        "end_users",
        sa.Column("id", Key, nullable=False),
        sa.Column("organization_id", Key, nullable=False),
        sa.Column("external_id", Key, nullable=False),
        sa.Column("name", sa.Text(), nullable=True),
        sa.Column("timezone", sa.Text(), nullable=False),
        sa.Column("metadata", sa.JSON, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("digest_key", sa.Text(), nullable=False),
        sa.Column("forget_epoch", sa.BigInteger(), nullable=False),
        sa.Column("memory_seq", sa.BigInteger(), nullable=False),
        sa.Column("index_epoch", sa.BigInteger(), nullable=False),
        sa.Column("facts_version", sa.BigInteger(), nullable=False),
        sa.Column("work_lease", Key, nullable=True),
        sa.Column("work_lease_until", sa.BigInteger, nullable=True),
        sa.Column("work_failures", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["organization_id"], ["organizations.id"], name="fk_end_users_organization_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_end_users"),
        sa.UniqueConstraint(
            "organization_id", "external_id", name="uq_end_users_organization_id_external_id"
        ),
    )
    op.create_index("ix_end_users_organization_id_id", "end_users", ["organization_id", "id"], unique=False)
    op.create_table(
        "conversations",
        sa.Column("id", Key, nullable=False),
        sa.Column("end_user_id", Key, nullable=False),
        sa.Column("agent_id", Key, nullable=True),
        sa.Column("title", sa.Text(), nullable=True),
        sa.Column("metadata", sa.JSON, nullable=False),
        sa.Column("context_window", sa.Integer(), nullable=False),
        sa.Column("auto_create_memories", sa.Boolean(), nullable=False),
        sa.Column("auto_read", sa.Boolean(), nullable=False),
        sa.Column("import_key", Key, nullable=True),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("updated_at", sa.BigInteger, nullable=False),
        sa.Column("last_seq", sa.Integer(), nullable=False),
        sa.Column("turn_seq", sa.Integer(), nullable=False),
        sa.Column("read_seq", sa.Integer(), nullable=False),
        sa.Column("forgotten_seq", sa.Integer(), nullable=False),
        sa.Column("summary", sa.Text(), nullable=True),
        sa.Column("summary_seq", sa.Integer(), nullable=False),
        sa.Column("summary_owed", sa.Boolean(), nullable=False),
        sa.Column("counted_in_relation", sa.Boolean(), nullable=False),
        sa.Column("turn_lease", Key, nullable=True),
        sa.Column("turn_lease_until", sa.BigInteger, nullable=True),
        sa.Column("turn_client_id", Key, nullable=True),
        sa.ForeignKeyConstraint(
            ["agent_id"], ["agents.id"], name="fk_conversations_agent_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["end_user_id"], ["end_users.id"], name="fk_conversations_end_user_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_conversations"),
        sa.UniqueConstraint("end_user_id", "import_key", name="uq_conversations_end_user_id_import_key"),
    )
    op.create_index("ix_conversations_agent_id", "conversations", ["agent_id"], unique=False)
    op.create_index(
        "ix_conversations_end_user_id_updated_at_id",
        "conversations",
        ["end_user_id", "updated_at", "id"],
        unique=False,
    )
    op.create_index(
        "ix_conversations_summary_owed",
        "conversations",
        ["id"],
        unique=False,
        sqlite_where=sa.text("summary_owed"),
        postgresql_where=sa.text("summary_owed"),
    )
    op.create_index(
        "ix_conversations_unread",
        "conversations",
        ["updated_at"],
        unique=False,
        sqlite_where=sa.text("auto_read AND read_seq < last_seq"),
        postgresql_where=sa.text("auto_read AND read_seq < last_seq"),
    )
    op.create_table(
        "ephemeral_keys",
        sa.Column("id", Key, nullable=False),
        sa.Column("end_user_id", Key, nullable=False),
        sa.Column("token_hash", Key, nullable=False),
        sa.Column("agent_ids", sa.JSON, nullable=True),
        sa.Column("scopes", sa.JSON, nullable=False),
        sa.Column("context", sa.JSON, nullable=True),
        sa.Column("credit_tokens", sa.BigInteger(), nullable=True),
        sa.Column("spent_tokens", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("expires_at", sa.BigInteger, nullable=False),
        sa.ForeignKeyConstraint(
            ["end_user_id"], ["end_users.id"], name="fk_ephemeral_keys_end_user_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_ephemeral_keys"),
        sa.UniqueConstraint("token_hash", name="uq_ephemeral_keys_token_hash"),
    )
    op.create_index("ix_ephemeral_keys_end_user_id", "ephemeral_keys", ["end_user_id"], unique=False)
    op.create_index("ix_ephemeral_keys_expires_at", "ephemeral_keys", ["expires_at"], unique=False)
    op.create_table(
        "facts",
        sa.Column("id", Key, nullable=False),
        sa.Column("end_user_id", Key, nullable=False),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("digest", Key, nullable=False),
        sa.Column("topic", sa.Text(), nullable=True),
        sa.Column("scope", sa.Text(), nullable=False),
        sa.Column("agent_id", Key, nullable=True),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("said_at", sa.BigInteger, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("updated_at", sa.BigInteger, nullable=False),
        sa.Column("confirmed_at", sa.BigInteger, nullable=True),
        sa.Column("replaced_at", sa.BigInteger, nullable=True),
        sa.Column("replaced_by", Key, nullable=True),
        sa.ForeignKeyConstraint(["agent_id"], ["agents.id"], name="fk_facts_agent_id", ondelete="SET NULL"),
        sa.ForeignKeyConstraint(
            ["end_user_id"], ["end_users.id"], name="fk_facts_end_user_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["replaced_by"], ["facts.id"], name="fk_facts_replaced_by", ondelete="SET NULL"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_facts"),
        sa.UniqueConstraint("end_user_id", "seq", name="uq_facts_end_user_id_seq"),
    )
    op.create_index("ix_facts_agent_id", "facts", ["agent_id"], unique=False)
    op.create_index("ix_facts_end_user_id_digest", "facts", ["end_user_id", "digest"], unique=False)
    op.create_index("ix_facts_replaced_at", "facts", ["replaced_at"], unique=False)
    op.create_index("ix_facts_replaced_by", "facts", ["replaced_by"], unique=False)
    op.create_table(
        "forgotten_facts",
        sa.Column("end_user_id", Key, nullable=False),
        sa.Column("digest", Key, nullable=False),
        sa.Column("kept_to", Key, nullable=False),
        sa.Column("forgotten_at", sa.BigInteger, nullable=False),
        sa.ForeignKeyConstraint(
            ["end_user_id"], ["end_users.id"], name="fk_forgotten_facts_end_user_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("end_user_id", "digest", "kept_to", name="pk_forgotten_facts"),
    )
    op.create_table(
        "relations",
        sa.Column("end_user_id", Key, nullable=False),
        sa.Column("agent_id", Key, nullable=False),
        sa.Column("warmth", sa.Double(), nullable=False),
        sa.Column("trust", sa.Double(), nullable=False),
        sa.Column("disclosure", sa.Double(), nullable=False),
        sa.Column("note", sa.Text(), nullable=True),
        sa.Column("recorded", sa.Integer(), nullable=False),
        sa.Column("turns", sa.Integer(), nullable=False),
        sa.Column("conversations", sa.Integer(), nullable=False),
        sa.Column("first_met_at", sa.BigInteger, nullable=False),
        sa.Column("last_seen_at", sa.BigInteger, nullable=False),
        sa.ForeignKeyConstraint(
            ["agent_id"], ["agents.id"], name="fk_relations_agent_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["end_user_id"], ["end_users.id"], name="fk_relations_end_user_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("end_user_id", "agent_id", name="pk_relations"),
    )
    op.create_index("ix_relations_agent_id", "relations", ["agent_id"], unique=False)
    op.create_table(
        "credit_holds",
        sa.Column("id", Key, nullable=False),
        sa.Column("key_id", Key, nullable=False),
        sa.Column("tokens", sa.BigInteger(), nullable=False),
        sa.Column("expires_at", sa.BigInteger, nullable=False),
        sa.ForeignKeyConstraint(
            ["key_id"], ["ephemeral_keys.id"], name="fk_credit_holds_key_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_credit_holds"),
    )
    op.create_index("ix_credit_holds_key_id", "credit_holds", ["key_id"], unique=False)
    op.create_table(
        "messages",
        sa.Column("id", Key, nullable=False),
        sa.Column("conversation_id", Key, nullable=False),
        sa.Column("end_user_id", Key, nullable=False),
        sa.Column("seq", sa.Integer(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=True),
        sa.Column("content", sa.Text(), nullable=False),
        sa.Column("emotions", sa.JSON, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("private", sa.Boolean(), nullable=False),
        sa.Column("forgotten_spans", sa.JSON, nullable=True),
        sa.Column("client_id", Key, nullable=True),
        sa.Column("answers_seq", sa.Integer(), nullable=True),
        sa.Column("details", sa.JSON, nullable=True),
        sa.ForeignKeyConstraint(
            ["conversation_id"], ["conversations.id"], name="fk_messages_conversation_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["end_user_id"], ["end_users.id"], name="fk_messages_end_user_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_messages"),
        sa.UniqueConstraint("conversation_id", "seq", name="uq_messages_conversation_id_seq"),
    )
    op.create_index(
        "ix_messages_conversation_id_client_id",
        "messages",
        ["conversation_id", "client_id"],
        unique=True,
        sqlite_where=sa.text("client_id IS NOT NULL"),
        postgresql_where=sa.text("client_id IS NOT NULL"),
    )
    op.create_index(
        "ix_messages_conversation_id_created_at_seq",
        "messages",
        ["conversation_id", "created_at", "seq"],
        unique=False,
    )
    op.create_index("ix_messages_end_user_id", "messages", ["end_user_id"], unique=False)
    op.create_table(
        "fact_sources",
        sa.Column("fact_id", Key, nullable=False),
        sa.Column("message_id", Key, nullable=False),
        sa.Column("span_start", sa.Integer(), nullable=False),
        sa.Column("span_end", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["fact_id"], ["facts.id"], name="fk_fact_sources_fact_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["message_id"], ["messages.id"], name="fk_fact_sources_message_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("fact_id", "message_id", "span_start", name="pk_fact_sources"),
    )
    op.create_index("ix_fact_sources_message_id", "fact_sources", ["message_id"], unique=False)
