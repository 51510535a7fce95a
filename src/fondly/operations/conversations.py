"""Conversations, their messages, and recall."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, cast

from fondly._base.values import Role, parse
from fondly.conversations.service import Conversations
from fondly.conversations.types import (
    Conversation,
    ConversationDeletion,
    Message,
    MessagePaging,
    MessageRange,
    NewConversation,
    NewMessage,
    NewMessages,
)
from fondly.forgetting.deletion import Deletion
from fondly.learning.service import Learning
from fondly.learning.types import Compaction, CompactionRequest
from fondly.operations.base import Backend, Emotions
from fondly.operations.routing import route
from fondly.recall.service import Recall
from fondly.recall.types import Context, ContextQuery, PersonQuery, Strategy, Trajectory
from fondly.storage.paging import Page, Paging

_ADD_MESSAGES = route(
    "POST", "/conversations/{conversation_id}/messages", Conversations.add, name="add_messages", creates=True
)


class ConversationOperations(Backend):
    @route("POST", "/conversations", Conversations.create, creates=True)
    async def create_conversation(
        self,
        user_id: str,
        *,
        context_window: int = 4096,
        metadata: Mapping[str, Any] | None = None,
        auto_create_memories: bool = True,
    ) -> Conversation:
        """Starts a conversation that has no agent, and whose messages you add yourself.

        Args:
            user_id: Your own id for the person, which creates them at its first use, or their `eu_` id.
            context_window: The token budget of `get_context`, when that is given none.
            metadata: Your own JSON, stored with it.
            auto_create_memories: False stores its messages, but keeps them from recall and background reading.

        Returns:
            The new conversation.

        Raises:
            NotFound: No person has that `eu_` id.
        """
        new = parse(
            NewConversation,
            user_id=user_id,
            context_window=context_window,
            metadata=metadata,
            auto_create_memories=auto_create_memories,
        )
        return await self._call(Conversations.create, new)

    @route("GET", "/conversations/{conversation_id}", Conversations.get)
    async def get_conversation(self, conversation_id: str) -> Conversation:
        """Reads a conversation, without its messages.

        Args:
            conversation_id: A conversation or an agent's session.

        Returns:
            The conversation.

        Raises:
            NotFound: There is no such conversation.
        """
        return await self._call(Conversations.get, conversation_id)

    @route("GET", "/end-users/{user_id}/conversations", Conversations.list_of_person)
    async def list_conversations(self, user_id: str) -> list[Conversation]:
        """Lists a person's conversations, with agents and without, most recently used first.

        Args:
            user_id: The person.

        Returns:
            All of them.

        Raises:
            NotFound: There is no such person.
        """
        return await self._all(Conversations.list_of_person, user_id, wanted=Paging())

    @route("DELETE", "/conversations/{conversation_id}", Deletion.delete_conversation)
    async def delete_conversation(self, id: str, *, forget_facts: bool = False) -> None:
        """Deletes a conversation with its messages and memories. Facts learnt from it stay, unless you ask.

        Args:
            id: The conversation.
            forget_facts: Also deletes the facts that were learnt from it and from nowhere else.

        Raises:
            NotFound: There is no such conversation.
        """
        await self._call(
            Deletion.delete_conversation, id, parse(ConversationDeletion, forget_facts=forget_facts)
        )

    @_ADD_MESSAGES
    async def add_message(
        self,
        conversation_id: str,
        *,
        role: Role,
        content: str,
        emotions: Emotions = None,
        name: str | None = None,
        created_at: datetime | None = None,
    ) -> Message:
        """Stores a message. On return it is durable and can be recalled.

        Args:
            conversation_id: The conversation.
            role: `user` or `assistant`.
            content: What was said.
            emotions: Each a `label` and an `intensity` from 0 to 1. They are inferred when left out.
            name: Who is speaking.
            created_at: When it was said, for history brought from elsewhere.

        Returns:
            The stored message.

        Raises:
            NotFound: There is no such conversation.
        """
        new = parse(
            NewMessage, role=role, content=content, emotions=emotions, name=name, created_at=created_at
        )
        return cast(Message, await self._call(Conversations.add, conversation_id, new))

    @_ADD_MESSAGES
    async def add_messages(
        self, conversation_id: str, messages: Iterable[Mapping[str, Any]]
    ) -> list[Message]:
        """Stores several messages, all or none. Over HTTP the body is one message, or `{"messages": [...]}`.

        Args:
            conversation_id: The conversation.
            messages: A dict of `add_message`'s keywords for each.

        Returns:
            The stored messages, in order.

        Raises:
            NotFound: There is no such conversation.
            TooLarge: They don't fit in one request to the server.
        """
        added = await self._call(Conversations.add, conversation_id, parse(NewMessages, messages=messages))
        return cast(Page[Message], added).data

    @route(
        "GET", "/conversations/{conversation_id}/messages", Conversations.list_messages, name="list_messages"
    )
    async def get_messages(
        self,
        conversation_id: str,
        *,
        limit: int | None = None,
        before: datetime | None = None,
        after: datetime | None = None,
    ) -> list[Message]:
        """Reads a transcript, oldest first. Over HTTP, pages lead back, or forward when only `after` is given.

        Args:
            conversation_id: The conversation.
            limit: Keeps the newest, or the oldest when only `after` is given.
            before: Keeps those said before this time.
            after: Keeps those said after this time.

        Returns:
            The messages as they were said. Neither compacting nor forgetting changes them.

        Raises:
            NotFound: There is no such conversation.
        """
        asked = parse(MessageRange, limit=limit, before=before, after=after)
        wanted = MessagePaging(before=asked.before, after=asked.after)
        found = await self._all(Conversations.list_messages, conversation_id, wanted=wanted, most=asked.limit)
        return sorted(found, key=lambda message: (message.created_at, message.seq))

    @route("GET", "/messages/{message_id}", Conversations.get_message)
    async def get_message(self, message_id: str) -> Message:
        """Reads one message.

        Args:
            message_id: The message.

        Returns:
            The message.

        Raises:
            NotFound: There is no such message.
        """
        return await self._call(Conversations.get_message, message_id)

    @route("DELETE", "/conversations/{conversation_id}/messages/{message_id}", Deletion.delete_message)
    @route("DELETE", "/messages/{message_id}", Deletion.delete_message, name="delete_message_by_id")
    async def delete_message(self, id: str) -> None:
        """Deletes a message and the facts that came only from it. Replies that repeat it leave recall and prompts.

        Args:
            id: The message.

        Raises:
            NotFound: There is no such message.
        """
        await self._call(Deletion.delete_message, id)

    @route("POST", "/conversations/{conversation_id}/context", Recall.for_conversation)
    async def get_context(
        self,
        conversation_id: str,
        *,
        query: str,
        max_tokens: int | None = None,
        strategy: Strategy | None = None,
        emotions: Emotions = None,
        now: datetime | None = None,
    ) -> Context:
        """Recalls what bears on a query, from all of this person's conversations and facts.

        Args:
            conversation_id: Where the query is asked. Its last messages help with a follow-up.
            query: Usually the person's new message.
            max_tokens: The budget. By default, the conversation's `context_window`.
            strategy: Forces a strategy instead of letting recall choose.
            emotions: How the person feels as they ask.
            now: What "yesterday" and "last week" count from.

        Returns:
            The `memories`, best first, and their `text` for a prompt, within the budget.

        Raises:
            NotFound: There is no such conversation.
        """
        asked = parse(
            ContextQuery, query=query, max_tokens=max_tokens, strategy=strategy, emotions=emotions, now=now
        )
        return await self._call(Recall.for_conversation, conversation_id, asked)

    @route("POST", "/end-users/{user_id}/context", Recall.for_person, name="get_end_user_context")
    async def recall(
        self,
        user_id: str,
        query: str,
        *,
        limit: int | None = None,
        max_tokens: int | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        agent_id: str | None = None,
        strategy: Strategy | None = None,
        emotions: Emotions = None,
        now: datetime | None = None,
    ) -> Context:
        """Recalls what a new conversation of this person's would. Nothing is stored.

        Args:
            user_id: The person.
            query: A question or a topic.
            limit: The most memories to return.
            max_tokens: The budget. By default, 4,096.
            since: Leaves out what was said before this.
            until: Leaves out what was said after this.
            agent_id: Recalls what this agent would. By default, what a conversation with no agent would.
            strategy: Forces a strategy instead of letting recall choose.
            emotions: How the person feels as they ask.
            now: What "yesterday" and "last week" count from.

        Returns:
            The same as `get_context`.

        Raises:
            NotFound: There is no such person or agent.
        """
        asked = parse(
            PersonQuery,
            query=query,
            limit=limit,
            max_tokens=max_tokens,
            since=since,
            until=until,
            agent_id=agent_id,
            strategy=strategy,
            emotions=emotions,
            now=now,
        )
        return await self._call(Recall.for_person, user_id, asked)

    @route("GET", "/conversations/{conversation_id}/emotions", Conversations.emotional_trajectory)
    async def get_emotional_trajectory(self, conversation_id: str) -> Trajectory:
        """Follows the emotions through a conversation.

        Args:
            conversation_id: The conversation.

        Returns:
            Labels, valence and arousal for each message, with their trend and volatility.

        Raises:
            NotFound: There is no such conversation.
        """
        return await self._call(Conversations.emotional_trajectory, conversation_id)

    @route(
        "POST",
        "/conversations/{conversation_id}/compact",
        Learning.compact,
        name="compact_conversation",
        errors=[409, 502],
    )
    async def compact(self, conversation_id: str, *, extract_facts: bool | None = None) -> Compaction:
        """Has the chat model summarise all but the last few messages, for later prompts.

        Args:
            conversation_id: The conversation.
            extract_facts: Whether to learn facts as well. By default, as its agent does.

        Returns:
            The summary, how far it reaches, and what it cost.

        Raises:
            NotFound: There is no such conversation.
            NothingToCompact: Nothing is new since the last summary.
            UnusableSummary: The summary was empty, or no shorter than its source.
            Conflict: Another compaction finished first, or something was forgotten meanwhile.
            ModelFailed: The chat model failed.
            ModelNotConfigured: There is no chat model.
        """
        return await self._call(
            Learning.compact, conversation_id, parse(CompactionRequest, extract_facts=extract_facts)
        )
