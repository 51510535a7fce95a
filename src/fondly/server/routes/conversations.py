"""The memory API: the library's calls, over HTTP."""

from typing import Annotated

from fastapi import Body, Query
from pydantic import Discriminator, Tag

from fondly._base.values import MANY, ONE
from fondly.conversations.types import (
    Conversation,
    Message,
    MessagePaging,
    NewConversation,
    NewMessage,
    NewMessages,
)
from fondly.learning.service import Compaction, CompactionRequest, FactsRead
from fondly.recall.types import Context, ContextQuery, Trajectory
from fondly.server.http.auth import Caller, TheCore, guarded_router
from fondly.server.http.errors import documented
from fondly.storage.paging import Page

router = guarded_router("api", "Memory")


@router.post("/conversations", status_code=201)
def create_conversation(core: TheCore, caller: Caller, new: NewConversation) -> Conversation:
    """A conversation with no agent, whose messages you add yourself."""
    return core.transcripts.create(caller, new)


@router.get("/conversations/{conversation_id}")
def get_conversation(core: TheCore, caller: Caller, conversation_id: str) -> Conversation:
    return core.transcripts.get(caller, conversation_id)


@router.delete("/conversations/{conversation_id}", status_code=204)
async def delete_conversation(
    core: TheCore, caller: Caller, conversation_id: str, forget_facts: bool = False
) -> None:
    """Its messages and memories go. Facts stay, unless `forget_facts` drops those learnt from it alone."""
    await core.resources.encoding.run(
        core.deletion.delete_conversation, caller, conversation_id, forget_facts=forget_facts
    )


def _one_or_many(body: object) -> str:
    return MANY if isinstance(body, dict) and "messages" in body else ONE


OneOrMany = Annotated[
    Annotated[NewMessage, Tag(ONE)] | Annotated[NewMessages, Tag(MANY)], Discriminator(_one_or_many)
]


@router.post("/conversations/{conversation_id}/messages", status_code=201)
async def add_messages(
    core: TheCore, caller: Caller, conversation_id: str, new: Annotated[OneOrMany, Body()]
) -> Message | Page[Message]:
    """Adds one message, or with `{"messages": [...]}` several, all or none."""
    many = new.messages if isinstance(new, NewMessages) else [new]
    added = await core.resources.encoding.run(core.transcripts.add, caller, conversation_id, many)
    return Page[Message](data=added, next_cursor=None) if isinstance(new, NewMessages) else added[0]


@router.get("/conversations/{conversation_id}/messages")
def list_messages(
    core: TheCore, caller: Caller, conversation_id: str, wanted: Annotated[MessagePaging, Query()]
) -> Page[Message]:
    """Each page is oldest first. Pages lead back from the newest, or forward when only `after` is given."""
    return core.transcripts.page(caller, conversation_id, wanted)


@router.delete("/conversations/{conversation_id}/messages/{message_id}", status_code=204)
async def delete_message(core: TheCore, caller: Caller, conversation_id: str, message_id: str) -> None:
    """Facts that came only from it go too, and replies that repeat it leave recall and prompts."""
    await core.resources.encoding.run(core.deletion.delete_message, caller, message_id, conversation_id)


@router.post("/conversations/{conversation_id}/context")
async def get_context(core: TheCore, caller: Caller, conversation_id: str, asked: ContextQuery) -> Context:
    """What is worth remembering for a query, from all of this person's conversations and facts."""
    return await core.resources.encoding.run(core.transcripts.context, caller, conversation_id, asked)


@router.get("/conversations/{conversation_id}/emotions")
def get_emotional_trajectory(core: TheCore, caller: Caller, conversation_id: str) -> Trajectory:
    return core.transcripts.emotional_trajectory(caller, conversation_id)


@router.post("/conversations/{conversation_id}/compact", responses=documented(409, 502))
async def compact_conversation(
    core: TheCore, caller: Caller, conversation_id: str, request: CompactionRequest | None = None
) -> Compaction:
    return await core.compactor.compact(caller, conversation_id, request or CompactionRequest())


@router.post("/conversations/{conversation_id}/read-facts", responses=documented(409, 502))
async def read_facts(core: TheCore, caller: Caller, conversation_id: str) -> FactsRead:
    """Learns facts from the unread messages now, without compacting."""
    return await core.compactor.read_facts(caller, conversation_id)
