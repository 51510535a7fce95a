"""Conversations with an agent: opening, resuming, listing and reading them."""

from datetime import timedelta

import sqlalchemy as sa

from fondly.agents.store import find_agent
from fondly.agents.types import Agent
from fondly.conversations import rows
from fondly.conversations.types import (
    NewConversation,
    OpenSession,
    SessionChanges,
    SessionInfo,
    SessionTranscript,
)
from fondly.identity.access import Access
from fondly.identity.people import ensure_person, find_person
from fondly.relations.store import relation_with
from fondly.resources import Service
from fondly.storage.database import Row
from fondly.storage.paging import Page, Paging, fetch_page
from fondly.storage.tables.conversations import conversations, messages
from fondly.storage.tables.identity import organizations

_BY_USE = [conversations.c.updated_at, conversations.c.id]


def _as_info(row: Row) -> SessionInfo:
    return SessionInfo(**row._mapping)


class Sessions(Service):
    def open(self, access: Access, wanted: OpenSession) -> SessionTranscript:
        with self.database.write() as connection:
            if access.is_ephemeral:
                # Naming someone else is a 403, and comes before an unknown agent's 404.
                find_person(connection, access, wanted.end_user_id)
            agent = find_agent(connection, access, wanted.agent_id, lock=True)
            person = ensure_person(connection, access, wanted.end_user_id, self.now())
            session_id = (
                None if wanted.resume is False else self._resumable(connection, access, person, agent)
            )
            resumed = session_id is not None and rows.last_message(connection, session_id) is not None
            if session_id is None:
                new = NewConversation(user_id=person.id)
                session_id = rows.insert_conversation(
                    connection, person.id, new, self.now(), agent_id=agent.id
                )
            if not resumed and wanted.title is not None:
                rows.update_conversation(connection, session_id, title=wanted.title)
            return _transcript(connection, access, session_id, Paging(), resumed=resumed)

    def _resumable(self, connection: sa.Connection, access: Access, person: Row, agent: Agent) -> str | None:
        limits = self.limits.agents.sessions
        own_limit = sa.select(organizations.c.resume_max_age_days).where(
            organizations.c.id == access.organization_id
        )
        days = connection.scalar(own_limit)
        if days is None:
            days = limits.resume_max_age_days
        if days == 0:
            return None
        young = sa.or_(
            conversations.c.created_at >= self.now() - timedelta(days=days),
            conversations.c.updated_at >= self.now() - timedelta(seconds=limits.resume_active_seconds),
        )
        session_id: str | None = connection.scalar(
            sa.select(conversations.c.id)
            .where(conversations.c.end_user_id == person.id, conversations.c.agent_id == agent.id, young)
            .order_by(*(key.desc() for key in _BY_USE))
            .limit(1)
        )
        return session_id

    def list(self, access: Access, paging: Paging) -> Page[SessionInfo]:
        query = conversations.select().where(
            conversations.c.end_user_id == access.end_user_id, conversations.c.agent_id.is_not(None)
        )
        if access.agent_ids is not None:
            query = query.where(conversations.c.agent_id.in_(access.agent_ids))
        with self.database.read() as connection:
            return fetch_page(connection, query, _BY_USE, paging, _as_info, descending=True)

    def get(self, access: Access, session_id: str) -> SessionInfo:
        with self.database.read() as connection:
            return _as_info(rows.find_session(connection, access, session_id)[0])

    def read(self, access: Access, session_id: str, paging: Paging) -> SessionTranscript:
        with self.database.snapshot() as connection:
            return _transcript(connection, access, session_id, paging, resumed=False)

    def update(self, access: Access, session_id: str, changes: SessionChanges) -> SessionInfo:
        with self.database.write() as connection:
            rows.lock_conversation(connection, access, session_id)
            if changes.model_fields_set:
                rows.update_conversation(connection, session_id, title=changes.title)
            return _as_info(rows.find_session(connection, access, session_id)[0])


def _transcript(
    connection: sa.Connection, access: Access, session_id: str, paging: Paging, *, resumed: bool
) -> SessionTranscript:
    session, agent = rows.find_session(connection, access, session_id)
    page = fetch_page(
        connection, rows.messages_of(session_id), [messages.c.seq], paging, rows.as_message, descending=True
    )
    page.data.reverse()
    relation = relation_with(connection, agent, session.end_user_id)
    return SessionTranscript(**session._mapping, messages=page, relation=relation, resumed=resumed)
