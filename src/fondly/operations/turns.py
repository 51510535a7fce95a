"""Talking with an agent."""

from collections.abc import AsyncIterator

from fondly._base.values import parse
from fondly.agents.service import Agents
from fondly.conversations.service import Conversations
from fondly.conversations.sessions import Sessions
from fondly.conversations.types import Message, OpenSession, SessionTranscript
from fondly.errors import Conflict
from fondly.operations.base import Backend, Emotions
from fondly.operations.routing import route
from fondly.turns.client_calls import FunctionCalls, Functions
from fondly.turns.events import MessageUpdated, TurnEvent
from fondly.turns.service import Turns
from fondly.turns.turn import Turn
from fondly.turns.types import Interruption, UserMessage

_REPLY = route("POST", "/conversations/{conversation_id}/reply", Turns.reply, by_hand=True)


class TurnOperations(Backend):
    @route("POST", "/sessions", Sessions.open, name="open_end_user_session", creates=True)
    async def open_session(
        self, agent_id: str, user_id: str, *, resume: bool | None = None, title: str | None = None
    ) -> SessionTranscript:
        """Continues a person's latest conversation with an agent if it is young enough, or starts one.

        Args:
            agent_id: The agent.
            user_id: Your own id for the person, which creates them at its first use, or their `eu_` id.
            resume: False always starts a new conversation.
            title: For a new conversation. It is ignored when one is resumed.

        Returns:
            The session, with its newest messages, the relation, and whether it was `resumed`.

        Raises:
            NotFound: There is no such agent.
        """
        wanted = parse(OpenSession, agent_id=agent_id, end_user_id=user_id, resume=resume, title=title)
        return await self._call(Sessions.open, wanted)

    @route("POST", "/conversations/{conversation_id}/greet", Turns.greet)
    async def greet(self, session_id: str) -> Message | None:
        """Has the agent say its `first_message`, if it has one and the conversation is empty.

        Args:
            session_id: The session.

        Returns:
            The stored greeting, or None if there was nothing to say.

        Raises:
            NotFound: There is no such session.
        """
        return await self._call(Turns.greet, session_id)

    @_REPLY
    async def reply(
        self,
        session_id: str,
        text: str,
        *,
        id: str | None = None,
        emotions: Emotions = None,
        tools: Functions | None = None,
    ) -> Message:
        """Takes one whole turn: stores the person's message, and has the agent answer it.

        Args:
            session_id: The session.
            text: What the person says.
            id: Your own id for the message. With one, calling again after a failure stores nothing twice.
            emotions: How they feel. They are inferred when left out.
            tools: A function, plain or async, for each of the agent's client tools to offer, by its name.

        Returns:
            The stored reply.

        Raises:
            NotFound: There is no such session.
            TurnInProgress: The agent is still answering another message in it.
            Conflict: The `id` was used for other text, or the reply was interrupted before its first word.
            ModelFailed: The chat model failed. The person's message stays stored.
            ModelNotConfigured: There is no chat model.
        """
        turn = await self._begin(session_id, parse(UserMessage, text=text, id=id, emotions=emotions), tools)
        if (message := (await turn.outcome()).message) is None:
            raise Conflict("The reply was interrupted before its first word.")
        return message

    @_REPLY
    async def stream_reply(
        self,
        session_id: str,
        text: str,
        *,
        id: str | None = None,
        emotions: Emotions = None,
        tools: Functions | None = None,
    ) -> AsyncIterator[TurnEvent]:
        """Takes a turn as `reply` does, and gives its events as they happen. It finishes even if you stop reading.

        Args:
            session_id: The session.
            text: What the person says.
            id: Your own id for the message. With one, calling again after a failure stores nothing twice.
            emotions: How they feel. They are inferred when left out.
            tools: A function, plain or async, for each of the agent's client tools to offer, by its name.

        Yields:
            The socket's events, from `turn.start` to `turn.end`, or to `error` if the turn fails once begun.

        Raises:
            NotFound: There is no such session.
            TurnInProgress: The agent is still answering another message in it.
        """
        turn = await self._begin(session_id, parse(UserMessage, text=text, id=id, emotions=emotions), tools)
        async for event in turn.events_once_begun():
            yield event

    @route("POST", "/conversations/{conversation_id}/interrupt", Turns.interrupt)
    async def interrupt(self, session_id: str, heard_sentences: int | None = None) -> MessageUpdated | None:
        """Stops the reply that this engine, client or server process has in progress, or trims the last one.

        Args:
            session_id: The session.
            heard_sentences: How many sentences to keep. By default, all that was delivered.

        Returns:
            The trimmed reply if the turn was already over, and otherwise None.

        Raises:
            NotFound: There is no such session.
        """
        return await self._interrupt(session_id, parse(Interruption, heard_sentences=heard_sentences))

    @route("POST", "/conversations/{conversation_id}/warm", Turns.warm)
    async def warm(self, session_id: str) -> None:
        """Has the embedded model start reading a conversation, so that its next reply begins sooner.

        It returns at once, and does nothing for a hosted model.

        Args:
            session_id: The session.

        Raises:
            NotFound: There is no such session.
        """
        await self._call(Turns.warm, session_id)

    async def _begin(self, session_id: str, said: UserMessage, tools: Functions | None) -> Turn:
        if tools is None or (agent_id := (await self._call(Conversations.get, session_id)).agent_id) is None:
            return await self._start_turn(session_id, said, None)
        agent = await self._call(Agents.get, agent_id)
        return await self._start_turn(session_id, said, FunctionCalls(agent, tools))

    async def _interrupt(self, session_id: str, heard: Interruption) -> MessageUpdated | None:
        return await self._call(Turns.interrupt, session_id, heard)
