"""Says who wrote a message, where a conversation has more voices than the person's and the agent's."""

import json

from fondly.agents.types import Agent
from fondly.conversations.speakers import is_the_person
from fondly.conversations.types import StoredConversation, StoredMessage
from fondly.models.chat import ChatMessage
from fondly.text.fencing import defuse, fence
from fondly.turns.wording import typed_by_user

_LONGEST_NAME = 60


def as_spoken(message: StoredMessage, text: str, session: StoredConversation, agent: Agent) -> ChatMessage:
    """Other people's words are fenced, and never in the agent's role, since neighbours of one role are joined."""
    name, is_user = (message.name or "").strip(), message.role == "user"
    if name.casefold() in ("", message.role) or (not is_user and name.casefold() == agent.name.casefold()):
        return ChatMessage(message.role, typed_by_user(text) if is_user else defuse(text))
    if not is_user:
        who = " (your colleague, not you)"
    elif is_the_person(name, session):
        who = " (the user)"
    else:
        who = " (not the user)" if session.user_name else ""
    quoted = json.dumps(defuse(name[:_LONGEST_NAME]), ensure_ascii=False)
    return ChatMessage("user", f"{quoted}{who} wrote:\n{fence('message', text)}")
