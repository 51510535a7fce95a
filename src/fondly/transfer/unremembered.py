"""Keeps a conversation as a transcript alone, when its source says not to remember it."""

import sqlalchemy as sa

from fondly.conversations import message_store
from fondly.conversations import store as conversations
from fondly.conversations.store import ConversationColumns
from fondly.conversations.types import StoredConversation
from fondly.facts import store as facts
from fondly.recall.service import Recall


def transcript_only(last_seq: int) -> ConversationColumns:
    """The columns that keep its messages from recall, prompts and the reading of facts."""
    return ConversationColumns(
        auto_create_memories=False,
        auto_read=False,
        forgotten_seq=last_seq,
        read_seq=last_seq,
        summary=None,
        summary_seq=0,
        summary_owed=False,
    )


def stop_remembering(connection: sa.Connection, recall: Recall, conversation: StoredConversation) -> None:
    """For one that an earlier run took as remembered. The facts that only it gave go too."""
    person_id = conversation.end_user_id
    said = message_store.walk(connection, conversation.id, 0, conversation.last_seq, words_only=True)
    whole = {each.id: [(0, len(each.content))] for each in said}
    recall.remove_passages(connection, person_id, whole)
    facts.delete(connection, person_id, facts.learnt_only_from(connection, person_id, whole.keys()))
    conversations.advance_forget_epoch(connection, person_id)
    conversations.update(connection, conversation.id, **transcript_only(conversation.last_seq))
